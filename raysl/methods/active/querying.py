"""Active learning with an oracle, alone or with CoBC (Abdel Hady 2010, Algorithms 8 and 16)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import Ints, Picks, Rows
from raysl.core.seeds import keyed_uniform
from raysl.ensemble.informativeness import informativeness
from raysl.ensemble.quotas import class_quotas
from raysl.learners.combine.committee import Committee
from raysl.methods.base.committee import CommitteeSpec
from raysl.methods.base.selection import PoolSize, best_entries, merge_best
from raysl.methods.cobc.classification import CoBC
from raysl.methods.growing import Grown, nothing_picked

BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Active:
    """Rows that the oracle labeled join the state's picks for the whole committee (member -1)."""

    committee: CommitteeSpec
    strategy: str
    query_rounds: int
    n_queries: int
    pool_size: PoolSize
    balance: bool = False  # share the queries among the predicted classes by their priors
    cobc: CoBC | None = None
    interleave: bool = False  # run CoBC's rounds after every query round, not after the last

    @property
    def max_iter(self) -> int:
        follows = self.cobc and self.query_rounds and not self.interleave
        return self.query_rounds + (self.cobc.max_iter if self.cobc and follows else 0)

    def start(self, context: Context) -> Grown:
        return Grown(self.committee.fit(context), Picks.none(context.X, context.y))

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        if self.cobc and context.round > self.query_rounds:
            return self._counted(self.cobc.step(state, context), context)
        rows = self._most_informative(state, context)
        if not len(rows):
            return nothing_picked(state, context)
        picks = Picks.stack([state.picks, replace(rows, labels=context.ask(rows.rows))])
        state = Grown(self.committee.fit(context, picks), picks)
        if self.cobc and self.interleave:
            for number in range(self.cobc.max_iter):
                state = self.cobc.step(state, context.at(context.round, "cobc", number)).state
        return self._counted(Step(state, state.picks.take(slice(len(picks), None))), context)

    def model(self, state: Grown) -> Committee:
        return Committee(state.members)

    def _counted(self, step: Step[Grown], context: Context) -> Step[Grown]:
        asked = step.state.picks.members < 0
        return replace(step, record={"labels_spent": len(context.y) + int(asked.sum())})

    def _most_informative(self, state: Grown, context: Context) -> Picks:
        # With fewer queries than classes, one each would overspend.
        balanced = self.balance and self.n_queries >= context.n_classes > 0
        keep = np.full((1, context.n_classes if balanced else 1), self.n_queries)
        score = partial(_shortlist, self.model(state), self.strategy, context.seed("luck"), keep)
        taken = state.picks.rows.ids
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
