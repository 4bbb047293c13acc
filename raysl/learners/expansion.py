"""Kernel expansions: support vector machines and kernel ridge regression as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.learners.jit import frozen, kernel
from raysl.learners.lanes import (
    LANES,
    fill_tile,
    four_squared_distances,
    load,
    multiply_add,
    spread,
    store,
)
from raysl.learners.linear import affine
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import (
    as_numbers,
    is_sparse,
    require_count,
    require_points,
    require_runs,
    sparse_products,
)

KERNELS = ("rbf", "linear", "poly", "sigmoid")
CELLS = 2**16  # kernel values computed at a time, which then stay in the cache


@kernel()
def _squared_distances(X: Any, points: Any, out: Any) -> None:
    columns = np.arange(X.shape[1])
    tile, four = np.empty((len(columns), LANES)), np.empty((4, LANES))
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        for point in range(0, len(points), 4):
            sums = four_squared_distances(tile, points, point)
            for i in range(4):
                store(four, i * LANES, sums[i])
            for lane in range(min(LANES, len(X) - first)):
                for i in range(min(4, len(points) - point)):
                    out[first + lane, point + i] = four[i, lane]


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

    def __call__(self, X: Matrix, points: Any) -> Floats:
        """Its values, (rows, points)."""
        X = as_numbers(X, points.shape[1])
        if is_sparse(X) or is_sparse(points):
            values = sparse_products(X, points, distances=self.name == "rbf")
        elif self.name == "rbf":
            values = np.empty((len(X), len(points)))
            _squared_distances(frozen(X, np.float64), frozen(points, np.float64), values)
        else:
            values = affine(X, points, np.zeros(len(points)))
        if self.name == "rbf":
            values *= -self.gamma
            return np.exp(values, out=values)
        if self.name == "linear":
            return values
        values = self.gamma * values + self.coef0
        return values**self.degree if self.name == "poly" else np.tanh(values)

    def check(self) -> None:
        require(self.name in KERNELS, f"a kernel among {KERNELS}")
        numbers = self.gamma, self.degree, self.coef0
        require(all(isinstance(n, int | float) for n in numbers), "numeric kernel parameters")


@stored("expansion")
@dataclass(frozen=True, eq=False)
class Expansion:
    """Score ``s`` is ``bias[s]`` plus, over the entries from ``starts[s]`` to ``starts[s + 1]``,
    ``coef`` times the kernel at the support vector numbered in ``terms``."""

    kernel: Kernel
    vectors: Any
    starts: Ints
    terms: Ints
    coef: Floats
    bias: Floats
    link: Link

    @staticmethod
    def of(kernel: Kernel, vectors: Any, coef: Floats, bias: Floats, link: Link) -> Expansion:
        """From a full matrix of coefficients, (scores, vectors)."""
        used = np.flatnonzero(coef.any(axis=0))
        coef = coef[:, used]
        scores, terms = np.nonzero(coef)
        starts = np.searchsorted(scores, np.arange(len(coef) + 1))
        values, bias = coef[scores, terms].astype(np.float64), np.asarray(bias, np.float64)
        return Expansion(kernel, vectors[used], starts, terms.copy(), values, bias, link)

    def scores(self, X: Matrix) -> Floats:
        X, vectors = as_numbers(X, self.vectors.shape[1]), self.vectors.astype(np.float64)
        scores = np.empty((X.shape[0], len(self.bias)))
        sums = [frozen(part) for part in (self.starts, self.terms, self.coef, self.bias)]
        cells = CELLS * (32 if is_sparse(X) or is_sparse(vectors) else 1)
        step = LANES * (1 + cells // (LANES * max(1, vectors.shape[0])))
        for start in range(0, len(scores), step):
            block = slice(start, start + step)
            _expand(frozen(self.kernel(X[block], vectors)), *sums, scores[block])
        return scores

    def predict(self, X: Matrix) -> Floats:
        return self.link(self.scores(X))

    def check(self) -> None:
        require(isinstance(self.kernel, Kernel), "a kernel")
        require_points(self.vectors, "the support vectors")
        require_count(self.vectors.shape[1], "the number of features")
        require_array(self.bias, "bias", np.float64, (require_link(self.link),))
        require_array(self.terms, "terms", np.int64, (None,), below=self.vectors.shape[0])
        require_array(self.coef, "coef", np.float64, self.terms.shape)
        require_runs(self.starts, "starts", len(self.bias), len(self.terms))
