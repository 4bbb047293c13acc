"""The covariance of a Gaussian process, and its fit by marginal likelihood."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints

MIXING_PENALTY = 50.0
# The mixing is optimised in these units, in which the penalty has a curvature of 1.
MIXING_UNIT = (2 * MIXING_PENALTY) ** -0.5


class Covariance(NamedTuple):
    """Matérn 3/2 on stretched and mixed columns, plus a plane, a curve a column, and noise."""

    signal: float
    noise: float
    plane: float
    stretch: Floats  # (features,): inverse length scales
    curves: Floats  # (additive columns,): their variances
    mixing: Floats  # (features, rank): further coordinates, each a mix of the columns

    def points(self, X: Floats) -> Floats:
        return np.hstack([X * self.stretch, X @ self.mixing])


def column_kernel(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """``exp(-|a - b| / 2)``, (len(a), len(b))."""
    return np.exp(np.abs(a[:, None] - b) / -2)


def distances_within(points: Floats) -> Floats:
    """Times the square root of 3, as Matérn's kernel takes them."""
    squares = points @ points.T
    lengths = squares.diagonal().copy()
    squares *= -6
    squares += 3 * lengths
    squares += 3 * lengths[:, None]
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Of targets that share one covariance. X and the targets are centred and of unit scale."""

    X: Floats
    targets: Floats  # (rows, outputs)
    additive: Ints  # the columns that get a curve
    rank: int = 0

    @cached_property
    def _flat(self) -> Floats:
        return self.X @ self.X.T / self.X.shape[1]

    @cached_property
    def _by_column(self) -> Floats:
        kernels = [column_kernel(column, column) for column in self.X.T[self.additive]]
        return np.reshape(kernels, (len(kernels), len(self.X) ** 2))

    def covariance(self, vector: Floats) -> Covariance:
        """``vector`` holds the logarithms of the variances and stretches, and then the mixing."""
        width = self.X.shape[1]
        ends = np.cumsum([3, width, len(self.additive)])
        first, stretch, curves, mixing = np.split(vector, ends)
        signal, noise, plane = np.exp(first)
        mixing = MIXING_UNIT * mixing.reshape(width, self.rank)
        return Covariance(signal, noise, plane, np.exp(stretch), np.exp(curves), mixing)

    def loss(self, vector: Floats) -> tuple[float, Floats]:
        """The negative log posterior and its gradient."""
        from scipy.linalg import lapack

        X, (count, outputs), at = self.X, self.targets.shape, self.covariance(vector)
        points = at.points(X)
        distances = distances_within(points)
        decay = at.signal * np.exp(-distances)
        smooth = (1 + distances) * decay
        total = smooth + at.plane * self._flat
        if len(self.additive):
            total += (at.curves @ self._by_column).reshape(count, count)
        total.flat[:: count + 1] += at.noise
        root, failed = lapack.dpotrf(total.T, lower=True, overwrite_a=True)
        if failed:  # rounding has outweighed the noise, so the search must step back
            return 1e10, np.zeros(len(vector))
        value = outputs * np.log(root.diagonal()).sum()
        inverse = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        inverse = inverse + inverse.T
        inverse.flat[:: count + 1] /= 2
        dual = inverse @ self.targets
        value += np.vdot(self.targets, dual) / 2
        slope = (outputs / 2) * inverse - dual @ (dual.T / 2)  # with respect to the covariance
        pulls = slope * decay
        moves = -6 * (pulls.sum(axis=1)[:, None] * points - pulls @ points)  # and to the points
        width = X.shape[1]
        gradient = np.r_[
            np.vdot(slope, smooth),
            at.noise * np.trace(slope),
            at.plane * np.vdot(slope, self._flat),
            (moves * points)[:, :width].sum(axis=0),
            at.curves * (self._by_column @ slope.ravel()),
            MIXING_UNIT * (X.T @ moves[:, width:]).ravel(),
        ]
        # The priors: stretches and curves are like their kind, and the mixing is small.
        logs = np.log(at.stretch), np.log(at.curves)
        unusual = [each - each.sum() / max(len(each), 1) for each in logs]
        prior = np.r_[0, 0, 0, *unusual, at.mixing.ravel() / MIXING_UNIT]
        return float(value + prior @ prior / 2), gradient + prior

    def best(self, rng: np.random.Generator, steps: int) -> Covariance:
        from scipy.optimize import minimize

        width, n_curves = self.X.shape[1], len(self.additive)
        stretch = np.full(width, -(np.log(width) + 1) / 2)
        curves = np.full(n_curves, -np.log(2 * n_curves or 1))
        mixing = rng.normal(size=width * self.rank) * 0.1 / np.sqrt(width) / MIXING_UNIT
        bounds = [(-6, 5), (-10 + 2 * bool(n_curves), 2), (-10, 4)] + [(-7, 3)] * width
        found = minimize(
            self.loss,
            np.r_[0, -2, -2, stretch, curves, mixing],
            jac=True,
            method="L-BFGS-B",
            bounds=bounds + [(-9, 3)] * n_curves + [(-30, 30)] * len(mixing),
            options={"maxiter": steps, "ftol": 1e-4},
        )
        return self.covariance(found.x)
