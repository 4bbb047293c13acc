"""Co-Training by Committee for classification (Abdel Hady 2010, Algorithms 14 and 15)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Picks, stack_rows
from raysl.core.stored import stored
from raysl.ensemble.quotas import class_quotas
from raysl.learners.committee import Committee
from raysl.methods.companions import Companions, Competence
from raysl.methods.roster import Roster
from raysl.methods.selection import PoolSize, select


@stored("grown-committee")
@dataclass(frozen=True, eq=False)
class Grown:
    """A committee and every pool row that it has taken so far, in order."""

    members: tuple[Member, ...]
    picks: Picks


def nothing_picked(state: Grown, context: Context) -> Step[Grown]:
    """End the run, saying whether rows were left to pick."""
    left = context.pool_rows - len(state.picks)
    return Step(state, stop="no_picks" if left else "pool_exhausted", idle=True)


@dataclass(frozen=True)
class CoBC:
    roster: Roster
    max_iter: int
    pool_size: PoolSize
    growth: int
    n_neighbors: int | None = None  # for local competence; None ranks rows by probability

    def start(self, context: Context) -> Grown:
        return Grown(self.roster.fit(context), Picks.none(context.X, context.y))

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        quotas = class_quotas(context.y, context.n_classes, self.growth)
        judge = Companions(state.members, context.n_classes, self._competence(state, context))
        each = np.tile(quotas, (len(self.roster), 1))
        new = select(context, judge, each, self.pool_size, state.picks.rows.ids)
        if not len(new):
            return nothing_picked(state, context)
        picks = Picks.stack([state.picks, new])
        return Step(Grown(self.roster.fit(context, picks), picks), new)

    def model(self, state: Grown) -> Committee:
        return Committee(state.members)

    def _competence(self, state: Grown, context: Context) -> Competence | None:
        if self.n_neighbors is None:
            return None
        # Only real labels count: the given ones, and an oracle's, which no member picked.
        asked = state.picks.take(state.picks.members < 0)
        X, y = stack_rows([context.X, asked.rows.X]), np.concatenate([context.y, asked.labels])
        return Competence.of(state.members, X, y, self.n_neighbors)
