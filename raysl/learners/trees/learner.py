"""Decision trees and forests as members."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix, is_sparse
from raysl.jit.compile import frozen
from raysl.learners.links import Link
from raysl.learners.matrices import as_numbers, narrow_indices, require_finite
from raysl.learners.trees.forest import Tree, Trees
from raysl.learners.trees.sparse_leaves import SparseLeaves
from raysl.learners.trees.splits import grow, sort_keys

DENSE_CLASSES = 16  # with more, a forest's table of every class at every node is mostly zeros


@dataclass(frozen=True)
class TreeLearner:
    """Unpruned trees split by entropy, or by squared error for regression.

    The defaults stand in for the thesis's C4.5 with Laplace's correction, which adds one row of
    every class to each leaf. Weights therefore count as rows, once scaled up to a mean of 1.
    """

    max_features: int | float | str | None = None  # tried at a split; or a share, "sqrt", "log2"
    min_samples_leaf: int = 2
    max_depth: int | None = None
    laplace: bool = True
    n_trees: int = 1
    bootstrap: bool = False
    random_cuts: bool = False  # one random threshold a feature, as in extremely randomised trees
    storable: ClassVar[bool] = True

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Trees | SparseLeaves:
        X = as_numbers(X).astype(np.float32, copy=False)
        if weights is None:
            weights = np.ones(len(y))
        elif weights.mean() < 1 and (weights != np.round(weights)).any():
            weights = weights / weights.mean()
        samples = self._samples(np.asarray(weights, np.float64), np.random.default_rng(seed))
        if is_sparse(X) or not np.isfinite(X).all():
            trees = (self._grow_with_gaps(X, y, n_classes, *sample) for sample in samples)
        else:
            keys = sort_keys(X)
            trees = (self._grow(X, keys, y, n_classes, *sample) for sample in samples)
        if n_classes > DENSE_CLASSES and self.n_trees > 1 and not self.laplace:
            return SparseLeaves.of(trees, X.shape[1])
        link = Link("probability", np.arange(n_classes), n_classes) if n_classes else Link()
        return Trees.of(list(trees), X.shape[1], link)

    def _samples(self, weights: Floats, rng: np.random.Generator) -> Iterator[tuple[Floats, int]]:
        """Each tree's weights and seed."""
        rows = np.flatnonzero(weights > 0)
        if not len(rows):
            raise InputError("A tree needs at least one row with a positive weight.")
        for _ in range(self.n_trees):
            tree_weights = weights
            if self.bootstrap:
                tree_weights = weights * np.bincount(
                    rng.choice(rows, len(rows)), minlength=len(weights)
                )
            yield tree_weights, int(rng.integers(2**31))

    def _tries(self, width: int) -> int:
        share = self.max_features
        if isinstance(share, str):
            named = {"sqrt": np.sqrt(width), "log2": np.log2(max(width, 1)) + 1}  # as Breiman's
            if share not in named:
                raise InputError(f"max_features must be a number, 'sqrt' or 'log2', not {share!r}.")
            share = int(named[share])
        count = width if share is None else share * width if isinstance(share, float) else share
        return max(1, min(width, int(count)))

    def _leaves(self, sums: Floats, mass: Floats) -> Floats:
        return (sums + self.laplace) / (mass[:, None] + self.laplace * sums.shape[1])

    def _grow(
        self, X: Any, keys: Any, y: NDArray[Any], n_classes: int, weights: Floats, seed: int
    ) -> Tree:
        rows = np.flatnonzero(weights > 0).astype(np.uint32)
        table, centre, scale = np.empty(0), 0.0, 1.0
        if n_classes:
            labels, amounts = y, weights
            if weights.sum() <= 16 * len(y) and (weights == np.round(weights)).all():
                table = np.arange(weights[rows].sum() + 1)
                table[1:] *= np.log(table[1:])
        else:  # standardised, so that the kernel's tolerances suit any unit
            centre, scale = float(y.mean()), float(y.std()) or 1.0
            labels, amounts = np.zeros(len(y), np.int64), weights * (y - centre) / scale
        if not 0 <= labels.min() <= labels.max() < max(n_classes, 1) or len(y) != len(X):
            raise ValueError(f"expected a target for each row, with codes below {n_classes}")
        data = frozen(labels, np.int64), frozen(amounts), frozen(weights), table, not n_classes
        min_leaf, width = max(1, int(self.min_samples_leaf)), max(1, n_classes)
        room = 2 * (len(rows) // min_leaf) + 1
        feature, threshold = np.empty(room, np.int32), np.zeros(room)
        children, spans = np.zeros((room, 2), np.int32), np.empty((room, 3), np.int64)
        sums, mass = np.zeros((room, width)), np.zeros(room)
        space = (
            np.arange(X.shape[1]),
            *np.empty((2, len(rows)), np.uint64),
            np.empty(256, np.uint32),
            np.empty((3, width)),
            np.array([seed], np.uint64),
        )
        rules = self._tries(X.shape[1]), min_leaf, bool(self.random_cuts)
        depth = len(rows) if self.max_depth is None else int(self.max_depth)
        tree = feature, threshold, children, sums, mass, spans
        count = grow(frozen(X), keys, rows, data, rules, depth, space, tree)
        children, sums, mass = children[:count], sums[:count], mass[:count]
        value = self._leaves(sums, mass) if n_classes else sums / mass[:, None] * scale + centre
        heavier = mass[children[:, 1]] > mass[children[:, 0]]
        return Tree(feature[:count], threshold[:count], children, heavier, value)

    def _grow_with_gaps(
        self, X: Any, y: NDArray[Any], n_classes: int, weights: Floats, seed: int
    ) -> Tree:
        """scikit-learn grows the same kind of tree from sparse rows or missing values."""
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        from raysl.learners.sklearn.convert import tree_of

        if is_sparse(X):
            require_finite(X.data)
            X = narrow_indices(X)
        else:
            require_finite(X[~np.isnan(X)])
        model = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(
            criterion="entropy" if n_classes else "squared_error",
            splitter="random" if self.random_cuts else "best",
            max_features=self._tries(X.shape[1]),
            min_samples_leaf=self.min_samples_leaf,
            max_depth=self.max_depth,
            random_state=seed,
        ).fit(X, y, sample_weight=weights)
        tree = tree_of(model)
        if not n_classes:
            return tree
        mass = model.tree_.weighted_n_node_samples
        sums = np.zeros((len(mass), n_classes))
        sums[:, model.classes_] = tree.value * mass[:, None]
        return tree._replace(value=self._leaves(sums, mass))
