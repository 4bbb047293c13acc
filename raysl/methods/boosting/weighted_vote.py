"""What ASSEMBLE and SemiBoost share: a weighted vote that grows by one member a round."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.members import Member
from raysl.core.rows import Floats, Ints
from raysl.core.stored import stored
from raysl.learners.combine.committee import Committee


@stored("boosted")
@dataclass(frozen=True, eq=False)
class Boosted:
    members: tuple[Member, ...]
    weights: Floats
    totals: Floats  # (rows in play, classes): the weight of the votes so far
    labels_only: Committee | None  # the model until there is a member

    @staticmethod
    def empty(labels_only: Committee | None = None) -> Boosted:
        return Boosted((), np.empty(0), np.empty((0, 0)), labels_only)

    def sized(self, n_rows: int, n_classes: int) -> Boosted:
        return self if self.members else replace(self, totals=np.zeros((n_rows, n_classes)))

    def joined(self, member: Member, weight: float, votes: Ints) -> Boosted:
        totals = self.totals.copy()
        totals[np.arange(len(votes)), votes] += weight
        return Boosted((*self.members, member), np.append(self.weights, weight), totals, None)

    def committee(self) -> Committee:
        return self.labels_only or Committee(self.members, self.weights, vote=True)


def weighted_draw(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Up to ``count`` distinct positions, drawn in proportion to their weights."""
    possible = np.flatnonzero(weights > 0)
    keys = np.log(weights[possible]) + rng.gumbel(size=len(possible))
    return np.sort(possible[np.argsort(-keys, kind="stable")[:count]])
