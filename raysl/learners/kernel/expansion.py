"""Kernel expansions: support vector machines and kernel ridge regression as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import uint32

from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import (
    LANES,
    fill_tile,
    filled,
    load,
    minus,
    multiply_add,
    spread,
    store,
)
from raysl.jit.simd import gaussians
from raysl.learners.linear.predictors import affine
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import (
    as_numbers,
    dense,
    require_count,
    require_finite,
    require_points,
    require_runs,
    sparse_products,
    squared_norms,
    with_columns,
)

KERNELS = ("rbf", "linear", "poly", "sigmoid")
CELLS = 2**16  # kernel values computed at a time, which then stay in the cache
SCORES = 2**21  # held at a time


@kernel()
def _gaussian(X: Any, columns: Any, points: Any, gamma: float, out: Any) -> None:
    width, size = len(columns), 32 * LANES
    tile = np.empty((width, LANES))
    squares, values, ones = np.empty(size), np.empty(size), np.empty(size)
    for at in range(size):
        squares[at], ones[at] = 0.0, 1.0
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        for start in range(0, len(points), 32):
            count = min(32, len(points) - start)
            for point in range(0, count, 2):  # in float64, two sums fill the registers
                one, other = (start + point) * width, (start + min(point + 1, count - 1)) * width
                a = b = filled(tile, 0)
                for j in range(width):
                    x = load(tile, j * LANES)
                    gap, next_gap = (
                        minus(x, spread(points, one + j)),
                        minus(x, spread(points, other + j)),
                    )
                    a, b = multiply_add(gap, gap, a), multiply_add(next_gap, next_gap, b)
                store(squares, point * LANES, a)
                store(squares, (point + 1) * LANES, b)
            gaussians(squares, gamma, ones, values)
            for lane in range(min(LANES, len(X) - first)):
                for point in range(count):
                    out[first + lane, uint32(start + point)] = values[point * LANES + lane]


@kernel()
def _expand(values: Any, starts: Any, terms: Any, coef: Any, bias: Any, scores: Any) -> None:
    columns = np.arange(values.shape[1])
    tile, result = np.empty((len(columns), LANES)), np.empty(LANES)
    for first in range(0, len(values), LANES):
        fill_tile(tile, values, columns, first)
        for output in range(len(bias)):
            total = spread(bias, output)
            for at in range(starts[output], starts[output + 1]):
                total = multiply_add(load(tile, terms[at] * LANES), spread(coef, at), total)
            store(result, 0, total)
            for lane in range(min(LANES, len(values) - first)):
                scores[first + lane, output] = result[lane]


@stored("kernel")
@dataclass(frozen=True)
class Kernel:
    """A kernel function with scikit-learn's parameters."""

    name: str = "rbf"
    gamma: float = 1.0
    degree: float = 3.0
    coef0: float = 0.0

    @staticmethod
    def of(X: Any, name: str, gamma: float | str | None, degree: float, coef0: float) -> Kernel:
        """Resolve a ``gamma`` of "scale", "auto" or None on ``X``, as scikit-learn does."""
        if gamma == "scale":
            X = X.astype(np.float64)
            variance = X.multiply(X).mean() - X.mean() ** 2 if is_sparse(X) else X.var()
            gamma = 1 / (X.shape[1] * variance) if variance > 0 else 1.0
        elif gamma is None or isinstance(gamma, str):
            gamma = 1 / X.shape[1]
        return Kernel(name, float(gamma), float(degree), float(coef0))

    def __call__(self, X: Matrix, points: Any) -> Floats:
        """Its values, (rows, points)."""
        X, columns = with_columns(X, None, points.shape[1])
        if self.name == "laplacian":
            from scipy.spatial.distance import cdist

            return np.exp(-self.gamma * cdist(dense(X), dense(points), "cityblock"))
        if is_sparse(X) or is_sparse(points):
            values = sparse_products(X, points, distances=self.name == "rbf")
            if self.name == "rbf":
                return np.exp(-self.gamma * values)
        elif self.name == "rbf":
            require_finite(X)
            values = np.empty((len(X), len(points)))
            X, points = frozen(X, np.float64), frozen(points, np.float64)
            _gaussian(X, columns, points, float(self.gamma), values)
            return values
        else:
            values = affine(X, points, np.zeros(len(points)))
        return self._of_products(values)

    def diagonal(self, X: Any) -> Floats:
        """The kernel of each row with itself, (rows,)."""
        if self.name == "rbf":
            return np.ones(X.shape[0])
        return self._of_products(squared_norms(X))

    def _of_products(self, values: Floats) -> Floats:
        if self.name == "linear":
            return values
        values = self.gamma * values + self.coef0
        return values**self.degree if self.name == "poly" else np.tanh(values)

    def check(self) -> None:
        require(self.name in (*KERNELS, "laplacian"), "a known kernel")
        numbers = self.gamma, self.degree, self.coef0
        require(all(isinstance(n, int | float) for n in numbers), "numeric kernel parameters")


@stored("expansion")
@dataclass(frozen=True, eq=False)
class Expansion:
    """Score ``s`` is ``bias[s]`` plus, over the entries from ``starts[s]`` to ``starts[s + 1]``,
    ``coef`` times the kernel at the support vector numbered in ``terms``."""

    kernel: Kernel
    vectors: Any  # (vectors, features)
    starts: Ints  # (scores + 1,)
    terms: Ints
    coef: Floats
    bias: Floats
    link: Link

    @staticmethod
    def of(kernel: Kernel, vectors: Any, coef: Floats, bias: Floats, link: Link) -> Expansion:
        """From a full matrix of coefficients, (scores, vectors)."""
        terms = [np.flatnonzero(row) for row in coef]
        sums = [(used, row[used]) for used, row in zip(terms, coef, strict=True)]
        return Expansion.of_sums(kernel, vectors, sums, bias, link)

    @staticmethod
    def of_sums(
        kernel: Kernel, vectors: Any, sums: list[tuple[Ints, Floats]], bias: Floats, link: Link
    ) -> Expansion:
        """From each score's vector numbers and coefficients. Unused vectors are dropped."""
        used, terms = np.unique(
            np.concatenate([indices for indices, _ in sums]), return_inverse=True
        )
        starts = np.cumsum([0] + [len(indices) for indices, _ in sums])
        coef = np.concatenate([values for _, values in sums], dtype=np.float64)
        return Expansion(kernel, vectors[used], starts, terms, coef, np.asarray(bias, float), link)

    def scores(self, X: Matrix) -> Floats:
        """The raw scores, (rows, scores), before the link."""
        X, vectors = as_numbers(X, self.vectors.shape[1]), self.vectors.astype(np.float64)
        scores = np.empty((X.shape[0], len(self.bias)))
        starts, terms, coef, bias = map(frozen, (self.starts, self.terms, self.coef, self.bias))
        cells = CELLS * (32 if is_sparse(X) or is_sparse(vectors) else 1)
        step = LANES * (1 + cells // (LANES * max(1, vectors.shape[0])))
        for start in range(0, len(scores), step):
            block = slice(start, start + step)
            values = frozen(self.kernel(X[block], vectors))
            _expand(values, starts, terms, coef, bias, scores[block])
        return scores

    def predict(self, X: Matrix) -> Floats:
        # A score for each pair of classes is too many to hold for all rows.
        step = LANES * max(1, SCORES // (LANES * len(self.bias)))
        if X.shape[0] <= step:
            return self.link(self.scores(X))
        X, starts = as_numbers(X), range(0, X.shape[0], step)
        return np.concatenate([self.link(self.scores(X[at : at + step])) for at in starts])

    def check(self) -> None:
        require(isinstance(self.kernel, Kernel), "a kernel")
        require_points(self.vectors, "the support vectors")
        require_count(self.vectors.shape[1], "the number of features")
        require_array(self.bias, "bias", np.float64, (require_link(self.link),))
        require_array(self.terms, "terms", np.int64, (None,), below=self.vectors.shape[0])
        require_array(self.coef, "coef", np.float64, self.terms.shape)
        require_runs(self.starts, "starts", len(self.bias), len(self.terms))
