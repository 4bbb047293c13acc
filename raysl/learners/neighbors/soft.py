"""Extends probabilities that are known at some points, such as a graph's nodes, to new rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.ensemble.shares import normalised
from raysl.jit.compile import frozen, kernel
from raysl.learners.matrices import as_numbers, require_count
from raysl.learners.neighbors.clusters import cluster
from raysl.learners.neighbors.exact import nearest
from raysl.learners.neighbors.index import PointIndex


def affinities(squares: NDArray[Any]) -> NDArray[Any]:
    """Gaussian weights for squared distances, (rows, k), scaled by each row's furthest one."""
    return np.exp(squares * (-4 / (squares[:, -1:] + 1e-30)))


@kernel(_nrt=False)
def _mix(values: Any, found: Any, weights: Any, means: Any) -> None:
    for row in range(len(found)):
        total = 0.0
        for j in range(found.shape[1]):
            total += weights[row, j]
        for j in range(found.shape[1]):
            share, point = weights[row, j] / total, np.uintp(found[row, j])
            for column in range(values.shape[1]):
                means[row, column] += share * values[point, column]


def weighted_means(values: NDArray[Any], found: Ints, squares: NDArray[Any]) -> Floats:
    """The mean of ``values`` at each row's neighbours, weighted by their `affinities`.

    ``found`` and ``squares`` are the neighbours' indices and squared distances, (rows, k).
    """
    means = np.zeros((len(found), values.shape[1]))
    _mix(frozen(values), found, affinities(squares.astype(np.float32, copy=False)), means)
    return means


@stored("soft-neighbors")
@dataclass(frozen=True, eq=False)
class SoftNeighbors:
    """The weighted mean of the probabilities at the nearest points."""

    points: NDArray[np.float32]  # (points, features)
    probabilities: NDArray[np.float32]  # (points, classes)
    k: int
    index: PointIndex | None = None  # an index of ``points``, for approximate search

    def indexed(self) -> SoftNeighbors:
        centres = cluster(self.points, int(2 * np.sqrt(len(self.points))))
        index, order = PointIndex.of(self.points, centres)
        return SoftNeighbors(index.points, self.probabilities[order], self.k, index)

    def predict(self, X: Matrix) -> Floats:
        X = as_numbers(X).astype(np.float32, copy=False)
        if self.index:
            found, squares = self.index.search(X, self.k, self.index.enough_probes)
        else:
            found, distances = nearest(self.points, X, self.k)
            squares = np.square(distances)
        return normalised(weighted_means(self.probabilities, found, squares))

    def check(self) -> None:
        require_array(self.points, "points", np.float32, (None, None))
        require_array(self.probabilities, "probabilities", np.float32, (len(self.points), None))
        require(len(self.points), "at least one point")
        require_count(self.k, "k", 1)
        if self.index is not None:
            require(isinstance(self.index, PointIndex), "an index")
            require(len(self.index) == len(self.points), "an index of the same points")
