"""OLTV (Zhou, Zhan and Yang 2007): one labeled example and two views.

What two sufficient views have in common is the class, so rows that lie near the example in their
canonical projections share its label. The first round labels such rows; Co-Training follows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Ints, Picks, stack_rows, take_columns
from raysl.ensemble.canonical import canonical_projections
from raysl.ensemble.quotas import class_quotas
from raysl.learners.matrices import as_finite
from raysl.methods.committees.selection import best_entries
from raysl.methods.growing import Grown, nothing_picked
from raysl.methods.views.co_training import CoTraining

SAMPLE_ROWS = 2000  # for the canonical correlations


def likeness(a: Floats, b: Floats, strengths: Floats, y: Ints, n_classes: int) -> Floats:
    """The paper's rho, (pool rows, classes), averaged over each class's labeled rows.

    ``a`` and ``b`` are the views' projections (rows, components), with the labeled rows first.
    """
    rho = np.zeros((len(a) - len(y), n_classes))
    for row, label in enumerate(y):
        near = np.exp(-((a[len(y) :] - a[row]) ** 2)) + np.exp(-((b[len(y) :] - b[row]) ** 2))
        rho[:, label] += near @ strengths
    return rho / np.maximum(np.bincount(y, minlength=n_classes), 1)


@dataclass(frozen=True)
class OLTV(CoTraining):
    n_components: int
    n_seeds: int
    prior: float  # the labeled class's share of the pool, when no other class has a label

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        if context.round > 1:
            return super().step(state, context)
        rows = context.draw(SAMPLE_ROWS, "sample")
        if not len(rows):
            return nothing_picked(state, context)
        X = as_finite(stack_rows([context.X, rows.X]))
        first, second = (take_columns(X, self.committee.columns(context, view)) for view in (0, 1))
        a, b, correlations = canonical_projections(first, second, self.n_components)
        if not len(correlations):
            return nothing_picked(state, context)
        rho = likeness(a, b, correlations**2, context.y, context.n_classes)
        if (context.y == context.y[0]).all():  # the other class is whatever is least like it
            rho[:, 1 - context.y[0]] = np.quantile(rho[:, context.y[0]], 1 - self.prior)
        ranked = np.sort(rho, axis=1)
        labels, scores = rho.argmax(axis=1), ranked[:, -1] - ranked[:, -2]
        quotas = self.quotas(context, self.n_seeds)
        best = best_entries(np.zeros(len(rows), np.int64), labels, scores, quotas[None])
        seeds = Picks(rows, np.full(len(rows), -1), labels, scores).take(best)
        record = {"correlations": correlations.round(6).tolist()}
        return Step(Grown(self.committee.fit(context, seeds), seeds), seeds, record=record)

    def quotas(self, context: Context, total: int) -> Ints:
        y = context.y
        if (y == y[0]).all():
            y = np.where(np.arange(1000) < 1000 * self.prior, y[0], 1 - y[0])
        return class_quotas(y, context.n_classes, total)
