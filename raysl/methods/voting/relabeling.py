"""What Tri-Training and Co-Forest share: pseudo-labels that last until a better set replaces them.

By Angluin and Laird's bound, a member gains from a new set if that is larger than its last one
and still holds fewer wrong labels: ``error * size`` must fall.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from raysl.core.members import FitJob, Member
from raysl.core.method import Context, Step
from raysl.core.rows import Picks
from raysl.core.stored import stored
from raysl.learners.combine.votes import Majority
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.samples import unchanged


@stored("lesson")
@dataclass(frozen=True, eq=False)
class PseudoLabelSet:
    """A member's pseudo-labels, and the error of its teachers when they gave them."""

    picks: Picks
    error: float = 0.5
    size: float = 0.0  # their number, or in Co-Forest their weight


@stored("taught-committee")
@dataclass(frozen=True, eq=False)
class Taught:
    members: tuple[Member, ...]
    lessons: tuple[PseudoLabelSet, ...]


def most_rows(last_error: float, last_size: float, error: float, limit: int) -> int:
    """The largest count, up to ``limit``, with ``error * count < last_error * last_size``."""
    return min(math.ceil(last_error * last_size / error - 1), limit) if error else limit


@dataclass(frozen=True)
class Relabeling:
    """A subclass says which members get new pseudo-labels in a round."""

    committee: CommitteeSpec  # bagged, which holds for the first fit only
    max_iter: int
    pool_size: int

    def lessons(self, state: Taught, context: Context) -> dict[int, PseudoLabelSet]:
        raise NotImplementedError

    def start(self, context: Context) -> Taught:
        none = PseudoLabelSet(Picks.none(context.X, context.y))
        return Taught(self.committee.fit(context), (none,) * len(self.committee))

    def step(self, state: Taught, context: Context) -> Step[Taught]:
        new = self.lessons(state, context) if context.pool_rows else {}
        if not new:
            return unchanged(state, context)
        members, lessons = list(state.members), list(state.lessons)
        jobs = [self.job(context, number, label_set.picks) for number, label_set in new.items()]
        for number, member in zip(new, context.fit(jobs), strict=True):
            members[number], lessons[number] = member, new[number]
        record = {
            "members_updated": len(new),
            "teachers_error": float(np.mean([label_set.error for label_set in new.values()])),
        }
        picks = Picks.stack([label_set.picks for label_set in lessons])
        return Step(Taught(tuple(members), tuple(lessons)), picks, replaces=True, record=record)

    def job(self, context: Context, member: int, picks: Picks) -> FitJob:
        return replace(self.committee, bootstrap=False).job(context, member, picks)

    def model(self, state: Taught) -> Majority:
        return Majority(state.members)
