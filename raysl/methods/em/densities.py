"""Multinomial and Gaussian class densities. Both are linear in their sufficient statistics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.learners.linear.predictors import affine
from raysl.learners.matrices import as_finite, dense, require_count

# The statistics lie below 2**10 in their units, so that `raysl.core.sums` can add them exactly.
LARGEST = 2.0**10


@stored("counts")
@dataclass(frozen=True, eq=False)
class Counts:
    """A multinomial over the columns, such as words. ``alpha`` is added to every count."""

    alpha: float
    unit: float  # a power of two near the largest count
    columns: Ints | None = None

    @staticmethod
    def of(X: Matrix, alpha: float, columns: Ints | None = None) -> Counts:
        largest = Counts(alpha, 1.0, columns)._counts(X).max()
        return Counts(alpha, float(2.0 ** np.ceil(np.log2(largest or 1)) / 4), columns)

    def _counts(self, X: Matrix) -> Any:
        X = as_finite(X if self.columns is None else X[:, self.columns])
        if (X.data if is_sparse(X) else X).min(initial=0) < 0:
            raise InputError(
                "Negative values in data are no counts. Use distribution='gaussian' for them."
            )
        return X

    def __call__(self, X: Matrix) -> Any:
        X = self._counts(X).astype(np.float64) / self.unit
        return X.minimum(LARGEST) if is_sparse(X) else X.clip(max=LARGEST)

    def fit(self, sizes: Floats, sums: Floats) -> tuple[Floats, Floats, float]:
        """The log-densities' coefficients and constants, and the log of the smoothing prior."""
        counts = sums * self.unit + self.alpha
        logs = np.log(counts / counts.sum(axis=1, keepdims=True))
        return logs * self.unit, np.zeros(len(sizes)), float(self.alpha * logs.sum())

    def check(self) -> None:
        require(isinstance(self.unit, float) and self.unit > 0, "a positive unit")
        if self.columns is not None:
            require_array(self.columns, "columns", np.int64, (None,), below=2**31)


@stored("gaussians")
@dataclass(frozen=True, eq=False)
class Gaussians:
    """Independent columns. ``alpha`` rows of the overall variance are added to each component."""

    alpha: float
    center: Floats
    unit: Floats

    @staticmethod
    def of(X: Matrix, alpha: float) -> Gaussians:
        X = dense(as_finite(X)).astype(np.float64)
        spread = np.maximum(X.std(axis=0), np.abs(X - X.mean(axis=0)).max(axis=0) / 16)
        return Gaussians(alpha, X.mean(axis=0), np.where(spread > 1e-12, spread, 1.0))

    def __call__(self, X: Matrix) -> Floats:
        scores = ((dense(as_finite(X)) - self.center) / self.unit).clip(
            -(LARGEST**0.5), LARGEST**0.5
        )
        return np.hstack([scores, scores**2])

    def fit(self, sizes: Floats, sums: Floats) -> tuple[Floats, Floats, float]:
        sizes, (first, second) = sizes[:, None].clip(1e-12), np.hsplit(sums, 2)
        means = first / sizes
        variances = ((second - first * means + self.alpha) / (sizes + self.alpha)).clip(1e-6)
        constants = -(means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2
        prior = -self.alpha / 2 * (np.log(variances) + 1 / variances).sum()
        return np.hstack([means / variances, -0.5 / variances]), constants, float(prior)

    def check(self) -> None:
        require_array(self.center, "center", np.float64, (None,))
        require_array(self.unit, "unit", np.float64, self.center.shape)


def posterior(scores: Floats) -> tuple[Floats, Floats]:
    """Probabilities (rows, components) from joint log-densities, and log-likelihoods (rows,)."""
    top = scores.max(axis=1, keepdims=True)
    mass = np.exp(scores - top)
    total = mass.sum(axis=1, keepdims=True)
    return mass / total, (top + np.log(total))[:, 0]


@stored("mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    """Each class has ``n_components`` consecutive components."""

    density: Counts | Gaussians
    coef: Floats
    bias: Floats
    n_components: int
    objective: float | None = None  # of the mixture that this one was improved from
    log_prior: float = 0.0

    def scores(self, statistics: Matrix) -> Floats:
        return np.ascontiguousarray(affine(statistics, self.coef, self.bias))

    def predict(self, X: Matrix) -> Floats:
        shares = posterior(self.scores(self.density(X)))[0]
        return shares.reshape(-1, len(self.bias) // self.n_components, self.n_components).sum(
            axis=2
        )

    def check(self) -> None:
        require(isinstance(self.density, Counts | Gaussians), "a density")
        require_array(self.coef, "coef", np.float64, (None, None))
        require_array(self.bias, "bias", np.float64, (len(self.coef),))
        require_count(self.n_components, "the components of a class", 1)
