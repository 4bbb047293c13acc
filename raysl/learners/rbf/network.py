"""RBF networks trained in two phases: k-means for the centres, a pseudo-inverse for the weights.

Abdel Hady 2010, section 11.2.3 for regression, and Algorithms 12 and 13 for classes.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.jit.simd import tight
from raysl.learners.matrices import dense_copy
from raysl.learners.rbf.hidden_layer import (
    forward,
    neighbour_gammas,
    output_weights,
    powered_between,
)
from raysl.learners.rbf.kmeans import kmeans, random_centers
from raysl.learners.rbf.validation import validation_errors


@stored("rbf-network")
@dataclass(frozen=True, eq=False)
class RBFNetwork:
    """``offset + sum of weights[j] * exp(-gammas[j] * distance(x, centers[j]) ** 2)``."""

    centers: Floats  # (centres, features)
    gammas: Floats  # (centres,)
    weights: Floats  # (centres, outputs)
    p: float
    offset: float = 0.0

    def outputs(self, X: Matrix) -> Floats:
        X = dense_copy(X, self.centers.shape[1])
        return forward(X, self.centers, self.gammas, self.p, self.weights) + self.offset

    def predict(self, X: Matrix) -> Floats:
        return self.outputs(X)[:, 0]

    def check(self) -> None:
        require_array(self.centers, "centers", np.float64, (None, None))
        require_array(self.gammas, "gammas", np.float64, (len(self.centers),))
        require_array(self.weights, "weights", np.float64, (len(self.centers), None))
        require(self.weights.size and (self.gammas >= 0).all(), "a network to have centres")
        require(isinstance(self.p, float) and self.p >= 1, "a Minkowski order of at least 1")
        require(isinstance(self.offset, float), "the offset to be a number")


@stored("rbf-classifier")
@dataclass(frozen=True, eq=False)
class RBFClassifier:
    """A network with one output per class."""

    network: RBFNetwork
    labels: Ints  # (centres,): each centre's class
    n_rows: int  # training rows so far; an online update treats later rows as new

    def support(self, X: Matrix) -> Floats:
        """Class supports, (rows, classes), that sum to at most 1. The rest is uncertainty."""
        outputs = np.maximum(self.network.outputs(X), 0)
        return outputs / np.maximum(outputs.sum(axis=1, keepdims=True), 1)

    def predict(self, X: Matrix) -> Floats:
        support = self.support(X)
        support[np.ix_(support.sum(axis=1) == 0, np.unique(self.labels))] = 1
        return support / support.sum(axis=1, keepdims=True)

    def check(self) -> None:
        require(isinstance(self.network, RBFNetwork), "an RBF classifier to hold a network")
        n_centers, n_classes = self.network.weights.shape
        require_array(self.labels, "labels", np.integer, (n_centers,), below=n_classes)
        require(isinstance(self.n_rows, int) and self.n_rows > 0, "a count of rows")


@dataclass(frozen=True)
class RBFLearner:
    """With classes, ``n_centers`` is the number for each class.

    Given a ``previous`` network, k-means starts from its centres.
    """

    n_centers: int = 20
    width: float = 2.0
    p: float = 2
    storable = True

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> RBFNetwork | RBFClassifier:
        old = getattr(previous, "network", previous)
        X = dense_copy(X, old and old.centers.shape[1])
        if weights is None or not weights.any():
            weights = np.ones(len(y))
        else:
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0].astype(np.float64)
        if n_classes:
            return self._classifier(X, y, weights, n_classes, seed, previous)
        X, y, weights = _without_repeats(X, y, weights)
        if previous is None:
            start = random_centers(X, self.n_centers, np.random.default_rng(seed))
            # Gaussians fade to 0, so the network learns the difference from the mean.
            offset = float(np.average(y, weights=weights))
        else:
            start, offset = previous.centers, previous.offset
        centers = kmeans(X, weights, start, self.p)
        gammas = neighbour_gammas(centers, self.p, self.width)
        solution = output_weights(X, (y - offset)[:, None], weights, centers, gammas, self.p)
        return RBFNetwork(centers, gammas, solution, float(self.p), offset)

    def errors_with_each(
        self,
        network: RBFNetwork,
        train: tuple[Matrix, Floats],
        validation: tuple[Matrix, Floats],
        candidates: tuple[Matrix, Floats],
    ) -> Floats:
        """The validation RMSE of ``fit(..., previous=network)`` on ``train`` and each candidate.

        NaN where only that refit itself can tell.
        """
        known, held, new = (
            (
                dense_copy(X, network.centers.shape[1]),
                np.subtract(y, network.offset, dtype=np.float64),
            )
            for X, y in (train, validation, candidates)
        )
        merged = _without_repeats(*known, np.ones(len(known[1])))
        return validation_errors(network.centers, self.p, self.width, merged, held, new)

    def _classifier(
        self,
        X: Floats,
        y: Ints,
        weights: Floats,
        n_classes: int,
        seed: int,
        previous: RBFClassifier | None,
    ) -> RBFClassifier:
        rng = np.random.default_rng(seed)
        seeds = {} if previous is None else self._grown(X, y, weights, previous)
        groups = {}
        for label in np.unique(y):
            in_class = y == label
            start = (
                seeds[label] if label in seeds else random_centers(X[in_class], self.n_centers, rng)
            )
            groups[label] = kmeans(X[in_class], weights[in_class], start, self.p)
        centers, labels, gammas = self._hidden_layer(groups)
        solution = output_weights(X, np.eye(n_classes)[y], weights, centers, gammas, self.p)
        return RBFClassifier(RBFNetwork(centers, gammas, solution, float(self.p)), labels, len(y))

    def _grown(
        self, X: Floats, y: Ints, weights: Floats, previous: RBFClassifier
    ) -> dict[int, Floats]:
        """Algorithm 13: a new row beyond its nearest centre's width becomes a centre itself."""
        centers, gammas = previous.network.centers, previous.network.gammas
        groups = {k: centers[previous.labels == k] for k in np.unique(previous.labels)}
        for row in range(previous.n_rows, len(y)):
            label = y[row]
            powered = powered_between(centers, X[row : row + 1], self.p)[0]
            nearest = powered.argmin()
            if label in groups and powered[nearest] ** (2 / self.p) * gammas[nearest] > 0.5:
                class_rows = np.flatnonzero(y[: row + 1] == label)
                start = np.vstack([groups[label], X[row]])
                groups[label] = kmeans(X[class_rows], weights[class_rows], start, self.p)
                centers, _, gammas = self._hidden_layer(groups)
        return groups

    def _hidden_layer(self, groups: dict[int, Floats]) -> tuple[Floats, Ints, Floats]:
        """Centres, their classes, and widths by the nearest centre of another class."""
        centers = np.concatenate(list(groups.values()))
        labels = np.repeat(list(groups), [len(group) for group in groups.values()])
        powered = powered_between(centers, centers, self.p)
        powered[(labels[:, None] == labels) | (powered < 1e-300)] = np.inf
        return centers, labels, 0.5 / (self.width**2 * powered.min(axis=1) ** (2 / self.p))


def _without_repeats(X: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each run of equal rows as one weighted row: over a third of a sorted bootstrap sample.

    ``X`` and ``weights`` are overwritten.
    """
    y = np.array(y, np.float64)
    count = _merge_runs(X, y, weights)
    return X[:count], y[:count], weights[:count]


@tight
def _merge_runs(X: Floats, y: Floats, weights: Floats) -> int:
    last = 0
    for row in range(1, len(y)):
        same = y[row] == y[last]
        for feature in range(X.shape[1]):
            same &= X[row, feature] == X[last, feature]
        if same:
            weights[last] += weights[row]
        else:
            last += 1
            y[last], weights[last] = y[row], weights[row]
            for feature in range(X.shape[1]):
                X[last, feature] = X[row, feature]
    return last + 1
