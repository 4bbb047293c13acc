"""Forests for many classes, whose leaves store only the classes that they hold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.rows import Floats, Matrix, is_sparse
from raysl.core.stored import require, stored
from raysl.learners.links import Link
from raysl.learners.matrices import require_points, row_blocks
from raysl.learners.trees.forest import Tree, Trees


@stored("sparse-leaves")
@dataclass(frozen=True, eq=False)
class SparseLeaves:
    """The mean of the leaves that a row reaches."""

    trees: Trees  # its outputs are, for each tree, the number of the leaf reached
    leaves: Any  # CSR, (leaves, classes)

    @staticmethod
    def of(grown: Iterable[Tree], n_features: int) -> SparseLeaves:
        """Only one tree's full table of classes is in memory at a time."""
        from scipy import sparse

        trees, leaves, count = list[Tree](), [], 0
        for tree in grown:
            is_leaf = tree.feature < 0
            numbers = np.where(is_leaf, count + is_leaf.cumsum() - 1, 0.0)
            trees.append(tree._replace(value=numbers[:, None], output=len(trees)))
            leaves.append(sparse.csr_matrix(tree.value[is_leaf]))
            count += int(is_leaf.sum())
        as_they_are = Link("probability", np.arange(len(trees)), len(trees))
        numbered = Trees.of(trees, n_features, as_they_are, bias=np.zeros(len(trees)))
        return SparseLeaves(numbered, sparse.vstack(leaves, format="csr"))

    def predict(self, X: Matrix) -> Floats:
        count = len(self.trees.roots)
        total = np.zeros((X.shape[0], self.leaves.shape[1]))
        for block in row_blocks(len(total), count):
            for reached in self.trees.predict(X[block]).astype(np.int64).T:
                held = self.leaves[reached].tocoo()
                total[block][held.row, held.col] += held.data
        return total / count

    def check(self) -> None:
        require(isinstance(self.trees, Trees) and is_sparse(self.leaves), "trees and their leaves")
        require_points(self.leaves, "the leaves")
