"""Cross-validates candidates on shared folds. What several need is made once, for the actors."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.method import Context
from raysl.core.rows import Floats, Rows, is_sparse, stack_rows
from raysl.core.strands import Strand
from raysl.ensemble.validation import Folds, Mask
from raysl.learners.linear.projection import Projection
from raysl.learners.matrices import dense
from raysl.methods.auto.candidates.base import Candidate, FoldData, Name, training_rows
from raysl.methods.auto.candidates.pseudo_labels import MOST_AXES
from raysl.methods.auto.candidates.whole_em import ByEM, validate_by_em
from raysl.methods.auto.candidates.whole_pool import OnGraph
from raysl.methods.auto.encodings import Encodings, View
from raysl.methods.auto.lighter import to_float32
from raysl.methods.auto.portfolio import NARROW
from raysl.methods.auto.selection import Trial
from raysl.methods.graph import geometry

R = TypeVar("R")
CHECKED_ROWS = 200
GRAPH_ROWS, WORD_ROWS = 20_000, 5_000  # of the pool, from which they are trusted more
Teachers = tuple[tuple[Candidate, ...], ...]  # in generations, each taught by the one before


@dataclass(frozen=True, eq=False)
class Entry:
    """A candidate, and the rows that it learns from."""

    name: Name
    candidate: Any  # a `Candidate`, or for the whole pool `OnGraph` or `ByEM`
    source: Literal["labels", "sample", "pool"]
    view: View | None = None  # of the labeled rows, if not the usual one
    teachers: Teachers = ()  # who label the sample
    pool_rows: int = 0  # of the whole pool
    is_searched: bool = False  # whether it is one of the members that a campaign tries
    like: Name | None = None  # the usual entry on the whole pool that such a member varies

    @property
    def key(self) -> tuple[str, int]:
        return str(self.name), self.pool_rows


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """What the actors keep. A task is one candidate on one fold."""

    data: FoldData
    view: View  # already applied to ``data``
    pool_predictions: Sequence[Any] = ()  # the teachers', for each of `training_rows`

    def fit(self, candidate: Candidate, number: int, train: Mask) -> Predictor:
        data, taught = self.data, self.pool_predictions[number] if self.pool_predictions else None
        return candidate.fit(
            replace(data, X=data.X[train], y=data.y[train], pool_predictions=taught)
        )


def validate(validation: ValidationSet, task: tuple[Candidate, int, Mask, Mask | None]) -> Any:
    """The outputs for a fold's held-out rows or, where none are held out, the predictor."""
    candidate, number, train, held = task
    predictor, X = validation.fit(candidate, number, train), validation.data.X
    if held is not None:
        return predictor.predict(X[held])
    return validation.view.around(to_float32(predictor, X[:CHECKED_ROWS]))


def teach(validation: ValidationSet, task: tuple[Candidate, int, Mask]) -> NDArray[Any]:
    return validation.fit(*task).predict(validation.data.pool)


@dataclass(frozen=True, eq=False)
class Findings:
    """What is known of entries on one set of folds, by their keys. A campaign fills it too."""

    outputs: dict[Hashable, Floats] = field(default_factory=dict)
    trials: dict[Hashable, Trial] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Bench:
    context: Context
    encodings: Encodings
    folds: Folds
    sample_size: int

    @property
    def _name(self) -> tuple[int, bytes]:
        return len(self.folds), self.folds.held_in.tobytes()

    @property
    def findings(self) -> Findings:
        found: Findings = self.context.scratch.setdefault(("findings", self._name), Findings())
        return found

    def _once(self, key: Hashable, make: Callable[[], R]) -> R:
        return self.context.result(self.context.begin(key, make))

    def sample(self) -> Rows:
        return self._once("sample", lambda: self.context.at(0).draw(self.sample_size, "sample"))

    def trials(self, entries: Sequence[Entry]) -> list[Trial]:
        """Each entry, cross-validated and fitted on all the labels."""
        return [self.context.result(strand) for strand in self.begin(entries)]

    def begin(self, entries: Sequence[Entry]) -> list[Strand[Trial]]:
        for entry in entries:  # first, or it would wait for the rows of whichever needs it first
            if entry.source == "pool" and entry.candidate.geometry:
                geometry.begin(self.context, entry.candidate.geometry, entry.candidate.columns)
        return [
            self.context.begin(("trial", self._name, entry.key), partial(self._trial, entry))
            for entry in entries
        ]

    def outputs(self, entries: Sequence[Entry]) -> list[Floats]:
        """Held-out outputs alone, for one entry or for several of EM that share their passes."""
        found = self._results(entries, range(len(self.folds)))
        return [self._in_row_order(*pair) for pair in zip(entries, found, strict=True)]

    def _in_row_order(self, entry: Entry, parts: Sequence[Floats]) -> Floats:
        outputs = self.folds.in_row_order(parts)
        # A campaign stores them in float32, and must choose the same after a resume.
        return outputs.astype(np.float32).astype(np.float64) if entry.is_searched else outputs

    def _trial(self, entry: Entry) -> Trial:
        if trial := self.findings.trials.get(entry.key):
            return trial
        outputs, last = self.findings.outputs.get(entry.key), len(self.folds)
        numbers = range(last + 1) if outputs is None else [last]
        *parts, predictor = self._results([entry], numbers)[0]
        return self.calibrated(
            entry, self._in_row_order(entry, parts) if parts else outputs, predictor
        )

    def calibrated(self, entry: Entry, outputs: Any, predictor: Any = None) -> Trial:
        view = entry.view or (self.encodings.for_sample if entry.source == "sample" else None)
        on_pool_scales = entry.source == "pool" or bool(view and view.on_pool_scales)
        facts = entry.name.family, entry.source != "labels", on_pool_scales
        trial = Trial(str(entry.name), *facts, predictor, outputs, self._is_trusted(entry))
        return trial.calibrated(self.context.y[self.folds.scored])

    def _is_trusted(self, entry: Entry) -> bool:
        """A large graph and EM of words know much that no other candidate does."""
        if entry.is_searched or not self.context.n_classes or self.context.y.ndim == 2:
            return False
        if isinstance(entry.candidate, ByEM):
            return entry.candidate.geometry is None and entry.pool_rows >= WORD_ROWS
        return isinstance(entry.candidate, OnGraph) and entry.pool_rows > GRAPH_ROWS

    def _results(self, entries: Sequence[Entry], numbers: Sequence[int]) -> list[list[Any]]:
        """For each entry, what `validate` gives on those of `training_rows`."""
        entry, rows = entries[0], training_rows(self.folds)
        splits = [rows[number] for number in numbers]
        if entry.source == "pool":
            pool = self._once(
                ("part", entry.pool_rows), partial(self.context.part, entry.pool_rows)
            )
            if isinstance(entry.candidate, ByEM):
                return validate_by_em(pool, [each.candidate for each in entries], splits)
            assert isinstance(entry.candidate, OnGraph)
            return [entry.candidate.validate(pool, splits)]
        if entry.source == "labels":
            validation = self._of_labels(entry.view or self.encodings.for_labels)
        elif entry.view:
            validation = self._beside_sample(entry.view)
        else:
            validation = self._taught(entry.teachers)
        tasks = [(entry.candidate, number, *rows[number]) for number in numbers]
        return [self.context.train(validate, validation, tasks)]

    def _fold_data(self, X: Any, *more: Any) -> FoldData:
        context = self.context
        return FoldData(X, context.y, context.n_classes, context.at(0).seed("members"), *more)

    def _of_labels(self, view: View) -> ValidationSet:
        def make() -> ValidationSet:
            return ValidationSet(self._fold_data(self.encodings.rows(view)), view)

        return self._once(view, make)

    def _beside_sample(self, view: View) -> ValidationSet:
        """With every column of the view, where `_of_sample` keeps a few axes."""

        def make() -> ValidationSet:
            pool = view(self.context.encoded(self.sample(), self.encodings.encoder(view).transform))
            return ValidationSet(self._fold_data(self.encodings.rows(view), pool), view)

        return self._once(("beside the sample", view), make)

    def _taught(self, teachers: Teachers) -> ValidationSet:
        """The sample, with the last teachers' mean prediction for it from each fold."""
        if not teachers:
            return self._once("sample rows", self._of_sample)

        def make() -> ValidationSet:
            before, rows = self._taught(teachers[:-1]), training_rows(self.folds)
            tasks = [(t, n, train) for n, (train, _) in enumerate(rows) for t in teachers[-1]]
            each = np.array(self.context.train(teach, before, tasks))
            means = each.reshape(len(rows), -1, *each.shape[1:]).mean(axis=1)
            return replace(before, pool_predictions=list(means))

        return self._once(("taught", self._name, len(teachers)), make)

    def _of_sample(self) -> ValidationSet:
        view, seed = self.encodings.for_sample, self.context.at(0).seed("members")
        X = self.encodings.rows(view)
        pool = view(self.context.encoded(self.sample(), self.encodings.encoder(view).transform))
        X, pool, reduction, axes = self.context.map(partial(_narrowed, seed, X), [pool])[0]
        view = view.then(reduction and replace(reduction, single=True))
        return ValidationSet(self._fold_data(X, pool, axes), view)


def _narrowed(seed: int, X: Any, pool: Any) -> tuple[Any, Any, Projection | None, Projection]:
    """Both made dense and narrow, the projection that does so, and their principal axes."""
    reduction = None
    if X.shape[1] > NARROW:
        reduction = Projection.principal(stack_rows([X, pool]), MOST_AXES, seed)
        X, pool = reduction(X), reduction(pool)
    elif is_sparse(X):
        reduction = Projection(np.eye(X.shape[1]), np.zeros(X.shape[1]))
        X, pool = dense(X), dense(pool)
    return X, pool, reduction, Projection.principal(np.vstack([X, pool]), MOST_AXES, seed)
