"""Co-Training by Committee for classification (Abdel Hady 2010, Algorithms 14 and 15)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import stack_rows
from raysl.ensemble.quotas import class_quotas
from raysl.methods.cobc.companions import Companions, Competence
from raysl.methods.committees.selection import select
from raysl.methods.growing import Growing, Grown


@dataclass(frozen=True)
class CoBC(Growing):
    n_neighbors: int | None = None  # for local competence; None ranks rows by probability

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        quotas = class_quotas(context.y, context.n_classes, self.growth)
        scorer = Companions(state.members, context.n_classes, self._competence(state, context))
        each = np.tile(quotas, (len(self.committee), 1))
        new = select(context, scorer, each, self.pool_size, state.picks.rows.ids)
        return self.grow(state, new, context)

    def _competence(self, state: Grown, context: Context) -> Competence | None:
        if self.n_neighbors is None:
            return None
        # Competence uses true labels only: the given ones and the oracle's (member -1).
        asked = state.picks.take(state.picks.members < 0)
        X, y = stack_rows([context.X, asked.rows.X]), np.concatenate([context.y, asked.labels])
        return Competence.of(state.members, X, y, self.n_neighbors)
