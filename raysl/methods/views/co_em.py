"""Co-EM (Nigam and Ghani 2000): each view in turn learns from the others' soft labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.core.members import FitJob, Member
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Picks, Rows
from raysl.ensemble.shares import rebalanced
from raysl.learners.combine.committee import Committee
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.samples import fixed_sample, unchanged

LEAST_SHARE = 0.01  # of a row's top probability; a class with less gets no copy of the row
BALANCE_STEPS = 50


@dataclass(frozen=True)
class CoEM:
    committee: CommitteeSpec  # one member a view
    max_iter: int
    pool_size: int
    unlabeled_weight: float
    keep_priors: bool
    tol: float
    self_training: bool = False  # each member learns from its own soft labels: plain EM

    def start(self, context: Context) -> tuple[Member, ...]:
        return self.committee.fit(context)

    def converged(self, state: tuple[Member, ...], context: Context, known: Picks) -> Any:
        """The members after all rounds, with ``known`` as further real labels."""
        for _ in range(self.max_iter):
            if (step := self.step(state, context, known)).stop:
                return step.state
            state = step.state
        return state

    def step(
        self, state: tuple[Member, ...], context: Context, known: Picks | None = None
    ) -> Step[tuple[Member, ...]]:
        rows, y = fixed_sample(context, self.pool_size), context.y
        if known is not None:
            rows, y = rows.take(~np.isin(rows.ids, known.rows.ids)), np.r_[y, known.labels]
        if not len(rows):
            return unchanged(state, context)
        members, outputs = list(state), [context.predict(each.predict, rows.X) for each in state]
        before = np.mean(outputs, axis=0)
        for view in range(len(members)):
            soft = np.mean(
                [outputs[view]] if self.self_training else outputs[:view] + outputs[view + 1 :],
                axis=0,
            )
            if self.keep_priors:
                soft = rebalanced(soft, np.bincount(y) / len(y), BALANCE_STEPS)
            (members[view],) = context.fit([self._job(context, view, rows, soft, known)])
            outputs[view] = context.predict(members[view].predict, rows.X)
        after = np.mean(outputs, axis=0)
        change = float(np.abs(after - before).sum(axis=1).mean() / 2)
        picks = Picks(rows, np.full(len(rows), -1), after.argmax(axis=1), after.max(axis=1))
        stop = "converged" if change < self.tol else None
        return Step(tuple(members), picks, replaces=True, record={"change": change}, stop=stop)

    def model(self, state: tuple[Member, ...]) -> Committee:
        return Committee(state)

    def _job(
        self, context: Context, view: int, rows: Rows, soft: Floats, known: Picks | None
    ) -> FitJob:
        """A soft label is one copy of the row for each class, weighted by its probability."""
        row, label = np.nonzero(soft >= LEAST_SHARE * soft.max(axis=1, keepdims=True))
        copies = Picks(rows.take(row), np.full(len(row), view), label, soft[row, label])
        real = len(context.y) + len(known or ())
        weights = np.concatenate([np.ones(real), self.unlabeled_weight * copies.scores])
        copies = Picks.stack([known, copies]) if known else copies
        return replace(self.committee.job(context, view, copies), weights=weights)
