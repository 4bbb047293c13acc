"""The `auto` method. Each round cross-validates a stage of candidates and refits the blend."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import Picks, Rows
from raysl.core.stored import stored
from raysl.data.features.drift import drifted_columns
from raysl.ensemble.gains import score
from raysl.ensemble.validation import FOLDS, Folds, Ties, deal
from raysl.methods.auto import blend
from raysl.methods.auto.bench import Bench, Entry
from raysl.methods.auto.candidates.whole_pool import CurvePoint
from raysl.methods.auto.lineup import Lineup
from raysl.methods.auto.selection import Evidence, Selection, Trial, has_rare_class, select
from raysl.methods.committees.samples import labeled_by
from raysl.methods.setup.training import Recoded

HELD_OUT_ROWS = 2_000  # with more labels, one fold of at most this many is evidence enough
# The curve tries a sixteenth and a quarter of the pool, up to these sizes.
CURVE_ROWS = {16: 5_000, 4: 20_000}


@stored("auto-state")
@dataclass(frozen=True, eq=False)
class AutoState:
    folds: Folds
    trials: tuple[Trial, ...]
    selection: Selection
    curve: tuple[CurvePoint, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Auto:
    max_iter: int
    pool_size: int
    scoring: str | None
    ties: Ties
    lineup: Lineup
    members: tuple[Entry, ...] = ()  # those that a campaign found
    rules: blend.Rules = blend.PLAIN
    # A campaign may ask for other folds: so many, of this repeat.
    n_folds: int = FOLDS
    repeat: int = 0

    def bench(self, context: Context, folds: Folds) -> Bench:
        return Bench(context, self.lineup.encodings, folds, self.pool_size)

    def folds(self, context: Context) -> Folds:
        y, rng = context.y, context.at(0).rng("folds", *[self.repeat] * bool(self.repeat))
        count = max(self.n_folds, len(y) // HELD_OUT_ROWS)
        folds = deal(y, context.n_classes, self.ties, rng, count)
        if len(y) > HELD_OUT_ROWS and self.ties.n_units > HELD_OUT_ROWS // 2:
            return folds.only(0 if self.ties.times is None else len(folds) - 1)
        return folds

    def start(self, context: Context) -> AutoState:
        bench = self.bench(context, self.folds(context))
        trials = tuple(bench.trials([*self.lineup.on_labels, *self._members("labels")]))
        return AutoState(bench.folds, trials, self._select(bench, trials))

    def step(self, state: AutoState, context: Context) -> Step[AutoState]:
        bench, stages = self.bench(context, state.folds), self.lineup.stages
        if not len(rows := bench.sample()):
            return Step(state, stop="pool_exhausted", idle=True)
        name, entries = stages[context.round - 1]
        used = entries[0].pool_rows or len(rows)
        if context.round == min(self.max_iter, len(stages)):
            entries = [*entries, *self._members("sample"), *self._members("pool")]
        trials, curve = state.trials + tuple(bench.trials(entries)), state.curve
        if is_whole := entries[0].source == "pool":
            curve = self._curve(bench, state, stages[-1][1])
        selection = select(trials, self.evidence(bench, with_pool=True), self.lineup.encodings)
        assert selection.with_pool is not None
        y = context.y[state.folds.scored]
        record = {
            "rows_scored": used,
            "stage": name,
            "uses_pool": selection.uses_pool,
            **({"pool_rows_used": used} if is_whole else {}),
            "validation_score": score(self.scoring, y, selection.with_pool),
        }
        state = AutoState(state.folds, trials, selection, curve)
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
        return Recoded(self.lineup.encodings.encoder_for(on_pool_scales), state.selection.model)

    def evidence(self, bench: Bench, with_pool: bool = False) -> Evidence:
        context, folds = bench.context, bench.folds
        has_drift = with_pool and bool(drifted_columns(context.X, bench.sample().X))
        rows, units = folds.scored, self.ties.units[folds.scored]
        parts = folds.held_in[rows]
        if len(folds) == 1:
            parts = np.unique(units, return_inverse=True)[1] % FOLDS
        is_rare = has_rare_class(context.y, context.n_classes)
        return Evidence(context.y[rows], parts, units, self.scoring, is_rare, has_drift, self.rules)

    def _members(self, source: str) -> list[Entry]:
        return [entry for entry in self.members if entry.source == source]

    def _picks(self, context: Context, state: AutoState, rows: Rows) -> Picks:
        """The sample as the blend labels it, if the blend has learned from it."""
        if not state.selection.uses_pool:
            return Picks.none(context.X, context.y)
        model = self.model(state)
        X = context.encoded(rows, model.encoder.transform)
        return labeled_by(model.predictor, Rows(rows.ids, X), context)

    def _curve(self, bench: Bench, state: AutoState, whole: list[Entry]) -> tuple[CurvePoint, ...]:
        """The labels-only candidates and the best whole-pool one, on growing parts of the pool."""
        context, plain = bench.context, [t for t in state.trials if not t.uses_pool]
        y = context.y[state.folds.scored]
        errors = [np.square(blend.residuals(t.outputs, y)).sum() for t in bench.trials(whole)]
        best = whole[np.argmin(errors)]
        sizes = [min(best.pool_rows // part, most) for part, most in CURVE_ROWS.items()]
        entries = [*(replace(best, pool_rows=size) for size in sizes if size >= 200), best]
        blends = {
            entry.pool_rows: self._select(bench, (*plain, trial)).with_pool
            for entry, trial in zip(entries, bench.trials(entries), strict=True)
        }
        return tuple(
            CurvePoint(size, predictions)
            for size, predictions in blends.items()
            if predictions is not None
        )

    def _select(self, bench: Bench, trials: tuple[Trial, ...]) -> Selection:
        return select(trials, self.evidence(bench), self.lineup.encodings)
