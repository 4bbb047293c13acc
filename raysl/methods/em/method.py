"""EM with labeled and unlabeled rows (thesis 5.4; Nigam, McCallum, Thrun and Mitchell, 2000).

A round is one pass over the pool, which returns only sums. Several sets of labels, such as the
folds of a cross-validation, can share it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raysl.core import sums
from raysl.core.method import Context, Derived, Step
from raysl.core.rows import Floats, Ints, Matrix, Rows
from raysl.ensemble.shares import balancing_factors, label_shares
from raysl.learners.matrices import dense
from raysl.methods.committees.samples import SHOWN_ROWS, labeled_by
from raysl.methods.em.densities import Counts, Gaussians, Mixture, posterior

VALUE_BITS, SHARE_BITS, LOG_BITS = 14, 16, 12
Labeled = tuple[Matrix, Ints]  # the sufficient statistics of labeled rows, and their classes


@dataclass(frozen=True, eq=False)
class EM:
    max_iter: int
    density: Counts | Gaussians
    n_components: int = 1
    pool_weight: float | None = None  # of a row; None makes the pool weigh as much as the labels
    pool_size: int = 2**62
    tol: float = 1e-4
    sharpness: float = 1.0  # a factor on the log-densities
    balance: bool = False  # constrain the pool's class proportions to the labeled ones

    def start(self, context: Context) -> Mixture:
        return self.first((self.density(context.X), context.y), context.n_classes)

    def step(self, state: Mixture, context: Context) -> Step[Mixture]:
        shown = context.at(0).draw(SHOWN_ROWS, "shown")
        if not len(shown):
            return Step(state, stop="pool_exhausted", idle=True)
        pool, labeled = context.limited(self.pool_size), (self.density(context.X), context.y)
        sample = self.density(shown.X) if self.balance else None
        model = self.improved(state, labeled, expectations(pool, [state], None)[0], sample)
        now, before = model.objective, state.objective
        done = (
            before is not None and now is not None and abs(now - before) <= self.tol * abs(before)
        )
        record = {"objective": now, "pool_rows_used": pool.pool_rows}
        picks = labeled_by(model, shown, context)
        return Step(model, picks, True, record, "converged" if done else None)

    def model(self, state: Mixture) -> Mixture:
        return state

    def first(self, labeled: Labeled, n_classes: int) -> Mixture:
        """Fit to the labels only. Components start as slices of a class's principal axis."""
        (statistics, y), count = labeled, self.n_components
        parts = np.zeros(len(y), np.int64)
        for label in np.unique(y) if count > 1 else ():
            class_statistics = dense(statistics[y == label])
            along = np.linalg.svd(
                class_statistics - class_statistics.mean(axis=0), full_matrices=False
            )[0][:, 0]
            parts[y == label] = np.argsort(np.argsort(along)) * count // len(along)
        shares = np.zeros((len(y), n_classes * count))
        shares[np.arange(len(y)), y * count + parts] = 1
        return self._maximized(shares.sum(axis=0), (statistics.T @ shares).T)

    def improved(self, model: Mixture, labeled: Labeled, totals: Any, sample: Matrix) -> Mixture:
        """The M step, from the model's `expectations` and the statistics of a pool sample."""
        (labeled_statistics, y), (sizes, moments, logs) = labeled, totals
        sizes, moments = sizes / 2.0**SHARE_BITS, moments.T / 2.0 ** (SHARE_BITS + VALUE_BITS)
        weight = min(1.0, len(y) / sizes.sum()) if self.pool_weight is None else self.pool_weight
        classes = np.arange(len(sizes)) // self.n_components
        shares, fits = posterior(
            np.where(classes == y[:, None], model.scores(labeled_statistics), -np.inf)
        )
        objective = fits.sum() + weight * logs / 2.0**LOG_BITS + model.log_prior
        new = self._maximized(
            shares.sum(axis=0) + weight * sizes,
            (labeled_statistics.T @ shares).T + weight * moments,
        )
        if self.balance:
            new = _balanced(new, sample, label_shares(y, classes[-1] + 1))
        return replace(new, objective=float(objective))

    def _maximized(self, sizes: Floats, moments: Floats) -> Mixture:
        coef, constants, prior = self.density.fit(sizes, np.asarray(moments))
        bias = self.sharpness * constants + np.log((sizes / sizes.sum()).clip(1e-300))
        coef = np.ascontiguousarray(self.sharpness * coef)
        return Mixture(self.density, coef, bias, self.n_components, None, prior)


def expectations(context: Context, models: Sequence[Mixture], derived: Derived | None) -> Any:
    """The E step of models with the same sufficient statistics, in one pass over the pool."""
    return context.sum(partial(_expect, tuple(models)), derived=derived)


def _expect(models: tuple[Mixture, ...], rows: Rows) -> tuple[Any, ...]:
    return expected(models, *sufficient(models[0].density, rows.X))


def sufficient(density: Counts | Gaussians, X: Matrix) -> tuple[Any, Any]:
    """The rows' statistics, and the same as whole numbers."""
    statistics: Any = density(X)
    return statistics, sums.fixed(statistics, VALUE_BITS)


def expected(models: Sequence[Mixture], statistics: Any, whole: Any) -> tuple[Any, ...]:
    found = []
    for model in models:
        shares, logs = posterior(model.scores(statistics))
        shares, logs = sums.fixed(shares, SHARE_BITS), sums.fixed(logs, LOG_BITS).astype(np.int64)
        found.append(
            (shares.sum(axis=0).astype(np.int64), sums.products(whole, shares), logs.sum())
        )
    return tuple(found)


def _balanced(model: Mixture, statistics: Matrix, shares: Floats) -> Mixture:
    """Adjust the priors so that the sample's class proportions equal ``shares`` (classes,)."""
    scores, count = model.scores(statistics), model.n_components
    probabilities = posterior(scores)[0].reshape(len(scores), -1, count).sum(axis=2) + 1e-12
    factors = balancing_factors(probabilities, shares, 30)
    return replace(model, bias=model.bias + np.repeat(np.log(factors), count))
