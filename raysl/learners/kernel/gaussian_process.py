"""Gaussian processes for values and, on class indicators, for classes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.learners.kernel.curves import KNOTS, Curves
from raysl.learners.kernel.likelihood import Likelihood, column_kernel, distances_within
from raysl.learners.kernel.ridge import SLOPE
from raysl.learners.linear.predictors import affine
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import as_numbers, has_many_values, require_finite, row_blocks

TUNING_ROWS = 300  # the likelihood is maximised on this many, since each step is cubic
VALUES = Link()
CURVE_MARGIN = 0.1  # of a column's range, by which its curve reaches past the training rows


def _matern(distances: Floats) -> Floats:
    return (1 + distances) * np.exp(-distances)


def require_terms(model: Any, dtype: Any) -> int:
    """Check the optional ``mixing`` and ``curves``, and return the width of the points."""
    width = len(model.stretch)
    if model.curves is not None:
        is_sound = isinstance(model.curves, Curves) and model.curves.fits(width, model.link.width)
        require(is_sound, "curves of the model's columns")
    if model.mixing is None:
        return width
    require_array(model.mixing, "mixing", dtype, (None, width))
    return width + len(model.mixing)


@stored("gaussian-process")
@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """The posterior mean. With one score, ``coef`` and ``bias`` may lack their first axis."""

    stretch: Floats  # (features,): inverse length scales
    points: Floats  # (points, features + rank): the training rows, stretched and then mixed
    coef: Floats  # (scores, points + features): kernel coefficients, then linear ones
    bias: Floats | float
    link: Link = VALUES
    mixing: Floats | None = None  # (rank, features)
    curves: Curves | None = None

    def predict(self, X: Matrix) -> Floats:
        from scipy.spatial.distance import cdist

        X = as_numbers(X, len(self.stretch))
        require_finite(X)
        coef, bias = np.atleast_2d(self.coef), np.atleast_1d(self.bias)
        scores = np.empty((len(X), len(bias)))
        for block in row_blocks(len(X), 16 * coef.shape[1]):
            points = X[block] * self.stretch
            if self.mixing is not None:
                mixed = affine(X[block], self.mixing, np.zeros(len(self.mixing)))
                points = np.hstack([points, mixed])
            terms = np.hstack([_matern(np.sqrt(3) * cdist(points, self.points)), X[block]])
            scores[block] = affine(terms, coef, bias)
        if self.curves:
            self.curves.add_to(scores, X)
        return self.link(scores)

    def check(self) -> None:
        count = require_link(self.link)
        require_array(self.stretch, "stretch", np.float64, (None,))
        require_array(self.points, "points", np.float64, (None, require_terms(self, np.float64)))
        terms = len(self.points) + len(self.stretch)
        require_array(np.atleast_2d(self.coef), "coef", np.float64, (count, terms))
        require_array(np.atleast_1d(self.bias), "bias", np.float64, (count,))


@dataclass(frozen=True)
class GaussianProcessLearner:
    """For dense rows, and few enough of them for a cubic solve. It ignores weights."""

    is_additive: bool = False  # whether each column also has a curve of its own
    rank: int = 0  # learned mixes of the columns, in which distances count too
    steps: int = 25

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> GaussianProcess:
        X, width, rng = np.asarray(X, np.float64), X.shape[1], np.random.default_rng(seed)
        centre, unit = X.mean(axis=0), np.sqrt(X.var(axis=0).max()) or 1.0
        targets = np.eye(n_classes)[y] if n_classes else y[:, None]
        Z, mean = (X - centre) / unit, targets.mean(axis=0)
        additive = np.flatnonzero(has_many_values(X) & self.is_additive)  # else it is a plane
        some = rng.permutation(len(y))[:TUNING_ROWS]
        tuned = (targets - mean)[some]
        if n_classes:  # the indicators sum to 1, so they have one direction fewer than classes
            count = max(1, len(np.unique(y[some])) - 1)
            tuned = tuned @ np.linalg.svd(tuned, full_matrices=False)[2][:count].T
        tuned /= np.sqrt(np.mean(tuned**2)) or 1.0
        found = Likelihood(Z[some], tuned, additive, min(self.rank, width)).best(rng, self.steps)

        covariance = found.signal * _matern(distances_within(found.points(Z)))
        covariance += found.plane * (Z @ Z.T) / width + found.noise * np.eye(len(y))
        for column, variance in zip(Z.T[additive], found.curves, strict=True):
            covariance += variance * column_kernel(column, column)
        slope = SLOPE if n_classes else 1.0
        dual = slope * np.linalg.solve(covariance, targets - mean)
        planes = found.plane * (dual.T @ Z) / (width * unit)
        return GaussianProcess(
            found.stretch / unit,
            found.points(X / unit),
            np.hstack([found.signal * dual.T, planes]),
            slope * mean - planes @ centre,
            Link("softmax", np.arange(n_classes), n_classes) if n_classes else Link(),
            np.ascontiguousarray(found.mixing.T / unit) if self.rank else None,
            _tabulated(X, unit, additive, found.curves, dual) if len(additive) else None,
        )


def _tabulated(X: Floats, unit: float, columns: Ints, variances: Floats, dual: Floats) -> Curves:
    spans = np.ptp(X[:, columns], axis=0)
    low = X[:, columns].min(axis=0) - CURVE_MARGIN * spans
    step = (1 + 2 * CURVE_MARGIN) * spans / (KNOTS - 1)
    knots = low[:, None] + step[:, None] * np.arange(KNOTS)
    values = [
        variance * column_kernel(places / unit, column / unit) @ dual
        for variance, places, column in zip(variances, knots, X.T[columns], strict=True)
    ]
    return Curves(columns, low, step, np.array(values, np.float32))
