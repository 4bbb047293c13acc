"""Labels that may be wrong. They travel with a pool, and never validate anything."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from raysl.core.rows import Matrix, take_rows

MOST_ROWS = 20_000  # of a source; a uniform sample stands for a larger one
NAMES = "class names"


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    X: Matrix  # before preprocessing, without the rows on which it abstains
    labels: NDArray[Any]

    def first(self, count: int) -> Source:
        return Source(self.name, take_rows(self.X, slice(count)), self.labels[:count])


@dataclass(frozen=True, eq=False)
class WeakLabels:
    sources: tuple[Source, ...] = ()
    names: tuple[tuple[Any, str], ...] = ()  # a class, and a text that stands for it
    tested: tuple[Matrix, ...] = ()  # rows that will be scored, so that no copy may be trained on
    stand_alone: bool = False  # whether there is no true label, and these fill their place

    def without(self, rows: Matrix) -> WeakLabels:
        return replace(self, tested=(*self.tested, rows))
