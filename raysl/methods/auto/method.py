"""The `auto` method. Each round cross-validates a stage of candidates and refits the blend."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.method import Context, Step
from raysl.core.rows import Picks, Rows, is_sparse, stack_rows
from raysl.core.stored import stored
from raysl.data.features.drift import drifted_columns
from raysl.ensemble.gains import score
from raysl.ensemble.validation import FOLDS, Folds, Mask, Ties, deal
from raysl.learners.linear.projection import Projection
from raysl.learners.matrices import dense
from raysl.methods.auto import blend, media, portfolio
from raysl.methods.auto.candidate import Candidate, FoldData, Name, training_rows
from raysl.methods.auto.encodings import Encodings, View
from raysl.methods.auto.lighter import to_float32
from raysl.methods.auto.selection import Evidence, Selection, Trial, has_rare_class, select
from raysl.methods.auto.whole_pool import ByEM, CurvePoint, OnGraph
from raysl.methods.committees.samples import labeled_by
from raysl.methods.setup.training import Recoded

CHECKED_ROWS = 200
HELD_OUT_ROWS = 2_000  # with more labels, one fold of at most this many is evidence enough
REDUCED_COLUMNS = 64  # wide or sparse rows are projected to this width for the pool candidates
# The curve tries a sixteenth and a quarter of the pool, up to these sizes.
CURVE_ROWS = {16: 5_000, 4: 20_000}


@stored("auto-state")
@dataclass(frozen=True, eq=False)
class AutoState:
    folds: Folds
    trials: tuple[Trial, ...]
    selection: Selection
    # The latest teachers' predictions for the pool sample, one array per fold. The field name is
    # part of the checkpoint format.
    beliefs: tuple[Any, ...] = ()
    curve: tuple[CurvePoint, ...] = ()


@dataclass(frozen=True, eq=False)
class ValidationSet:
    """What the tasks of a round share. A task is one candidate on one fold."""

    data: FoldData
    folds: Folds
    view: View  # already applied to ``data``

    def fit(self, candidate: Candidate, train: Mask, pool_predictions: Any) -> Predictor:
        data = self.data
        return candidate.fit(
            replace(data, X=data.X[train], y=data.y[train], pool_predictions=pool_predictions)
        )


def _validate(validation: ValidationSet, task: tuple[Candidate, Mask, Mask | None, Any]) -> Any:
    """The outputs for a fold's held-out rows or, where none are held out, the predictor."""
    candidate, train, held, pool_predictions = task
    predictor, X = validation.fit(candidate, train, pool_predictions), validation.data.X
    if held is not None:
        return predictor.predict(X[held])
    return validation.view.around(to_float32(predictor, X[:CHECKED_ROWS]))


def _teach(
    validation: ValidationSet, teachers: tuple[Candidate, ...], task: tuple[Mask, Any]
) -> NDArray[Any]:
    """The teachers' mean prediction for the pool sample, trained on one fold."""
    models = (validation.fit(teacher, *task) for teacher in teachers)
    return np.mean([model.predict(validation.data.pool) for model in models], axis=0)


@dataclass(frozen=True, kw_only=True)
class Auto:
    max_iter: int
    pool_size: int
    n_trees: int
    scoring: str | None
    encodings: Encodings
    ties: Ties
    whole: dict[Name, OnGraph | ByEM]  # the last stage's candidates
    whole_rows: int  # the pool rows that they may use
    given: portfolio.Candidates  # supplied by the user

    def start(self, context: Context) -> AutoState:
        y, n_classes, encodings = context.y, context.n_classes, self.encodings
        count = max(FOLDS, len(y) // HELD_OUT_ROWS)
        folds = deal(y, n_classes, self.ties, context.rng("folds"), count)
        if len(y) > HELD_OUT_ROWS and self.ties.n_units > HELD_OUT_ROWS // 2:
            folds = folds.only(0 if self.ties.times is None else len(folds) - 1)
        X = encodings.rows(encodings.for_labels)
        usual = portfolio.labels_only(X, n_classes, self.n_trees) | self.given
        on_views = media.labels_only(encodings.labeled.views(), n_classes, self.n_trees)
        groups = [(encodings.bounded.then(columns), named) for columns, named in on_views]
        trials: tuple[Trial, ...] = ()
        for view, candidates in (encodings.for_labels, usual), *groups:
            data = FoldData(encodings.rows(view), y, n_classes, context.seed("members"))
            trials += _try(context, ValidationSet(data, folds, view), candidates, ())
        return AutoState(folds, trials, self._select(context, trials, folds))

    def step(self, state: AutoState, context: Context) -> Step[AutoState]:
        rows = context.at(0).draw(self.pool_size, "sample")
        if not len(rows):
            return Step(state, stop="pool_exhausted", idle=True)
        if "validation" not in context.scratch:
            context.scratch["validation"] = self._pool_validation(context.at(0), rows, state.folds)
        validation = context.scratch["validation"]
        stages = portfolio.stages(validation.data.X, context.n_classes, bool(self.whole))
        stage, pool_predictions, curve = stages[context.round - 1], state.beliefs, state.curve
        if stage.teachers:
            trains = [train for train, _ in training_rows(state.folds)]
            tasks = zip(trains, pool_predictions or [None] * len(trains), strict=True)
            pool_predictions = tuple(
                context.map(partial(_teach, validation, stage.teachers), tasks)
            )
        used = min(self.whole_rows, context.pool_rows) if stage.is_whole else len(rows)
        if stage.is_whole:
            new = tuple(self._try_whole(context, name, used, state.folds) for name in self.whole)
            curve = self._curve(context, state, new, used)
        else:
            new = _try(context, validation, stage.candidates, pool_predictions)
        trials = state.trials + new
        has_drift = bool(drifted_columns(context.X, rows.X))
        selection = self._select(context, trials, state.folds, has_drift)
        y = context.y[state.folds.scored]
        assert selection.with_pool is not None
        record = {
            "stage": stage.name,
            "uses_pool": selection.uses_pool,
            **({"pool_rows_used": used} if stage.is_whole else {}),
            "validation_score": score(self.scoring, y, selection.with_pool),
        }
        state = AutoState(state.folds, trials, selection, pool_predictions, curve)
        return Step(
            state,
            self._picks(context, state, rows),
            replaces=True,
            record=record,
            stop="all_tried" if context.round == len(stages) else None,
        )

    def model(self, state: AutoState) -> Recoded:
        pairs = zip(state.trials, state.selection.weights, strict=True)
        on_pool_scales = [trial.on_pool_scales for trial, weight in pairs if weight]
        return Recoded(self.encodings.encoder_for(on_pool_scales), state.selection.model)

    def _picks(self, context: Context, state: AutoState, rows: Rows) -> Picks:
        """The sample as the blend labels it, if the blend has learned from it."""
        if not state.selection.uses_pool:
            return Picks.none(context.X, context.y)
        model = self.model(state)
        X = context.encoded(rows, model.encoder.transform)
        return labeled_by(model.predictor, Rows(rows.ids, X), context)

    def _try_whole(self, context: Context, name: Name, rows: int, folds: Folds) -> Trial:
        validated = self.whole[name].validate(context.limited(rows), folds)
        return Trial.calibrated(name, True, True, validated, context.y[folds.scored])

    def _curve(
        self, context: Context, state: AutoState, whole: tuple[Trial, ...], rows: int
    ) -> tuple[CurvePoint, ...]:
        """The labels-only candidates and the best whole-pool one, on growing parts of the pool."""
        y, plain = context.y[state.folds.scored], [t for t in state.trials if not t.uses_pool]
        errors = [np.square(blend.residuals(trial.outputs, y)).sum() for trial in whole]
        best, name = whole[np.argmin(errors)], list(self.whole)[np.argmin(errors)]
        sizes = [min(rows // part, most) for part, most in CURVE_ROWS.items()]
        tried = {n: self._try_whole(context, name, n, state.folds) for n in sizes if n >= 200}
        blends = {
            size: self._select(context, (*plain, trial), state.folds).with_pool
            for size, trial in (tried | {rows: best}).items()
        }
        return tuple(
            CurvePoint(size, predictions)
            for size, predictions in blends.items()
            if predictions is not None
        )

    def _select(
        self, context: Context, trials: tuple[Trial, ...], folds: Folds, has_drift: bool = False
    ) -> Selection:
        rows, units = folds.scored, self.ties.units[folds.scored]
        parts = folds.held_in[rows]
        if len(folds) == 1:
            parts = np.unique(units, return_inverse=True)[1] % FOLDS
        is_rare = has_rare_class(context.y, context.n_classes)
        evidence = Evidence(context.y[rows], parts, units, self.scoring, is_rare, has_drift)
        return select(trials, evidence, self.encodings)

    def _pool_validation(self, context: Context, rows: Rows, folds: Folds) -> ValidationSet:
        view, seed = self.encodings.for_sample, context.seed("members")
        X = self.encodings.rows(view)
        pool = view(context.encoded(rows, self.encodings.encoder(view).transform))
        reduction = None
        if X.shape[1] > portfolio.NARROW:
            reduction = Projection.principal(stack_rows([X, pool]), REDUCED_COLUMNS, seed)
            X, pool = reduction(X), reduction(pool)
        elif is_sparse(X):
            reduction = Projection(np.eye(X.shape[1]), np.zeros(X.shape[1]))
            X, pool = dense(X), dense(pool)
        axes = Projection.principal(np.vstack([X, pool]), REDUCED_COLUMNS, seed)
        data = FoldData(X, context.y, context.n_classes, seed, pool, axes)
        return ValidationSet(data, folds, view.then(reduction and replace(reduction, single=True)))


def _try(
    context: Context,
    validation: ValidationSet,
    candidates: portfolio.Candidates,
    pool_predictions: tuple[Any, ...],
) -> tuple[Trial, ...]:
    """Cross-validate each candidate, and fit it on all labeled rows."""
    folds, rows = validation.folds, training_rows(validation.folds)
    tasks = [
        (candidate, train, held, pool_predictions[number] if pool_predictions else None)
        for candidate in candidates.values()
        for number, (train, held) in enumerate(rows)
    ]
    results = iter(context.map(partial(_validate, validation), tasks))
    trials, uses = [], (validation.data.pool is not None, validation.view.on_pool_scales)
    for name in candidates:
        *parts, predictor = (next(results) for _ in rows)
        validated = predictor, folds.in_row_order(parts)
        trials.append(Trial.calibrated(name, *uses, validated, context.y[folds.scored]))
    return tuple(trials)
