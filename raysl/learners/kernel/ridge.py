"""Kernel ridge regression. On class indicators it is as accurate as an SVM, in one solve."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix, is_sparse
from raysl.ensemble.metrics import indicators
from raysl.learners.combine.tags import log_odds
from raysl.learners.kernel.expansion import Expansion, Kernel
from raysl.learners.linear.discriminants import Metric, learn_metric
from raysl.learners.linear.projection import Transformed
from raysl.learners.links import Link

SLOPE = 6.0  # from fitted indicators to log-odds
RARITY = 0.35  # makes up for how little a rare tag's few rows raise its indicator


@dataclass(frozen=True)
class KernelRidgeLearner:
    """A Gaussian kernel that falls by ``exp(-sharpness)`` at the rows' mean squared distance."""

    sharpness: float = 1.0
    ridge: float = 0.05
    metric: Metric | None = None
    landmarks: int = 1_000  # more rows than this are fitted through a sample of them (Nyström)
    is_laplacian: bool = False  # the same for the sum of absolute differences, on dense rows

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Predictor:
        weights = np.ones(len(y)) if weights is None else weights
        if self.metric is None:
            return self._solve(X.astype(np.float64), y, n_classes, seed, weights)
        metric = learn_metric(self.metric, X, y, weights)
        return Transformed(metric, self._solve(metric(X), y, n_classes, seed, weights))

    def _solve(
        self, X: Any, y: NDArray[Any], n_classes: int, seed: int, weights: Floats
    ) -> Expansion:
        squares = X.multiply(X).mean(axis=0).sum() if is_sparse(X) else 0.0
        variance = squares - np.square(X.mean(axis=0)).sum() if is_sparse(X) else X.var(0).sum()
        kernel = Kernel("rbf", self.sharpness / float(2 * variance if variance > 1e-200 else 1))
        if self.is_laplacian:
            apart = np.sqrt(2) * np.abs(X - X.mean(axis=0)).mean(axis=0).sum()
            kernel = Kernel("laplacian", self.sharpness / float(apart if apart > 1e-100 else 1))
        targets = 1.0 * indicators(y, n_classes) if n_classes else y[:, None].copy()
        priors = np.average(targets, axis=0, weights=weights)
        targets -= priors
        if len(y) <= self.landmarks:
            points = X
            coef = np.linalg.solve(kernel(X, X) + np.diag(self.ridge / weights), targets)
        else:
            chosen = np.random.default_rng(seed).choice(len(y), self.landmarks, replace=False)
            points, roots = X[chosen], np.sqrt(weights)[:, None]
            values = kernel(X, points)
            penalty = self.ridge * (values[chosen] + 1e-6 * np.eye(len(chosen)))
            values *= roots
            coef = np.linalg.solve(values.T @ values + penalty, values.T @ (roots * targets))
        if not n_classes:
            return Expansion.of(kernel, points, coef.T, priors, Link())
        link = Link("softmax" if y.ndim == 1 else "each", np.arange(n_classes), n_classes)
        if y.ndim == 2:
            priors = priors - 0.5 - RARITY / SLOPE * log_odds(priors.clip(0.5 / len(y)))
        return Expansion.of(kernel, points, SLOPE * coef.T, SLOPE * priors, link)
