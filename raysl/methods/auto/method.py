"""The rounds: try a stage of candidates on every fold, then choose the blend again."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.method import Context, Step
from raysl.core.rows import Ints, Matrix, Picks, Rows, is_sparse, stack_rows
from raysl.core.stored import stored
from raysl.ensemble.validation import FOLDS, deal_folds, deal_groups
from raysl.learners.linear.projection import Projection, Transformed
from raysl.learners.matrices import as_finite, dense
from raysl.methods.auto import blend, portfolio
from raysl.methods.auto.candidate import FINAL, Candidate, Fold, fold_numbers, in_row_order
from raysl.methods.auto.inputs import Selected, Standardized
from raysl.methods.auto.lighter import in_single
from raysl.methods.auto.selection import Selection, Trial, score, select
from raysl.methods.auto.whole_pool import ByEM, CurvePoint, OnGraph
from raysl.methods.base.samples import labeled_by

CHECKED_ROWS = 200
HELD_OUT_ROWS = 2_000  # with more labels, one fold of at most this many is evidence enough
REDUCED_COLUMNS = 64  # what the pool's candidates see of wide or sparse rows
CURVE_ROWS = {
    16: 5_000,
    4: 20_000,
}  # the curve tries these fractions of the pool, up to these sizes


@stored("auto-state")
@dataclass(frozen=True, eq=False)
class State:
    folds: Ints  # where each labeled row is held out, or -1 if it never is
    trials: tuple[Trial, ...]
    selection: Selection
    beliefs: tuple[Any, ...] = ()  # the latest teachers' outputs on the sample, one array a fold
    curve: tuple[CurvePoint, ...] = ()


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """What the tasks of a round share. A task is one candidate on one fold."""

    data: Fold
    folds: Ints
    transforms: tuple[Any, ...] = ()  # already applied to ``data``, in this order

    @property
    def numbers(self) -> list[int]:
        return fold_numbers(self.folds)

    def fit(self, candidate: Candidate, number: int, beliefs: Any) -> Predictor:
        data, seen = self.data, self.folds != number
        return candidate.fit(replace(data, X=data.X[seen], y=data.y[seen], beliefs=beliefs))


def _validate(validation: ValidationSet, task: tuple[Candidate, int, Any]) -> Any:
    """The outputs for a fold's held-out rows or, from the final fold, the predictor."""
    predictor, number = validation.fit(*task), task[1]
    if number != FINAL:
        return predictor.predict(validation.data.X[validation.folds == number])
    if validation.data.light:
        predictor = in_single(predictor, validation.data.X[:CHECKED_ROWS])
    for transform in reversed(validation.transforms):
        predictor = Transformed(transform, predictor)
    return predictor


def _teach(
    validation: ValidationSet, teachers: tuple[Candidate, ...], task: tuple[int, Any]
) -> NDArray[Any]:
    said = [validation.fit(teacher, *task).predict(validation.data.pool) for teacher in teachers]
    return np.mean(said, axis=0)


@dataclass(frozen=True)
class Auto:
    max_iter: int
    pool_size: int
    n_trees: int
    scoring: str | None = None
    whole: dict[str, OnGraph | ByEM] = field(default_factory=dict)  # the last stage's candidates
    whole_rows: int = 0  # the pool rows that they may use
    scaling: Standardized | Selected | None = None  # for the other candidates
    on_views: tuple[tuple[Selected, portfolio.Candidates], ...] = ()  # of the labels alone
    groups: Ints | None = None
    given: portfolio.Candidates = field(default_factory=dict)  # the user's own
    light: bool = True  # False resumes a run of raysl 0.1, whose models were exact

    def start(self, context: Context) -> State:
        X, y = self._scaled(context.X), context.y
        count = max(FOLDS, len(y) // HELD_OUT_ROWS)
        folds = deal_folds(y, context.n_classes, context.rng("folds"), count)
        if self.groups is not None:
            folds = deal_groups(self.groups, context.rng("folds"), count)
        if len(y) > HELD_OUT_ROWS:
            folds = np.where(folds == 0, 0, -1)
        data = Fold(X, y, context.n_classes, context.seed("members"), light=self.light)
        validation = ValidationSet(data, folds, (self.scaling,) if self.scaling else ())
        candidates = portfolio.labels_only(X, context.n_classes, self.n_trees) | self.given
        trials = _try(context, validation, candidates, ())
        for view, own in self.on_views:
            narrowed = replace(data, X=as_finite(view(context.X)))
            trials += _try(context, ValidationSet(narrowed, folds, (view,)), own, ())
        return State(folds, trials, self._select(context, trials, folds))

    def step(self, state: State, context: Context) -> Step[State]:
        rows = context.at(0).draw(self.pool_size, "sample")
        if not len(rows):
            return Step(state, stop="pool_exhausted", idle=True)
        if "validation" not in context.scratch:
            context.scratch["validation"] = self._pool_validation(context.at(0), rows, state.folds)
        validation = context.scratch["validation"]
        stages = portfolio.stages(validation.data.X, context.n_classes, bool(self.whole))
        stage, beliefs, curve = stages[context.round - 1], state.beliefs, state.curve
        if stage.teachers:
            numbers = validation.numbers
            tasks = zip(numbers, beliefs or [None] * len(numbers), strict=True)
            beliefs = tuple(context.map(partial(_teach, validation, stage.teachers), tasks))
        used = min(self.whole_rows, context.pool_rows) if stage.is_whole else len(rows)
        if stage.is_whole:
            new = tuple(self._try_whole(context, name, used, state.folds) for name in self.whole)
            curve = self._curve(context, state, new, used)
        else:
            new = _try(context, validation, stage.candidates, beliefs)
        trials = state.trials + new
        selection = self._select(context, trials, state.folds)
        y = context.y[state.folds >= 0]
        assert selection.with_pool is not None
        record = {
            "stage": stage.name,
            "uses_pool": selection.uses_pool,
            **({"pool_rows_used": used} if stage.is_whole else {}),
            "validation_score": score(self.scoring, y, selection.with_pool),
        }
        return Step(
            State(state.folds, trials, selection, beliefs, curve),
            _picks(context, selection, rows),
            replaces=True,
            record=record,
            stop="all_tried" if context.round == len(stages) else None,
        )

    def model(self, state: State) -> Predictor:
        return state.selection.model

    def _scaled(self, X: Matrix) -> Matrix:
        return as_finite(self.scaling(X) if self.scaling else X)

    def _try_whole(self, context: Context, name: str, rows: int, folds: Ints) -> Trial:
        predictor, outputs = self.whole[name].validate(context.limited(rows), folds)
        return Trial.calibrated(name, True, predictor, outputs, context.y[folds >= 0])

    def _curve(
        self, context: Context, state: State, whole: tuple[Trial, ...], rows: int
    ) -> tuple[CurvePoint, ...]:
        """The labels-only candidates and the best whole-pool one, on growing parts of the pool."""
        y, plain = context.y[state.folds >= 0], [t for t in state.trials if not t.uses_pool]
        best = min(whole, key=lambda trial: np.square(blend.residuals(trial.outputs, y)).sum())
        sizes = [min(rows // part, most) for part, most in CURVE_ROWS.items()]
        tried = {n: self._try_whole(context, best.name, n, state.folds) for n in sizes if n >= 200}
        blends = {
            size: self._select(context, (*plain, trial), state.folds).with_pool
            for size, trial in (tried | {rows: best}).items()
        }
        return tuple(CurvePoint(size, said) for size, said in blends.items() if said is not None)

    def _select(self, context: Context, trials: tuple[Trial, ...], folds: Ints) -> Selection:
        held = folds >= 0
        parts = folds[held] if folds.max() else np.arange(held.sum()) % FOLDS
        return select(trials, context.y[held], parts, self.scoring, self.light)

    def _pool_validation(self, context: Context, rows: Rows, folds: Ints) -> ValidationSet:
        X, pool, seed = self._scaled(context.X), self._scaled(rows.X), context.seed("members")
        reduction = None
        if X.shape[1] > portfolio.NARROW:
            reduction = Projection.principal(stack_rows([X, pool]), REDUCED_COLUMNS, seed)
            X, pool = reduction(X), reduction(pool)
        elif is_sparse(X):
            reduction = Projection(np.eye(X.shape[1]), np.zeros(X.shape[1]))
            X, pool = dense(X), dense(pool)
        axes = Projection.principal(np.vstack([X, pool]), REDUCED_COLUMNS, seed)
        data = Fold(X, context.y, context.n_classes, seed, pool, axes, light=self.light)
        reduction = reduction and replace(reduction, single=self.light)
        return ValidationSet(data, folds, tuple(filter(None, (self.scaling, reduction))))


def _try(
    context: Context,
    validation: ValidationSet,
    candidates: portfolio.Candidates,
    beliefs: tuple[Any, ...],
) -> tuple[Trial, ...]:
    numbers, held = validation.numbers, validation.folds >= 0
    tasks = [
        (candidate, number, beliefs[i] if beliefs else None)
        for candidate in candidates.values()
        for i, number in enumerate(numbers)
    ]
    results = iter(context.map(partial(_validate, validation), tasks))
    trials, uses_pool = [], validation.data.pool is not None
    for name in candidates:
        *parts, predictor = (next(results) for _ in numbers)
        outputs = in_row_order(parts, validation.folds)
        trials.append(Trial.calibrated(name, uses_pool, predictor, outputs, context.y[held]))
    return tuple(trials)


def _picks(context: Context, selection: Selection, rows: Rows) -> Picks:
    """The sample as the blend labels it, if the blend has learned from it."""
    if not selection.uses_pool:
        return Picks.none(context.X, context.y)
    return labeled_by(selection.model, rows, context)
