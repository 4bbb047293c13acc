"""COREG (Zhou and Li 2005): two neighbour regressors hand each other the rows that fit best."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Matrix, Picks, count_rows, take_columns, take_rows
from raysl.learners.neighbors.exact import nearest
from raysl.methods.committees.selection import Mask, RowScores, select
from raysl.methods.growing import Growing, Grown

ROUNDING = 1e-12  # of the neighbours' squared error: a smaller gain is none


def gains(regressor: Any, X: Matrix) -> tuple[Floats, Floats]:
    """Each row's prediction, and the fall in its neighbours' squared error. Both are (rows,).

    Nothing is refitted. A new row changes a neighbour's prediction only by taking the place of
    the farthest of that neighbour's own k.
    """
    train, y, k, p = regressor.rows(), regressor.y, regressor.k, regressor.p
    around, distances = nearest(train, X, k, p)
    values = y[around].mean(axis=1)
    if len(y) < k:  # every prediction is the mean, and stays so
        return values, np.zeros(len(values))
    rows, inverse = np.unique(around, return_inverse=True)
    inverse = inverse.reshape(around.shape)
    theirs, reach = nearest(train, take_rows(train, rows), k, p)
    before = (y[rows] - y[theirs].mean(axis=1))[inverse]
    shift = (values[:, None] - y[theirs[:, -1]][inverse]) / k
    after = before - shift * (distances < reach[inverse, -1])
    gain = (before**2 - after**2).sum(axis=1)
    return values, np.where(gain > ROUNDING * (before**2).sum(axis=1), gain, 0)


@dataclass(frozen=True, eq=False)
class Consistency:
    """A `raysl.methods.committees.selection.Scorer` that never picks a row without a gain."""

    members: tuple[Member, ...]
    block_rows = 1024
    memo_width = 0

    def __call__(self, X: Matrix, seen: Mask | None, memo: Floats | None) -> RowScores:
        values, scores = np.zeros((2, count_rows(X), len(self.members)))
        for number, member in enumerate(self.members):
            candidates = slice(None) if seen is None else seen[:, number]
            if count_rows(rows := take_columns(take_rows(X, candidates), member.columns)):
                values[candidates, number], scores[candidates, number] = gains(
                    member.predictor, rows
                )
        return RowScores(values, np.where(scores > 0, scores, -np.inf))


@dataclass(frozen=True)
class CoReg(Growing):
    """The committee has two members."""

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        quotas, scorer = np.full((2, 1), self.growth), Consistency(state.members)
        new = select(context, scorer, quotas, self.pool_size, state.picks.rows.ids)
        return self.grow(state, new, context)

    def retrain(self, picks: Picks, context: Context) -> tuple[Member, ...]:
        jobs = [self.committee.job(context, m, picks.take(picks.members != m)) for m in (0, 1)]
        return tuple(context.fit(jobs))
