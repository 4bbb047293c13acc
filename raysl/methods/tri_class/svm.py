"""One tri-class SVM for each pair of classes (thesis 12.3.2, 12.3.4 and 12.3.5).

A pair's machine puts the rows of its second class in group 0, those of its first class in
group 2, and all others between them, so it can say that a row belongs to neither.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import RayslWarning
from raysl.core.limits import check_limit
from raysl.core.rows import Floats, Ints, Matrix, take_columns
from raysl.core.stored import require, require_array, stored
from raysl.learners.kernel.expansion import Expansion, Kernel
from raysl.learners.kernel.matrix import KernelRows
from raysl.learners.links import Link, sigmoid
from raysl.learners.matrices import as_finite, as_numbers, require_finite, row_blocks
from raysl.methods.tri_class.smo import Solution, solve


def class_pairs(n_classes: int) -> Ints:
    return np.column_stack(np.triu_indices(n_classes, 1))


def groups_of(y: Ints, pair: Ints) -> Ints:
    """Table 12.1, counted from 0."""
    return 1 + (y == pair[0]).astype(np.int64) - (y == pair[1])


@stored("tri-class-machines")
@dataclass(frozen=True, eq=False)
class Machines:
    """Every pair's machine on one view. They share support vectors, and so kernel values."""

    expansion: Expansion  # one score a pair
    thresholds: Floats  # (pairs, 2)
    columns: Ints | None = None

    @staticmethod
    def of(
        function: Kernel,
        X: Any,
        fitted: Sequence[tuple[Ints, Solution]],
        n_classes: int,
        columns: Ints | None = None,
    ) -> Machines:
        """From each pair's training rows, as positions in ``X``, and its solution."""
        sums = []
        for rows, solution in fitted:
            coef = solution.multipliers.sum(axis=0)
            sums.append((rows[coef != 0], coef[coef != 0]))
        link = Link("pairwise", np.arange(n_classes), n_classes)
        expansion = Expansion.of_sums(function, X, sums, np.zeros(len(sums)), link)
        return Machines(
            expansion, np.array([solution.thresholds for _, solution in fitted]), columns
        )

    def profile(self, X: Any) -> Floats:
        """Each pair's probabilities of its three groups, (rows, pairs, 3): Eqs. 12.55 to 12.57."""
        scores = self.expansion.scores(take_columns(X, self.columns))
        require_finite(scores)
        first, second = (sigmoid(scores - threshold) for threshold in self.thresholds.T)
        if self.expansion.link.n_classes == 2:  # a middle group would only bias the boundary
            second = np.ones_like(first)
        return np.stack([1 - first, first * (1 - second), first * second], axis=2)

    def check(self) -> None:
        require(isinstance(self.expansion, Expansion), "machines to hold an expansion")
        count = self.expansion.link.n_classes
        pairs = count * (count - 1) // 2
        require(len(self.expansion.bias) == pairs, "a machine for each pair")
        require_array(self.thresholds, "thresholds", np.float64, (pairs, 2))
        require((self.thresholds[:, 0] <= self.thresholds[:, 1]).all(), "thresholds in order")
        if self.columns is not None:
            require_array(self.columns, "columns", np.integer, (None,), below=2**31)


@stored("one-against-one")
@dataclass(frozen=True, eq=False)
class OneAgainstOne:
    """The views' mean profile (Eq. 12.1), fused into class probabilities (Eq. 12.58)."""

    views: tuple[Machines, ...]

    @property
    def n_classes(self) -> int:
        return self.views[0].expansion.link.n_classes

    def profile(self, X: Matrix) -> Floats:
        X = as_numbers(X)
        return np.sum([view.profile(X) for view in self.views], axis=0) / len(self.views)

    def fuse(self, profile: Floats) -> Floats:
        """Class probabilities (rows, classes) from a ``profile`` (rows, pairs, 3)."""
        support = np.full((len(profile), self.n_classes), 1e-300)
        for number, (first, second) in enumerate(class_pairs(self.n_classes)):
            support[:, first] += profile[:, number, 2]
            support[:, second] += profile[:, number, 0]
        return support / support.sum(axis=1, keepdims=True)

    def predict(self, X: Matrix) -> Floats:
        X = as_numbers(X)
        output = np.empty((X.shape[0], self.n_classes))
        for block in row_blocks(len(output), 2 * self.n_classes**2 * len(self.views)):
            output[block] = self.fuse(self.profile(X[block]))
        return output

    def check(self) -> None:
        views = self.views
        require(len(views) and all(isinstance(v, Machines) for v in views), "machines by view")
        require(len({view.expansion.link.n_classes for view in views}) == 1, "the same classes")


@dataclass(frozen=True)
class TriClassLearner:
    C: float = 32.0
    kernel: str = "rbf"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    tol: float = 1e-3
    storable: ClassVar[bool] = True

    def function(self, X: Any) -> Kernel:
        return Kernel.of(X, self.kernel, self.gamma, self.degree, self.coef0)

    def solve(
        self,
        rows: KernelRows,
        groups: Ints,
        weights: Floats | None = None,
        start: Floats | None = None,
    ) -> Solution:
        bounds = self.C * (np.ones(len(groups)) if weights is None else weights)
        solution = solve(rows, groups, bounds, self.tol, start)
        if not solution.converged:
            warnings.warn(
                f"A tri-class SVM was stopped after {solution.steps} steps, short of its optimum. "
                "Scale the columns, or lower C.",
                RayslWarning,
                stacklevel=2,
            )
        return solution

    def solve_pairs(
        self,
        X: Any,
        y: Ints,
        n_classes: int,
        weights: Floats | None = None,
        starts: Sequence[Floats] | None = None,
    ) -> tuple[OneAgainstOne, list[Solution]]:
        check_limit("pair_rows", len(y) * math.comb(n_classes, 2))
        function = self.function(X)
        rows = KernelRows.of(function, X)
        solutions = [
            self.solve(rows, groups_of(y, pair), weights, starts[number] if starts else None)
            for number, pair in enumerate(class_pairs(n_classes))
        ]
        fitted = [(np.arange(len(y)), solution) for solution in solutions]
        return OneAgainstOne((Machines.of(function, X, fitted, n_classes),)), solutions

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> OneAgainstOne:
        return self.solve_pairs(as_finite(X), y, n_classes, weights)[0]
