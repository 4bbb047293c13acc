"""Labels that may be wrong. They travel with a pool, and never validate anything."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix, take_rows

MOST_ROWS = 20_000  # of a source; a uniform sample stands for a larger one
NAMES = "class names"
OTHER_GROUP, UNKNOWN_GROUP = -1, -2


@dataclass(frozen=True, eq=False)
class Places:
    """The group and the time of each of a source's rows, which folds must respect."""

    groups: Ints | None = None  # numbered as the labeled rows' groups, or as above
    times: Floats | None = None

    def take(self, rows: Any) -> Places:
        return Places(*(None if each is None else each[rows] for each in (self.groups, self.times)))

    def apart_from(self, held_out: Places, count: int) -> NDArray[np.bool_]:
        """Which of its ``count`` rows are surely of other groups than ``held_out``, and earlier."""
        is_apart = np.ones(count, bool)
        if self.groups is not None and held_out.groups is not None:
            is_apart &= ~np.isin(
                self.groups, [UNKNOWN_GROUP, *held_out.groups[held_out.groups >= 0]]
            )
        if self.times is not None and held_out.times is not None:
            is_apart &= self.times < held_out.times.min()
        return is_apart


NOWHERE = Places()


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    X: Matrix  # before preprocessing, without the rows on which it abstains
    labels: NDArray[Any]
    places: Places = NOWHERE

    def take(self, rows: Any) -> Source:
        return Source(self.name, take_rows(self.X, rows), self.labels[rows], self.places.take(rows))


@dataclass(frozen=True, eq=False)
class WeakLabels:
    sources: tuple[Source, ...] = ()
    names: tuple[tuple[Any, str], ...] = ()  # a class, and a text that stands for it
    tested: tuple[Matrix, ...] = ()  # rows that will be scored, so that no copy may be trained on
    held_out: Matrix = None  # rows that score a fold, so that no near-copy may be either
    stand_alone: bool = False  # whether there is no true label, and these fill their place
    group_names: frozenset[Any] = frozenset()  # of the sources' rows
    classes: tuple[Any, ...] | None = None  # where they were settled for all folds

    def apart_from(self, held_out: Places) -> WeakLabels:
        kept = (each.places.apart_from(held_out, len(each.labels)) for each in self.sources)
        return replace(
            self, sources=tuple(map(Source.take, self.sources, map(np.flatnonzero, kept)))
        )

    def without(self, rows: Matrix) -> WeakLabels:
        return replace(self, tested=(*self.tested, rows))
