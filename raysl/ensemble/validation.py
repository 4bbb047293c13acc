"""Cross-validation folds that tolerate tiny classes and keep related rows on one side."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints
from raysl.core.stored import stored
from raysl.ensemble.tags import strata

FOLDS = 5
STRATIFIED_GROUPS = 5_000  # above this, stratifying is slow and random folds are balanced anyway
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Ties:
    """Constraints on how labeled rows may be split. Every array is (rows,)."""

    units: Ints  # rows with the same number are never on both sides of a fold
    repeated: Mask  # a later copy of a row is never scored
    times: Floats | None = None
    has_groups: bool = False  # whether the user named groups
    # Sets of near-copies that may span groups: a held-out row's copies are not trained on.
    copies: Ints | None = None

    @staticmethod
    def none(n_rows: int) -> Ties:
        return Ties(np.arange(n_rows), np.zeros(n_rows, bool))

    def take(self, rows: Ints) -> Ties:
        times = None if self.times is None else self.times[rows]
        copies = None if self.copies is None else self.copies[rows]
        return Ties(self.units[rows], self.repeated[rows], times, self.has_groups, copies)

    @property
    def n_units(self) -> int:
        return len(np.unique(self.units))


@stored("folds")
@dataclass(frozen=True, eq=False)
class Folds:
    held_in: Ints  # (rows,): the fold that scores each row, or -1
    trains: Mask  # (folds, rows)

    def __len__(self) -> int:
        return len(self.trains)

    def __iter__(self) -> Iterator[tuple[Mask, Mask]]:
        """Each fold's training rows and held-out rows."""
        return ((train, self.held_in == number) for number, train in enumerate(self.trains))

    @property
    def scored(self) -> Ints:
        return np.flatnonzero(self.held_in >= 0)

    def only(self, number: int) -> Folds:
        return Folds(np.where(self.held_in == number, 0, -1), self.trains[[number]])

    def has_seen_class(self, y: NDArray[Any]) -> Mask:
        """For the `scored` rows, whether their fold trains on any row with the same label."""
        return self.out_of_fold(lambda train, held: np.isin(y[held], y[train])).astype(bool)

    def in_row_order(self, outputs: Sequence[Floats]) -> Floats:
        """The folds' outputs for their held-out rows, in the order of `scored`."""
        order = np.argsort(self.held_in[self.scored], kind="stable")
        return np.concatenate(outputs)[np.argsort(order)]

    def out_of_fold(self, predict: Callable[[Mask, Mask], Any]) -> Floats:
        """``predict(training rows, held-out rows)`` for each fold, in the order of `scored`."""
        return self.in_row_order([predict(train, held) for train, held in self])


def joined_units(one: Ints, other: Ints) -> Ints:
    """Merge two groupings, each (rows,): rows together in either share a unit.

    Units are numbered in the order of their first rows.
    """
    from scipy.sparse import csgraph, csr_matrix

    size = int(one.max() + other.max() + 2)
    links = csr_matrix((np.ones(len(one)), (one, one.max() + 1 + other)), (size, size))
    return _by_first_row(csgraph.connected_components(links, directed=False)[1][one])


def _by_first_row(units: Ints) -> Ints:
    _, firsts, codes = np.unique(units, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def deal(
    y: NDArray[Any], n_classes: int, ties: Ties, rng: np.random.Generator, count: int = FOLDS
) -> Folds:
    """At most ``count`` folds: fewer where there are too few units or times."""
    if ties.n_units < 2:
        raise InputError("The labeled rows are all of one group, so none can be held out.")
    count, y = min(count, ties.n_units), strata(y)
    if ties.has_groups:
        dealt = _deal_groups(y, n_classes, ties.units, rng, count)
    else:
        dealt = _deal_in_turn(y, n_classes, _by_first_row(ties.units), rng, count)
    if ties.times is None:
        pairs = [(dealt != number, dealt == number) for number in range(count)]
    else:
        pairs = list(_forward(y, n_classes, ties, dealt, count))
    if (copies := ties.copies) is not None:
        pairs = [(train & ~np.isin(copies, copies[held]), held) for train, held in pairs]
    pairs = [(train, held & ~ties.repeated) for train, held in pairs]
    if not (pairs := [(train, held) for train, held in pairs if train.any() and held.any()]):
        if ties.times is None:
            raise InputError("Every group holds copies of the same rows, so none can be held out.")
        raise InputError(
            "No labeled rows are later than others that a model could learn from, so folds cannot "
            "go forward in time. Check the time column."
        )
    held_in = np.full(len(y), -1)
    for number, (_, held) in enumerate(pairs):
        held_in[held] = number
    return Folds(held_in, np.array([train for train, _ in pairs]))


def _deal_in_turn(
    y: NDArray[Any], n_classes: int, units: Ints, rng: np.random.Generator, count: int
) -> Ints:
    """Each row's fold. Units are assigned in turn by class, so no fold takes a whole class."""
    sizes = np.bincount(units)
    order = rng.permutation(len(sizes))
    order = order[np.argsort(-sizes[order], kind="stable")]
    if n_classes:
        classes = np.empty(len(sizes), np.int64)
        classes[units] = y
        order = order[np.argsort(classes[order], kind="stable")]
    folds = np.empty(len(sizes), np.int64)
    folds[order] = np.arange(len(sizes)) % count
    return folds[units]


def _deal_groups(
    y: NDArray[Any], n_classes: int, groups: Ints, rng: np.random.Generator, count: int
) -> Ints:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    options = {"shuffle": True, "random_state": int(rng.integers(2**31))}
    tests = []
    # Stratifying fails, or leaves a fold empty, where classes or groups are tiny.
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        if n_classes and len(np.unique(groups)) <= STRATIFIED_GROUPS:
            tests = [test for _, test in StratifiedGroupKFold(count, **options).split(y, y, groups)]
    if not (tests and all(map(len, tests))):
        tests = [test for _, test in GroupKFold(count, **options).split(y, y, groups)]
    dealt = np.empty(len(y), np.int64)
    for number, test in enumerate(tests):
        dealt[test] = number
    return dealt


def _forward(
    y: NDArray[Any], n_classes: int, ties: Ties, dealt: Ints, count: int
) -> Iterator[tuple[Mask, Mask]]:
    """Each fold holds out a period, and trains on the rows before it."""
    assert ties.times is not None
    times, order = ties.times, np.argsort(ties.times, kind="stable")
    moments, rows_before = np.unique(times[order], return_index=True)
    if n_classes:  # the first training rows need two classes
        second_class = times[order[np.argmax(y[order] != y[order[0]])]]
        moments, rows_before = (side[moments > second_class] for side in (moments, rows_before))
    else:
        moments, rows_before = moments[1:], rows_before[1:]
    starts, count = list[int](), min(count, len(moments))
    first = max(len(y) / (count + 1), rows_before[0]) if count else 0
    for number in range(count):
        nearest = np.abs(rows_before - first - number * (len(y) - first) / count).argmin()
        earliest = starts[-1] + 1 if starts else 0
        starts.append(int(np.clip(nearest, earliest, len(moments) - count + number)))
    edges = [*moments[starts], np.inf]
    for number in range(count):
        earlier = times < edges[number]
        held = ~earlier & (times < edges[number + 1])
        train = earlier & ~np.isin(ties.units, ties.units[held])
        if 2 * train.sum() < earlier.sum() and (held & (dealt == number)).any():
            # The units span the periods, so only this fold's units are held out.
            train, held = earlier & (dealt != number), held & (dealt == number)
        yield train, held
