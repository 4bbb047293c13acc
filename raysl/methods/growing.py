"""Base for methods whose members permanently add a few pool rows in each round."""

from __future__ import annotations

from dataclasses import dataclass

from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Picks
from raysl.core.stored import stored
from raysl.learners.combine.committee import Committee
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.selection import PoolSize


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
class Growing:
    """A subclass's ``step`` picks rows, and hands them to `grow`."""

    committee: CommitteeSpec
    max_iter: int
    pool_size: PoolSize
    growth: int

    def start(self, context: Context) -> Grown:
        return Grown(self.committee.fit(context), Picks.none(context.X, context.y))

    def grow(self, state: Grown, new: Picks, context: Context) -> Step[Grown]:
        if not len(new):
            return nothing_picked(state, context)
        picks = Picks.stack([state.picks, new])
        return Step(Grown(self.retrain(picks, context), picks), new)

    def retrain(self, picks: Picks, context: Context) -> tuple[Member, ...]:
        return self.committee.fit(context, picks)

    def model(self, state: Grown) -> Committee:
        return Committee(state.members)
