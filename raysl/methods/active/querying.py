"""Active learning with an oracle, alone or with CoBC (Abdel Hady 2010, Algorithms 8 and 16)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import Ints, Picks, Rows
from raysl.core.seeds import keyed_uniform
from raysl.core.stored import stored
from raysl.ensemble.informativeness import informativeness
from raysl.ensemble.quotas import class_quotas
from raysl.learners.combine.committee import Committee
from raysl.methods.cobc.classification import CoBC
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.selection import PoolSize, best_entries, merge_best
from raysl.methods.growing import Grown, nothing_picked
from raysl.methods.views.co_em import CoEM

BLOCK_ROWS = 4096


@stored("asked")
@dataclass(frozen=True, eq=False)
class Asked(Grown):
    """Committee state, plus the oracle's answers that were not labels of known classes."""

    found: tuple[Any, ...]  # new classes, coded after those of the labeled rows
    skipped: Ints  # pool rows that the oracle left blank


def _new_classes_and_skipped(state: Grown) -> tuple[tuple[Any, ...], Ints]:
    return (state.found, state.skipped) if isinstance(state, Asked) else ((), np.empty(0, np.int64))


@dataclass(frozen=True)
class Active:
    """Query loop. Oracle labels are stored as picks with member -1, the whole committee."""

    committee: CommitteeSpec
    strategy: str
    query_rounds: int
    n_queries: int
    pool_size: PoolSize
    balance: bool = False  # share the queries among the predicted classes by their priors
    cobc: CoBC | None = None
    interleave: bool = False  # run CoBC's rounds after every query round, not after the last
    redraw: bool = False  # a new committee each round, as in Algorithm 8
    em: CoEM | None = None
    em_each_round: bool = True  # or only after the last query

    @property
    def max_iter(self) -> int:
        follows = self.cobc and self.query_rounds and not self.interleave
        return self.query_rounds + (self.cobc.max_iter if self.cobc and follows else 0)

    def start(self, context: Context) -> Grown:
        return self._grown(Picks.none(context.X, context.y), context)

    def _grown(self, picks: Picks, context: Context) -> Grown:
        if self.redraw and context.round:
            members = self.committee.redrawn(context, picks)
        else:
            members = self.committee.fit(context, picks if context.round else None)
        if self.em and (self.em_each_round or context.round == self.query_rounds):
            members = self.em.converged(members, context, picks)
        return Grown(members, picks)

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        (found, skipped), known = _new_classes_and_skipped(state), context.n_classes
        context = context.with_classes(known + len(found))
        if self.cobc and context.round > self.query_rounds:
            step = self.cobc.step(state, context)
        else:
            rows = self._most_informative(state, skipped, context)
            if not len(rows):
                return nothing_picked(state, context)
            labels, found = context.ask(rows.rows, found)
            blank = labels < 0 if known else np.isnan(labels)
            skipped = np.concatenate([skipped, rows.rows.ids[blank]])
            picks = Picks.stack([state.picks, replace(rows, labels=labels).take(~blank)])
            step = self._retrain(picks, context.with_classes(known + len(found)))
        state = Asked(step.state.members, step.state.picks, found, skipped)
        return self._counted(replace(step, state=state), context)

    def _retrain(self, picks: Picks, context: Context) -> Step[Grown]:
        state = self._grown(picks, context)
        if self.cobc and self.interleave:
            for number in range(self.cobc.max_iter):
                state = self.cobc.step(state, context.at(context.round, "cobc", number)).state
        return Step(state, state.picks.take(slice(len(picks), None)))

    def model(self, state: Grown) -> Committee:
        return Committee(state.members)

    def _counted(self, step: Step[Grown], context: Context) -> Step[Grown]:
        asked = step.state.picks.members < 0
        return replace(step, record={"labels_spent": len(context.y) + int(asked.sum())})

    def _most_informative(self, state: Grown, skipped: Ints, context: Context) -> Picks:
        # Balancing gives each class at least one query, which could exceed n_queries.
        balanced = self.balance and self.n_queries >= context.n_classes > 0
        keep = np.full((1, context.n_classes if balanced else 1), self.n_queries)
        score = partial(_shortlist, self.model(state), self.strategy, context.seed("luck"), keep)
        taken = np.union1d(state.picks.rows.ids, skipped)
        if self.pool_size == "all":
            best = context.scan(score, partial(merge_best, keep), taken)
        else:
            rows = context.draw(self.pool_size, "queries", exclude=taken)
            blocks = [rows.take(slice(s, s + BLOCK_ROWS)) for s in range(0, len(rows), BLOCK_ROWS)]
            best = Picks.stack(context.map(score, blocks)) if blocks else None
        if best is None:
            return Picks.none(context.X, context.y)
        favoured = np.zeros(len(best), bool)
        if balanced:
            quotas = class_quotas(context.y, context.n_classes, self.n_queries)
            favoured[best_entries(best.members, best.labels, best.scores, quotas[None])] = True
        # Where a class has too few candidates, the best of the others fill its place.
        order = np.lexsort((best.rows.ids, -best.scores, ~favoured))[: self.n_queries]
        return replace(best.take(order), members=np.full(len(order), -1))


def _shortlist(committee: Committee, strategy: str, seed: int, keep: Ints, rows: Rows) -> Picks:
    outputs = committee.outputs(rows.X)
    scores = informativeness(strategy, outputs, keyed_uniform(rows.ids, seed))
    mean: Any = outputs.mean(axis=0)
    labels = mean.argmax(axis=1) if mean.ndim == 2 else mean
    scored = Picks(rows, np.zeros(len(rows), np.int64), labels, scores)
    return scored.take(best_entries(scored.members, labels, scores, keep))
