"""Gaussian process regression: a Matérn 3/2 kernel with a length for each column, plus a plane."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.learners.linear.predictors import affine
from raysl.learners.matrices import as_numbers, require_finite, row_blocks

TUNING_ROWS = 300  # the likelihood is maximised on this many, since each step is cubic


def _distances(A: Floats, B: Floats) -> Floats:
    from scipy.spatial.distance import cdist

    return np.sqrt(3) * cdist(A, B)


def _matern(distances: Floats) -> Floats:
    return (1 + distances) * np.exp(-distances)


@stored("gaussian-process")
@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The posterior mean."""

    stretch: Floats  # (features,): inverse length scales
    points: Floats  # (points, features): the training rows times ``stretch``
    coef: Floats  # (points + features,): kernel coefficients, then linear ones
    bias: float

    def predict(self, X: Matrix) -> Floats:
        X = as_numbers(X, len(self.stretch))
        require_finite(X)
        values = np.empty(len(X))
        for block in row_blocks(len(X), 16 * len(self.coef)):
            terms = np.hstack([_matern(_distances(X[block] * self.stretch, self.points)), X[block]])
            values[block] = affine(terms, self.coef[None], np.array([self.bias]))[:, 0]
        return values

    def check(self) -> None:
        require_array(self.stretch, "stretch", np.float64, (None,))
        require_array(self.points, "points", np.float64, (None, len(self.stretch)))
        require_array(self.coef, "coef", np.float64, (sum(self.points.shape),))
        require(isinstance(self.bias, float), "a numeric bias")


def negative_log_posterior(logs: Floats, X: Floats, y: Floats) -> tuple[float, Floats]:
    """The negative log posterior and its gradient.

    ``logs`` holds the logarithms of the signal, noise and plane variances, then of the stretches.
    """
    from scipy.linalg import lapack

    (signal, noise, plane), Z = np.exp(logs[:3]), X * np.exp(logs[3:])
    distances = _distances(Z, Z)
    decay = signal * np.exp(-distances)
    smooth, flat = (1 + distances) * decay, plane * (X @ X.T) / X.shape[1]
    root = np.linalg.cholesky(smooth + flat + noise * np.eye(len(y)))
    inverse = lapack.dpotri(root, lower=True)[0]
    inverse = inverse + np.tril(inverse, -1).T
    dual, unusual = inverse @ y, logs[3:] - logs[3:].mean()
    slope = (inverse - np.outer(dual, dual)) / 2  # with respect to the covariance matrix
    pulls = -6 * slope * decay
    lengths = pulls.sum(axis=1) @ Z**2 - (Z * (pulls @ Z)).sum(axis=0) + unusual
    variances = (slope * smooth).sum(), noise * np.trace(slope), (slope * flat).sum()
    value = (y @ dual + unusual @ unusual) / 2 + np.log(np.diag(root)).sum()
    return value, np.r_[variances, lengths]


@dataclass(frozen=True)
class GaussianProcessLearner:
    """For dense rows, and few enough of them for a cubic solve. It ignores weights."""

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
        from scipy.optimize import minimize

        X, width = np.asarray(X, np.float64), X.shape[1]
        centre, unit = X.mean(axis=0), np.sqrt(X.var(axis=0).max()) or 1.0
        mean, scale = y.mean(), y.std() or 1.0
        Z, target = (X - centre) / unit, (y - mean) / scale
        some = np.random.default_rng(seed).permutation(len(y))[:TUNING_ROWS]
        logs = minimize(
            negative_log_posterior,
            np.r_[0, -2, -2, np.full(width, -(np.log(width) + 1) / 2)],
            args=(Z[some], target[some]),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-6, 5), (-10, 2), (-10, 4)] + [(-7, 3)] * width,
            options={"maxiter": 25, "ftol": 1e-4},
        ).x
        (signal, noise, plane), stretch = np.exp(logs[:3]), np.exp(logs[3:]) / unit
        points = X * stretch
        covariance = signal * _matern(_distances(points, points)) + plane * (Z @ Z.T) / width
        dual = scale * np.linalg.solve(covariance + noise * np.eye(len(y)), target)
        slopes = plane * (dual @ Z) / (width * unit)
        coef = np.r_[signal * dual, slopes]
        return GaussianProcess(stretch, points, coef, float(mean - slopes @ centre))
