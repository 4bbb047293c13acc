"""The `auto` method. Each round cross-validates a stage of candidates and refits the blend."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Picks, Rows
from raysl.core.stored import stored
from raysl.core.weak import NOWHERE, Places
from raysl.data.features.drift import drifted_columns
from raysl.data.features.unread import has_images
from raysl.ensemble.gains import score
from raysl.ensemble.validation import FOLDS, Folds, Ties, deal
from raysl.methods.auto import blend
from raysl.methods.auto.bench import Bench, Entry
from raysl.methods.auto.candidates.whole_pool import CurvePoint
from raysl.methods.auto.growth import Growth, Size, resized, size_of
from raysl.methods.auto.lineup import Lineup
from raysl.methods.auto.selection import Evidence, Selection, Trial, has_rare_class, select
from raysl.methods.auto.weak.advice import Advice, Advisers, Facts
from raysl.methods.auto.weak.held_out import opinions
from raysl.methods.auto.weak.powers import advised
from raysl.methods.auto.weak.sources import Votes
from raysl.methods.committees.samples import labeled_by
from raysl.methods.setup.training import Recoded

HELD_OUT_ROWS = 2_000  # with more labels, one fold of at most this many is evidence enough


@stored("auto-state")
@dataclass(frozen=True, eq=False)
class AutoState:
    folds: Folds
    trials: tuple[Trial, ...]
    selection: Selection
    curve: tuple[CurvePoint, ...] = ()
    sizes: tuple[Size, ...] = ()  # of each candidate on the whole pool
    weak: Facts | None = None  # on each weak source, from the first round on


def _scales(trials: tuple[Trial, ...], selection: Selection) -> list[bool]:
    """Whether each candidate in the blend is on the pool's scales."""
    pairs = zip(trials, selection.weights, strict=True)
    return [trial.on_pool_scales for trial, weight in pairs if weight]


@dataclass(frozen=True, kw_only=True)
class Auto:
    max_iter: int
    pool_size: int
    scoring: str | None
    ties: Ties
    lineup: Lineup
    members: tuple[Entry, ...] = ()  # those that a campaign found
    must_use_all: bool = False  # of the pool, even where more rows change nothing
    rules: blend.Rules = blend.PLAIN
    # A campaign may ask for other folds: so many, of this repeat.
    n_folds: int = FOLDS
    repeat: int = 0
    advisers: Advisers | None = None
    places: Places = NOWHERE  # of the labeled rows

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
        begun = bench.begin([*self.lineup.on_labels, *self._members("labels")])
        # Rows whose images cannot be read are known only when the first round begins.
        if not has_images(self.lineup.encodings.pooled.layout):
            self._begin_rounds(bench)
        trials = tuple(map(context.result, begun))
        return AutoState(bench.folds, trials, self._select(bench, trials))

    def step(self, state: AutoState, context: Context) -> Step[AutoState]:
        bench, stages = self.bench(context, state.folds), self.lineup.stages
        if not len(rows := bench.sample()):
            return Step(state, stop="pool_exhausted", idle=True)
        self._begin_rounds(bench, context.round)
        (name, entries), evidence = stages[context.round - 1], self.evidence(bench, with_pool=True)
        curve, sizes = state.curve, state.sizes
        if is_whole := entries[0].source == "pool":
            grown = Growth(bench, entries, self.must_use_all).run(state.trials, evidence)
            entries, curve = grown.entries, grown.curve
            sizes = tuple(map(size_of, entries))
        used = max((count for count, _ in sizes), default=len(rows))
        if context.round == min(self.max_iter, len(stages)):
            on_pool = [self.sized(entry, sizes) for entry in self._members("pool")]
            entries = [*entries, *self._members("sample"), *on_pool]
        trials = state.trials + tuple(bench.trials(entries))
        selection = select(trials, evidence, self.lineup.encodings)
        selection, weak = self.advised(context, state, trials, selection, evidence)
        assert selection.with_pool is not None
        y = context.y[state.folds.scored]
        record = {
            "rows_scored": used,
            "stage": name,
            "uses_pool": selection.uses_pool,
            **({"pool_rows_used": used} if is_whole else {}),
            "validation_score": score(self.scoring, y, selection.with_pool),
        }
        state = AutoState(state.folds, trials, selection, curve, sizes, weak)
        return Step(
            state,
            self._picks(context, state, rows),
            replaces=True,
            record=record,
            stop="all_tried" if context.round == len(stages) else None,
        )

    def model(self, state: AutoState) -> Recoded:
        is_advised = any(source["used"] for source in state.weak or ())
        on_pool_scales = _scales(state.trials, state.selection) + [True] * is_advised
        return Recoded(self.lineup.encodings.encoder_for(on_pool_scales), state.selection.model)

    def advised(
        self,
        context: Context,
        state: AutoState,
        trials: tuple[Trial, ...],
        selection: Selection,
        evidence: Evidence,
    ) -> tuple[Selection, Facts | None]:
        """The blend of ``trials``, times the models of any weak labels that help."""
        if not self.advisers:
            return selection, None
        advice = context.result(context.begin("advice", lambda: self._advice(context, state)))
        find = partial(opinions, self.advisers, advice, context, state.folds, self.places)
        heard = context.result(context.begin(("opinions", state.folds.held_in.tobytes()), find))
        is_labeled = (np.bincount(context.y, minlength=context.n_classes) > 0).astype(np.float64)
        flags, encodings = _scales(trials, selection), self.lineup.encodings
        return advised(selection, flags, advice, heard, evidence, encodings, is_labeled)

    def _advice(self, context: Context, state: AutoState) -> Advice:
        """The sources are judged by the blend of the labels alone, which no round changes."""
        assert self.advisers is not None
        trials = tuple(trial for trial in state.trials if not trial.uses_pool)[
            : len(self.lineup.on_labels)
        ]
        plain = self._select(self.bench(context, state.folds), trials)
        encoder = self.lineup.encodings.encoder_for(_scales(trials, plain))

        def reference(votes: Votes) -> Floats:
            if not len(votes.y):
                return np.empty((0, context.n_classes))
            return context.predict(plain.model.predict, encoder.transform(votes.rows))

        return self.advisers.judged(context, reference)

    def evidence(self, bench: Bench, with_pool: bool = False) -> Evidence:
        context, folds = bench.context, bench.folds
        has_drift = with_pool and bool(drifted_columns(context.X, bench.sample().X))
        rows, units = folds.scored, self.ties.units[folds.scored]
        parts = folds.held_in[rows]
        if len(folds) == 1:
            parts = np.unique(units, return_inverse=True)[1] % FOLDS
        is_rare = has_rare_class(context.y, context.n_classes)
        return Evidence(context.y[rows], parts, units, self.scoring, is_rare, has_drift, self.rules)

    def sized(self, member: Entry, sizes: tuple[Size, ...]) -> Entry:
        """A member on the whole pool gets the rows, and so the graph, of the usual one."""
        for usual, size in zip(self.lineup.stages[-1][1], sizes, strict=False):
            if usual.name == member.like:
                return resized(member, size)
        return member

    def _begin_rounds(self, bench: Bench, first: int = 1) -> None:
        """No round's candidates need an earlier one's blend, so a cluster runs them together."""
        if bench.context.pool_rows and self.max_iter:
            for _, entries in self.lineup.stages[first - 1 : self.max_iter]:
                bench.begin(
                    Growth(bench, entries).first() if entries[0].source == "pool" else entries
                )
            bench.begin(self._members("sample"))

    def _members(self, source: str) -> list[Entry]:
        return [entry for entry in self.members if entry.source == source]

    def _picks(self, context: Context, state: AutoState, rows: Rows) -> Picks:
        """The sample as the blend labels it, if the blend has learned from it."""
        if not state.selection.uses_pool:
            return Picks.none(context.X, context.y)
        model = self.model(state)
        X = context.encoded(rows, model.encoder.transform)
        return labeled_by(model.predictor, Rows(rows.ids, X), context)

    def _select(self, bench: Bench, trials: tuple[Trial, ...]) -> Selection:
        return select(trials, self.evidence(bench), self.lineup.encodings)
