"""Co-Training on two or more views (Blum and Mitchell; Abdel Hady 2010, Algorithm 7)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.errors import noted
from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Ints, Matrix, count_rows, take_rows
from raysl.ensemble.quotas import class_quotas
from raysl.methods.committees.selection import Mask, RowScores, select
from raysl.methods.growing import Growing, Grown


@dataclass(frozen=True, eq=False)
class MemberConfidence:
    """A `selection.Scorer`: each member's top class and its probability."""

    members: tuple[Member, ...]
    block_rows = 4096
    memo_width = 0

    def __call__(self, X: Matrix, seen: Mask | None, memo: Floats | None) -> RowScores:
        shape = count_rows(X), len(self.members)
        labels, scores = np.zeros(shape, np.int64), np.full(shape, -np.inf)
        for number, member in enumerate(self.members):
            candidates = slice(None) if seen is None else seen[:, number]
            if count_rows(rows := take_rows(X, candidates)):
                with noted(f"while member {number} scored the pool"):
                    output = member.predict(rows)
                labels[candidates, number], scores[candidates, number] = (
                    output.argmax(1),
                    output.max(1),
                )
        return RowScores(labels, scores)


@dataclass(frozen=True)
class CoTraining(Growing):
    """The committee has one member a view."""

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        each = np.tile(self.quotas(context, self.growth), (len(self.committee), 1))
        scorer = MemberConfidence(state.members)
        new = select(context, scorer, each, self.pool_size, state.picks.rows.ids)
        return self.grow(state, new, context)

    def quotas(self, context: Context, total: int) -> Ints:
        return class_quotas(context.y, context.n_classes, total)
