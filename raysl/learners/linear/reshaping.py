"""Views of a table's columns in which few labels go further: without skew, and with residuals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require_array, stored
from raysl.learners.linear.projection import Projection
from raysl.learners.matrices import as_numbers, dense, has_many_values

Singles = NDArray[np.float32]
SKEWED, BOUND = 0.5, 5.0
OFFSETS = (0.03, 0.1, 0.3, 1.0, 3.0)  # of a logarithm's origin, in mean distances from the edge
EXPLAINED = 0.5  # the share of a column that the others must explain for it to get a residual


def skew(values: Floats) -> Any:
    """Of each column."""
    centred = values - values.mean(axis=0)
    squares = centred * centred
    return (squares * centred).mean(axis=0) / (squares.mean(axis=0) ** 1.5 + 1e-300)


@stored("unskewed")
@dataclass(frozen=True, eq=False)
class Unskewed:
    """Takes the logarithm of skewed columns, then standardises and clips all but indicators."""

    columns: Ints  # the skewed ones, which become log(1 + rate * (x - edge)) on the tail's side
    edge: Singles
    rate: Singles  # negative for a tail to the left
    center: Singles  # (features,)
    scale: Singles

    def __call__(self, X: Matrix) -> Singles:
        X = np.array(dense(as_numbers(X, len(self.scale))), np.float32)
        X[:, self.columns] = _logs(X[:, self.columns], self.edge, self.rate)
        X -= self.center
        X /= self.scale
        return X.clip(-BOUND, BOUND, out=X)

    @staticmethod
    def of(X: NDArray[Any]) -> Unskewed:
        X = X.astype(np.float64)
        is_varied = has_many_values(X)
        skews = skew(X)
        columns = np.flatnonzero(is_varied & (np.abs(skews) > SKEWED))
        skewed, sides = X[:, columns], np.sign(skews[columns])
        edge = sides * np.quantile(sides * skewed, 0.001, axis=0)
        reach = (sides * (skewed - edge)).clip(0).mean(axis=0).clip(1e-20)
        left = [np.abs(skew(_logs(skewed, edge, sides / (c * reach)))) for c in OFFSETS]
        rate = sides / (np.take(OFFSETS, np.argmin(left, axis=0)) * reach)
        X[:, columns] = _logs(skewed, edge, rate)
        scale = np.where(is_varied, X.std(axis=0).clip(1e-20), 1.0)
        return Unskewed(columns, *(part.astype("f4") for part in (edge, rate, X.mean(0), scale)))

    def check(self) -> None:
        require_array(self.scale, "scale", np.float32, (None,))
        require_array(self.center, "center", np.float32, self.scale.shape)
        require_array(self.columns, "columns", np.int64, (None,), below=len(self.scale))
        require_array(self.edge, "edge", np.float32, self.columns.shape)
        require_array(self.rate, "rate", np.float32, self.columns.shape)


def _logs(X: NDArray[Any], edge: NDArray[Any], rate: NDArray[Any]) -> NDArray[Any]:
    # Past the edge it goes on as a straight line, so that such rows stay apart.
    along = (X - edge) * rate
    return np.log(1 + np.maximum(along, 0)) + np.minimum(along, 0)


def with_residuals(X: NDArray[Any]) -> Projection:
    """The columns, and then the standardised residual of each that the others mostly explain."""
    X, width = X.astype(np.float64), X.shape[1]
    mean, spread = X.mean(axis=0), X.std(axis=0)
    covariance = (X - mean).T @ (X - mean) / len(X)
    ridge = 1e-4 + 0.1 * width / len(X) ** 1.5
    precision = np.linalg.inv(covariance + ridge * np.eye(width))
    axes = precision / precision.diagonal()[:, None]
    left = np.sqrt(np.einsum("ij,jk,ik->i", axes, covariance, axes).clip(0))
    is_varied = has_many_values(X)
    kept = is_varied & (left**2 < (1 - EXPLAINED) * spread**2) & (left > 1e-3 * spread)
    axes = np.vstack([np.eye(width), axes[kept] / left[kept, None]])
    return Projection(axes, -axes @ mean)
