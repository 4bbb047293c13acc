"""Any number of decision trees in flat arrays, and the kernel that walks them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import uint32
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.learners.jit import frozen, kernel
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import is_sparse, require_count, row_blocks, with_columns

BLOCK = 256  # rows that walk a tree together


class Tree(NamedTuple):
    """One tree. A row goes to the second child when its feature exceeds the threshold."""

    feature: NDArray[Any]  # negative at a leaf
    threshold: Floats
    children: NDArray[Any]  # (nodes, 2)
    missing_right: NDArray[np.bool_]
    value: Floats  # (nodes, outputs)
    output: int = 0  # the first of the scores that it adds to


@kernel()
def _walk(
    X: Any,
    roots: Any,
    outputs: Any,
    feature: Any,
    threshold: Any,
    children: Any,
    missing_right: Any,
    value: Any,
    scores: Any,
) -> None:
    """Add each row's leaves to ``scores``.

    A block of rows goes down one level at a time with no branch on the data, so the processor
    overlaps the rows instead of mispredicting every other step.
    """
    reached, walking = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint32)
    for first in range(0, len(X), BLOCK):
        rows, out = X[first : first + BLOCK], scores[first : first + BLOCK]
        for tree in range(len(roots)):
            for i in range(len(rows)):
                reached[i], walking[i] = roots[tree], i
            count = len(rows) if feature[roots[tree]] >= 0 else 0
            while count:
                kept = uint32(0)
                for i in range(count):
                    row = walking[i]
                    node = reached[row]
                    x = rows[row, uint32(feature[node])]
                    side = uint32(x > threshold[node])
                    if x != x:
                        side = uint32(missing_right[node])
                    node = uint32(children[node, side])
                    reached[row], walking[kept] = node, row
                    kept = uint32(kept + uint32(feature[node] >= 0))
                count = kept
            for i in range(len(rows)):
                for j in range(value.shape[1]):
                    out[i, uint32(outputs[tree] + j)] += value[reached[i], j]


@stored("trees")
@dataclass(frozen=True, eq=False)
class Trees:
    """Scores are ``bias`` plus the values of the leaves reached, over ``divisor``."""

    n_features: int
    roots: NDArray[np.int32]
    outputs: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: Floats
    children: NDArray[np.int32]
    missing_right: NDArray[np.bool_]
    value: Floats
    bias: Floats
    link: Link
    divisor: int = 1
    single: bool = True  # whether features are rounded to float32 before they are compared

    @staticmethod
    def of(
        trees: Sequence[Tree],
        n_features: int,
        link: Link,
        bias: Floats | None = None,
        single: bool = True,
    ) -> Trees:
        """The mean of ``trees``, or with a ``bias`` their sum."""
        roots = np.cumsum([0] + [len(tree.feature) for tree in trees[:-1]], dtype=np.int32)
        feature = np.concatenate([tree.feature for tree in trees]).astype(np.int32)
        children = np.concatenate(
            [tree.children + root for tree, root in zip(trees, roots, strict=True)]
        ).astype(np.int32)
        children[feature < 0] = 0
        return Trees(
            n_features,
            roots,
            np.array([tree.output for tree in trees], np.int32),
            feature,
            np.concatenate([tree.threshold for tree in trees]),
            children,
            np.concatenate([tree.missing_right for tree in trees]),
            np.concatenate([tree.value for tree in trees]),
            np.zeros(link.width) if bias is None else np.asarray(bias, np.float64),
            link,
            len(trees) if bias is None else 1,
            single,
        )

    def predict(self, X: Matrix) -> Floats:
        return self.predict_columns(X, None)

    def predict_columns(self, X: Matrix, columns: Ints | None) -> Floats:
        X, columns = with_columns(X, columns, self.n_features)
        scores = np.zeros((X.shape[0], len(self.bias)))
        if self.bias.any():
            scores += self.bias
        splits = self.feature >= 0
        feature = np.full(len(splits), -1, np.int32)
        feature[splits] = columns[self.feature[splits]]
        if is_sparse(X):
            used, feature[splits] = np.unique(feature[splits], return_inverse=True)
            for block in row_blocks(X.shape[0], len(used)):
                self._add(X[block][:, used].toarray(), feature, scores[block])
        else:
            self._add(X, feature, scores)
        if self.divisor > 1:
            scores /= self.divisor
        return self.link(scores)

    def _add(self, X: NDArray[Any], feature: NDArray[np.int32], scores: Floats) -> None:
        _walk(
            frozen(X, np.float32 if self.single else None),
            frozen(self.roots),
            frozen(self.outputs),
            feature,
            frozen(self.threshold),
            frozen(self.children),
            frozen(self.missing_right),
            frozen(self.value),
            scores,
        )

    def check(self) -> None:
        require_count(self.n_features, "the number of features")
        require_count(self.divisor, "the divisor", 1)
        require_array(self.feature, "feature", np.int32, (None,))
        nodes, width = len(self.feature), require_link(self.link)
        require((self.feature < self.n_features).all(), "splits on known features")
        require_array(self.roots, "roots", np.int32, (None,), below=nodes)
        require_array(self.threshold, "threshold", np.float64, (nodes,))
        require_array(self.children, "children", np.int32, (nodes, 2), below=nodes)
        require_array(self.missing_right, "missing_right", np.bool_, (nodes,))
        require_array(self.value, "value", np.float64, (nodes, None))
        require_array(self.bias, "bias", np.float64, (width,))
        room = width - self.value.shape[1] + 1
        require_array(self.outputs, "outputs", np.int32, self.roots.shape, below=room)
        splits = np.flatnonzero(self.feature >= 0)
        require((self.children[splits] > splits[:, None]).all(), "children to follow their parent")
