"""Extends probabilities that are known at some points, such as a graph's nodes, to new rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.learners.matrices import as_numbers, require_count
from raysl.learners.neighbors.exact import nearest


def affinities(distances: Floats) -> Floats:
    """A Gaussian whose width follows each row's own furthest neighbour."""
    return np.exp(-4 * np.square(distances / (distances[:, -1:] + 1e-30)))


@stored("soft-neighbors")
@dataclass(frozen=True, eq=False)
class SoftNeighbors:
    """The weighted mean of the probabilities at the nearest points."""

    points: NDArray[np.float32]
    probabilities: NDArray[np.float32]
    k: int

    def predict(self, X: Matrix) -> Floats:
        indices, distances = nearest(self.points, as_numbers(X).astype(np.float32), self.k)
        mass = np.zeros((len(indices), self.probabilities.shape[1]))
        for index, weight in zip(indices.T, affinities(distances).T, strict=True):
            mass += weight[:, None] * self.probabilities[index]
        return mass / mass.sum(axis=1, keepdims=True)

    def check(self) -> None:
        require_array(self.points, "points", np.float32, (None, None))
        require_array(self.probabilities, "probabilities", np.float32, (len(self.points), None))
        require(len(self.points), "at least one point")
        require_count(self.k, "k", 1)
