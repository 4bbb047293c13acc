"""ASSEMBLE.AdaBoost (Bennett, Demiriz and Maclin 2002): boosting, with the ensemble's own vote as
the label of each pool row. For more than two classes, members are weighted as in SAMME."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import FitJob, Learner, Member
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Ints, Matrix, Picks, stack_rows, take_rows
from raysl.learners.combine.committee import Committee
from raysl.learners.matrices import as_finite
from raysl.learners.neighbors.exact import Neighbors
from raysl.methods.boosting.weighted_vote import Boosted
from raysl.methods.committees.samples import fixed_sample, unchanged, votes_on

BETA = 0.9  # the labeled rows' share of the first round's weight


def member_weight(error: float, n_rows: int, n_classes: int) -> float:
    """Positive for a member better than chance. An error of zero counts as half a row."""
    error = min(max(error, 0.5 / (n_rows + 1)), 1 - 1e-12)
    return float(np.log((1 - error) * (n_classes - 1) / error) / 2)


def costs(totals: Floats, y: Ints) -> Floats:
    """Row weights (rows,) proportional to exp(-margin), from vote ``totals`` (rows, classes)."""
    support = totals[np.arange(len(y)), y]
    weights = np.exp(2 * (support.min() - support))
    return weights / weights.sum()


@dataclass(frozen=True)
class Assemble:
    learner: Learner
    n_estimators: int  # of plain AdaBoost, which is the model without a pool
    max_iter: int
    pool_size: int
    unlabeled_share: float

    def start(self, context: Context) -> Boosted:
        state = Boosted.empty().sized(len(context.y), context.n_classes)
        for number in range(self.n_estimators):
            weights = costs(state.totals, context.y)
            member = self._fit(context.at(0, "plain", number), context.X, context.y, weights)
            votes = member.predict(context.X).argmax(axis=1)
            error = float(weights[votes != context.y].sum())
            if (weight := member_weight(error, len(votes), context.n_classes)) > 0:
                state = state.joined(member, weight, votes)
            if weight <= 0 or not error:
                break
        return Boosted.empty(state.committee() if state.members else Committee((member,)))

    def step(self, state: Boosted, context: Context) -> Step[Boosted]:
        rows, n_labeled = fixed_sample(context, self.pool_size), len(context.y)
        if not len(rows):
            return unchanged(state, context)
        X, sizes = stack_rows([context.X, rows.X]), [n_labeled, len(rows)]
        state = state.sized(sum(sizes), context.n_classes)
        if state.members:
            y = np.concatenate([context.y, state.totals[n_labeled:].argmax(axis=1)])
            weights = self._limited(state.totals, y, n_labeled)
            chosen, chosen_weights = _thinned(weights, n_labeled, context.rng("sample"))
            member = self._fit(context, take_rows(X, chosen), y[chosen], chosen_weights)
        else:
            nearest = Member(Neighbors(as_finite(context.X), context.y, context.n_classes))
            y = np.concatenate([context.y, votes_on(context, (nearest,), rows.X)[:, 0]])
            weights = np.repeat([BETA / n_labeled, (1 - BETA) / len(rows)], sizes)
            member = self._fit(context, X, y, weights)
        votes = votes_on(context, (member,), X)[:, 0]
        error = float(weights[votes != y].sum())
        if (weight := member_weight(error, len(y), context.n_classes)) <= 0:
            return unchanged(state, context, "no_better_than_chance")
        state = state.joined(member, weight, votes)
        shares = state.totals[n_labeled:] / state.weights.sum()
        picks = Picks(rows, np.full(len(rows), -1), shares.argmax(axis=1), shares.max(axis=1))
        return Step(state, picks, replaces=True, record={"member_error": error, "weight": weight})

    def model(self, state: Boosted) -> Committee:
        return state.committee()

    def _limited(self, totals: Floats, y: Ints, n_labeled: int) -> Floats:
        """`costs`, with the pool's total weight capped. Members fit the labeled rows so well that
        uncertain pool rows would otherwise take all the weight."""
        share = min(costs(totals, y)[n_labeled:].sum(), self.unlabeled_share)
        labeled, pool = (
            costs(totals[:n_labeled], y[:n_labeled]),
            costs(totals[n_labeled:], y[n_labeled:]),
        )
        return np.concatenate([(1 - share) * labeled, share * pool])

    def _fit(self, context: Context, X: Matrix, y: Ints, weights: Floats) -> Member:
        weights = weights * len(y) / weights.sum()
        job = FitJob(self.learner, X, y, context.n_classes, context.seed("member"), None, weights)
        return context.fit([job])[0]


def _thinned(weights: Floats, n_labeled: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The labeled rows, and as many draws from the pool rows, which share those rows' weight."""
    mass = weights[n_labeled:].sum()
    counts = rng.multinomial(n_labeled, weights[n_labeled:] / mass) if mass else weights[n_labeled:]
    thinned = np.concatenate([weights[:n_labeled], counts * mass / n_labeled])
    return np.flatnonzero(thinned), thinned[thinned > 0]
