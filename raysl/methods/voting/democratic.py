"""Democratic co-learning (Zhou and Goldman 2004): a confident majority teaches the minority."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Ints, Picks, take_rows
from raysl.core.stored import stored
from raysl.ensemble.validation import Mask, Ties, deal
from raysl.learners.combine.votes import ConfidentGroups, tally
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.samples import fixed_sample, unchanged, votes_on

Z = 1.96  # of a 95% interval
FOLDS = 3


@stored("democracy")
@dataclass(frozen=True, eq=False)
class Democracy:
    members: tuple[Member, ...]
    weights: Floats  # cross-validated accuracies
    picks: Picks
    mistakes: Floats  # the wrong labels that each member is thought to hold


def majority(votes: Ints, weights: Floats, n_classes: int) -> tuple[Ints, Floats]:
    """Each row's majority class in ``votes`` (rows, members), and its share of the weight.

    The share is 0 unless that class outweighs every other class.
    """
    rows, mass = np.arange(len(votes)), tally(votes, n_classes, weights)
    labels = (tally(votes, n_classes) + mass / (weights.sum() + 1)).argmax(axis=1)
    majority_weight = mass[rows, labels]
    mass[rows, labels] = 0
    return labels, np.where(majority_weight > mass.max(axis=1), majority_weight / weights.sum(), 0)


def worth(rows: int, mistakes: float) -> float:
    """How many clean rows a noisy training set is worth, by Angluin and Laird's bound."""
    return rows * max(1 - 2 * mistakes / rows, 0) ** 2


@dataclass(frozen=True)
class Democratic:
    committee: CommitteeSpec
    max_iter: int
    pool_size: int
    ties: Ties

    def start(self, context: Context) -> Democracy:
        picks, mistakes = Picks.none(context.X, context.y), np.zeros(len(self.committee))
        return Democracy(self.committee.fit(context), self._accuracies(context), picks, mistakes)

    def step(self, state: Democracy, context: Context) -> Step[Democracy]:
        rows = fixed_sample(context, self.pool_size)
        if not len(rows):
            return unchanged(state, context)
        votes = votes_on(context, state.members, rows.X)
        labels, shares = majority(votes, state.weights, context.n_classes)
        held = [state.picks.take(state.picks.members == m) for m in range(len(self.committee))]
        sizes = len(context.y) + np.array([len(picks) for picks in held])
        least = state.weights - Z * np.sqrt(state.weights * (1 - state.weights) / sizes)
        noise = 1 - least.mean()

        offers, mistakes = {}, state.mistakes.copy()
        for member, picks in enumerate(held):
            offered = (
                (shares > 0) & (votes[:, member] != labels) & ~np.isin(rows.ids, picks.rows.ids)
            )
            size, more = sizes[member], int(offered.sum())
            if worth(size + more, mistakes[member] + noise * more) > worth(size, mistakes[member]):
                mistakes[member] += noise * more
                owner = np.full(len(rows), member)
                offers[member] = Picks(rows, owner, labels, shares).take(offered)
        if not offers:
            return unchanged(state, context)

        jobs = [self.committee.job(context, m, Picks.stack([held[m], offers[m]])) for m in offers]
        refitted = dict(zip(offers, context.fit(jobs), strict=True))
        members = tuple(refitted.get(m, member) for m, member in enumerate(state.members))
        new = Picks.stack(list(offers.values()))
        state = Democracy(members, state.weights, Picks.stack([state.picks, new]), mistakes)
        return Step(state, new, record={"members_updated": len(offers)})

    def model(self, state: Democracy) -> ConfidentGroups:
        """Members with a weight of a half or less have no vote, unless that leaves nobody."""
        kept = np.flatnonzero((state.weights > 0.5) | (state.weights.max() <= 0.5))
        return ConfidentGroups(tuple(state.members[m] for m in kept), state.weights[kept])

    def _accuracies(self, context: Context) -> Floats:
        folds = deal(context.y, context.n_classes, self.ties, context.rng("folds"), FOLDS)
        whole = [self.committee.job(context, member) for member in range(len(self.committee))]

        def votes(train: Mask, held: Mask) -> Any:
            X, y = take_rows(context.X, train), context.y[train]
            members = context.fit([replace(job, X=X, y=y) for job in whole])
            return votes_on(context, tuple(members), take_rows(context.X, held))

        right = folds.out_of_fold(votes) == context.y[folds.scored, None]
        return (right.sum(axis=0) + 0.5) / (len(right) + 1)  # never 0, so every vote has weight
