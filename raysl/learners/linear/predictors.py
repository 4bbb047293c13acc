"""Array-only predictors that are sums over features: constant, linear and Gaussian."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints, Matrix, count_rows, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import LANES, fill_tile, load, multiply_add, spread, store
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import as_numbers, dense, row_blocks, with_columns


@kernel()
def _affine(X: Any, columns: Any, coef: Any, bias: Any, scores: Any) -> None:
    """A matrix product that, unlike BLAS, rounds a row the same way in any batch."""
    width = len(columns)
    tile, result = np.empty((width, LANES)), np.empty(LANES)
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        for output in range(len(coef)):
            total = spread(bias, output)
            for j in range(width):
                total = multiply_add(load(tile, j * LANES), spread(coef, output * width + j), total)
            store(result, 0, total)
            for lane in range(min(LANES, len(X) - first)):
                scores[first + lane, output] = result[lane]


def affine(X: Matrix, coef: Floats, bias: Floats, columns: Ints | None = None) -> Floats:
    """``X[:, columns] @ coef.T + bias``, (rows, scores). ``coef`` is (scores, columns)."""
    rows, chosen = with_columns(X, columns, coef.shape[1])
    if is_sparse(rows):
        return (rows if columns is None else rows[:, chosen]) @ coef.T + bias
    scores = np.empty((len(rows), len(coef)))
    _affine(rows, chosen, frozen(coef, np.float64), frozen(bias, np.float64), scores)
    return scores


@stored("constant")
@dataclass(frozen=True, eq=False)
class Constant:
    """The same probabilities, (classes,), for every row, as when training saw one class."""

    probabilities: Floats

    @staticmethod
    def certain(label: int, n_classes: int) -> Constant:
        return Constant((np.arange(n_classes) == label).astype(np.float64))

    def predict(self, X: Matrix) -> Floats:
        return np.tile(self.probabilities, (count_rows(X), 1))

    def check(self) -> None:
        require_array(self.probabilities, "probabilities", np.float64, (None,))


@stored("linear")
@dataclass(frozen=True, eq=False)
class Linear:
    coef: Floats  # (scores, features)
    bias: Floats
    link: Link

    def predict(self, X: Matrix) -> Floats:
        return self.predict_columns(X, None)

    def predict_columns(self, X: Matrix, columns: Ints | None) -> Floats:
        return self.link(affine(X, self.coef, self.bias, columns))

    def check(self) -> None:
        require_array(self.coef, "coef", np.float64, (require_link(self.link), None))
        require_array(self.bias, "bias", np.float64, (len(self.coef),))


@kernel(unroll=True)
def _log_densities(X: Any, means: Any, precisions: Any, bias: Any, scores: Any) -> None:
    for row in range(len(X)):
        for c in range(len(bias)):
            scores[row, c] = bias[c]
        for j in range(X.shape[1]):
            for c in range(len(bias)):
                gap = X[row, j] - means[j, c]
                scores[row, c] -= gap * gap * precisions[j, c]


@stored("gaussian-bayes")
@dataclass(frozen=True, eq=False)
class GaussianBayes:
    means: Floats  # (classes, features)
    variances: Floats
    priors: Floats
    link: Link

    def predict(self, X: Matrix) -> Floats:
        X = as_numbers(X, self.means.shape[1])
        bias = np.log(self.priors.clip(1e-300)) - np.log(self.variances).sum(axis=1) / 2
        means, precisions = frozen(self.means.T), frozen(0.5 / self.variances.T)
        scores = np.empty((X.shape[0], len(bias)))
        for block in row_blocks(*X.shape):
            _log_densities(frozen(dense(X[block])), means, precisions, bias, scores[block])
        return self.link(scores)

    def check(self) -> None:
        require_array(self.means, "means", np.float64, (require_link(self.link), None))
        require_array(self.variances, "variances", np.float64, self.means.shape)
        require_array(self.priors, "priors", np.float64, (len(self.means),))
        require((self.variances > 0).all(), "positive variances")


@stored("scaled")
@dataclass(frozen=True, eq=False)
class Scaled:
    """A predictor of ``(X - shift) / scale``."""

    shift: Floats
    scale: Floats
    predictor: Predictor

    def predict(self, X: Matrix) -> Floats:
        X = as_numbers(X, len(self.scale))
        shift, scale = self.shift.astype(X.dtype), self.scale.astype(X.dtype)
        if is_sparse(X) and not shift.any():
            return self.predictor.predict(X.multiply(1 / scale).tocsr())
        return self.predictor.predict((dense(X) - shift) / scale)

    def check(self) -> None:
        require_array(self.scale, "scale", np.float64, (None,))
        require_array(self.shift, "shift", np.float64, self.scale.shape)
        require(hasattr(self.predictor, "predict"), "a scaler to hold a predictor")
