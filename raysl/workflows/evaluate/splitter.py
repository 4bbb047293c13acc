"""Folds of partly labeled data. Only labeled rows are ever tested."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator

from raysl.core.errors import InputError
from raysl.core.rows import Ints, count_rows, take_rows
from raysl.core.seeds import Key, keyed_rng
from raysl.data.labels.provenance import Provenance
from raysl.data.labels.split import Labels, split_labels
from raysl.data.labels.tag_rows import INDICATORS, has_tags, of_marks
from raysl.data.labels.targets import TASKS
from raysl.ensemble.validation import Ties, deal
from raysl.methods.base import checks
from raysl.methods.base.types import Label, MatrixLike, TargetLike
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.schema.inputs import convert
from raysl.schema.layout import Layout

# What a row of the table is to one fold. A hidden row is in the pool, and its label is known.
UNUSED, LABELED, HIDDEN, UNLABELED, TEST = range(5)


@dataclass(frozen=True, eq=False)
class Fold:
    roles: NDArray[np.int8]  # (n_rows,), one of the roles above
    repeat: int = 0
    number: int = 0
    within: str = ""  # the outer fold of a nested cross-validation

    @property
    def name(self) -> str:
        return f"{self.within}{self.repeat}.{self.number}"

    def rows(self, *roles: int) -> Ints:
        return np.flatnonzero(np.isin(self.roles, roles))


@dataclass(frozen=True, eq=False)
class Targets:
    """The labels of every row of a table, and what ties the labeled rows together."""

    labeled: NDArray[np.bool_]  # (n_rows,)
    y: NDArray[Any]  # (n_rows,) codes into ``classes``, or values; 0 where there is no label
    classes: NDArray[Any] | None
    provenance: Provenance
    ties: Ties
    tag_form: str | None = None  # with one, ``y`` is booleans (n_rows, tags)

    @staticmethod
    def of(rows: LabeledRows) -> Targets:
        y = np.zeros((count_rows(rows.table), *rows.y.shape[1:]), rows.y.dtype)
        y[rows.places] = rows.y
        labeled = np.isin(np.arange(len(y)), rows.places)
        return Targets(labeled, y, rows.classes, rows.table_provenance, rows.ties, rows.tag_form)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def whole(self) -> Fold:
        """Every row in training."""
        return Fold(np.where(self.labeled, LABELED, UNLABELED).astype(np.int8))

    def shown(self, fold: Fold, rows: Ints) -> NDArray[Any]:
        """A ``y`` for ``rows``, blank wherever ``fold`` does not let training see the label."""
        visible = fold.roles[rows] == LABELED
        if self.classes is None:
            return np.where(visible, self.y[rows], np.nan)
        if self.tag_form:
            names = of_marks(self.y[rows], self.classes, self.tag_form == INDICATORS)
        else:
            names = self.classes.astype(object)[self.y[rows]]
        names[~visible] = None
        return names

    def split(self, count: int, repeats: int, seed: int, outer: Fold | None = None) -> list[Fold]:
        """Folds of the whole table, or of the training rows of ``outer``."""
        within = "" if outer is None else f"{outer.name}/"
        base = (outer or self.whole()).roles
        base = np.where(base == TEST, np.int8(UNUSED), base)
        rows, folds = np.flatnonzero(base == LABELED), []
        ties, groups = self.ties.take(np.cumsum(self.labeled)[rows] - 1), self.provenance.groups
        if ties.n_units < count:
            what = "groups with a labeled row" if ties.has_groups else "distinct labeled rows"
            raise InputError(f"{count} folds need {count} {what}, and there are {ties.n_units}.")
        if ties.times is not None and repeats > 1:
            raise InputError("Folds that go forward in time are the same in every repeat.")
        for repeat in range(repeats):
            rng = keyed_rng(seed, "folds", within, repeat)
            dealt = deal(self.y[rows], self.n_classes, ties, rng, count)
            if len(dealt) < count:
                raise InputError(
                    f"The times of the labeled rows allow {len(dealt)} folds that go forward, and "
                    f"not {count}. Ask for fewer folds."
                )
            for number, (train, held) in enumerate(dealt):
                roles, test = base.copy(), rows[held]
                if groups is not None:  # unlabeled rows of a tested group would leak it
                    roles[np.isin(groups, groups[test]) & (groups >= 0)] = UNUSED
                roles[rows[~train]], roles[test] = UNUSED, TEST
                folds.append(Fold(roles, repeat, number, within))
        return folds

    def hide(self, fold: Fold, fraction: float | None, *key: Key) -> Fold:
        """``fold`` with labels left on ``fraction`` of each class, and on at least one row."""
        if fraction is None:
            return fold
        rows = keyed_rng(*key, "hide", fold.name).permutation(fold.rows(LABELED))
        strata = self.y[rows] if self.n_classes and not self.tag_form else np.zeros(len(rows))
        roles, least = fold.roles.copy(), 1 if self.n_classes else 2
        for stratum in np.unique(strata):
            alike = rows[strata == stratum]
            roles[alike[max(least, round(fraction * len(alike))) :]] = HIDDEN
        return Fold(roles, fold.repeat, fold.number, fold.within)


def read_labels(y: Any, task: str | None, missing_label: Any, training: bool = True) -> Labels:
    """Without a task, ``y`` holds classes unless it has fractions or several labels a row."""
    if task is None and has_tags(y):
        task = "multilabel"
    elif task is None:
        task = "classification"
        with suppress(InputError):
            values = split_labels(y, task="regression", missing_label=missing_label).y
            task = "regression" if (values % 1).any() else task
    checks.choice("task", task, TASKS)
    return split_labels(y, task=task, missing_label=missing_label, training=training)


class SemiSupervisedKFold(BaseCrossValidator):
    """K-fold cross-validation that tests labeled rows only, and trains on the unlabeled too.

    Classes are stratified. If `split` is given ``groups``, no group is on both sides: the
    unlabeled rows of a tested group are left out of that fold. Nor are copies or near-copies.

    Parameters
    ----------
    n_splits : int, default=5
    n_repeats : int, default=1
    task : {"classification", "regression", "multilabel"}, optional
        By default regression if ``y`` has fractions. It decides whether -1 is a value.
    missing_label : optional
        The mark of an unlabeled row, as given to the estimator.
    random_state : int, default=0
        With the same seed, these are the folds of `raysl.evaluate` and `raysl.sweep`.

    Examples
    --------
    >>> y = [0, 0, 1, 1, -1, -1]
    >>> for train, test in SemiSupervisedKFold(2).split([[0]] * 6, y):
    ...     print(len(train), sorted(y[row] for row in test))
    4 [0, 1]
    4 [0, 1]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_repeats: int = 1,
        task: str | None = None,
        missing_label: Label | None = None,
        random_state: int = 0,
    ) -> None:
        self.n_splits = checks.whole("n_splits", n_splits, 2)
        self.n_repeats = checks.whole("n_repeats", n_repeats)
        self.task = task
        self.missing_label = missing_label
        self.random_state = checks.whole("random_state", random_state, 0)

    def get_n_splits(
        self,
        X: MatrixLike | None = None,
        y: TargetLike | None = None,
        groups: TargetLike | None = None,
    ) -> int:
        return int(self.n_splits * self.n_repeats)

    def split(
        self, X: MatrixLike, y: TargetLike | None = None, groups: TargetLike | None = None
    ) -> Iterator[tuple[Ints, Ints]]:
        """The positions of each fold's training rows and test rows."""
        for fold in self._folds(X, y, groups)[1]:
            yield fold.rows(LABELED, UNLABELED), fold.rows(TEST)

    def hide_labels(
        self,
        X: MatrixLike,
        y: TargetLike,
        groups: TargetLike | None = None,
        *,
        labeled_fraction: float,
    ) -> tuple[Any, NDArray[Any], list[tuple[Ints, Ints]]]:
        """Folds that keep the labels of only a fraction of their training rows.

        Positions alone cannot hide a label, so the rows come back twice, with and without it.

        Returns
        -------
        X, y, cv
            For ``cross_val_score(model, X, y, cv=cv)``. NaN or None marks the unlabeled rows.
        """
        if not 0 < checks.number("labeled_fraction", labeled_fraction) <= 1:
            raise InputError(f"labeled_fraction must lie in (0, 1], not {labeled_fraction}.")
        targets, folds = self._folds(X, y, groups)
        rows, cv = np.arange(len(targets.y)), []
        for whole in folds:
            fold = targets.hide(whole, labeled_fraction, self.random_state)
            train = fold.rows(LABELED, HIDDEN, UNLABELED)
            cv.append((train + len(rows) * (fold.roles[train] == HIDDEN), fold.rows(TEST)))
        if targets.tag_form == INDICATORS:
            twice = np.full((2 * len(rows), targets.y.shape[1]), np.nan)
            twice[rows[targets.labeled]] = targets.y[targets.labeled]
        else:
            twice = np.concatenate([targets.shown(targets.whole(), rows), [None] * len(rows)])
        if not targets.tag_form and (
            targets.classes is None or targets.classes.dtype.kind in "biuf"
        ):
            twice = twice.astype(np.float64)  # scikit-learn's metrics refuse numbers as objects
        return take_rows(convert(X, raw=True), np.tile(rows, 2)), twice, cv

    def _folds(
        self, X: MatrixLike, y: TargetLike | None, groups: TargetLike | None
    ) -> tuple[Targets, list[Fold]]:
        labels = read_labels(y, self.task, self.missing_label, training=False)
        table = convert(X, raw=True)
        provenance = Provenance.of(count_rows(table), groups)
        targets = Targets.of(LabeledRows.of(table, labels, Layout.of(table, raw=True), provenance))
        return targets, targets.split(self.n_splits, self.n_repeats, self.random_state)
