"""Any number of decision trees in flat arrays, and the kernel that walks them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from raysl.core.members import Member
from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.jit.compile import frozen, kernel
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import require_count, row_blocks, with_columns
from raysl.learners.trees.sweep import Sweep

BLOCK = 256  # rows that stay in the cache while they pass through every tree


class Tree(NamedTuple):
    """One tree. A row goes to the second child when its feature exceeds the threshold."""

    feature: NDArray[Any]  # (nodes,): negative at a leaf
    threshold: Floats
    children: NDArray[Any]  # (nodes, 2)
    missing_right: NDArray[np.bool_]
    value: Floats  # (nodes, outputs)
    output: int = 0  # the first of the scores that it adds to


@kernel(inner=True, forceinline=True, _nrt=False)
def _down(X: Any, row: Any, node: Any, tables: Any) -> Any:
    where, threshold, following = tables
    x = X[row + where[node]]
    case = uint64(x > threshold[node]) + uint64(2) * uint64(x != x)  # left, right or missing
    return uint64(following[uint64(4) * node + case])


@kernel(inner=True, unroll=True, _nrt=False)
def _leaves(X: Any, width: int, root: Any, tables: Any, reached: Any) -> None:
    """Eight rows go down together with no branch on the data, so the processor overlaps them
    instead of mispredicting every other step. They wait at their leaves for the last."""
    last = len(X) // width - 1
    for i in range(0, last + 1, 8):
        r0, r1 = uint64(i * width), uint64(min(i + 1, last) * width)
        r2, r3 = uint64(min(i + 2, last) * width), uint64(min(i + 3, last) * width)
        r4, r5 = uint64(min(i + 4, last) * width), uint64(min(i + 5, last) * width)
        r6, r7 = uint64(min(i + 6, last) * width), uint64(min(i + 7, last) * width)
        a = b = c = d = e = f = g = h = uint64(root)
        before, now = uint64(1), uint64(0)
        while now != before:  # children have higher numbers, so the sum grows until all rest
            a, b = _down(X, r0, a, tables), _down(X, r1, b, tables)
            c, d = _down(X, r2, c, tables), _down(X, r3, d, tables)
            e, f = _down(X, r4, e, tables), _down(X, r5, f, tables)
            g, h = _down(X, r6, g, tables), _down(X, r7, h, tables)
            before, now = now, a + b + c + d + e + f + g + h
        for j, node in enumerate((a, b, c, d, e, f, g, h)):
            reached[uint64(i + j)] = node


@kernel(unroll=True)
def _walk(X: Any, columns: Any, trees: Any, scores: Any) -> None:
    """Add each row's leaves to ``scores``. ``X`` is flat."""
    roots, outputs, feature, threshold, children, missing_right, value = trees
    where, following = np.empty(len(feature), np.uint32), np.empty(4 * len(feature), np.uint32)
    for node in range(len(feature)):
        split = feature[node] >= 0
        where[node] = columns[feature[node]] if split else 0
        for case, side in enumerate((0, 1, int(missing_right[node]))):
            following[4 * node + case] = children[node, side] if split else node
    reached, width = np.empty(BLOCK, np.uint32), len(X) // len(scores)
    for first in range(0, len(scores), BLOCK):
        rows, out = X[first * width : (first + BLOCK) * width], scores[first : first + BLOCK]
        for tree in range(len(roots)):
            _leaves(rows, width, roots[tree], (where, threshold, following), reached)
            for j in range(value.shape[1]):
                output = uint64(outputs[tree] + j)
                for i in range(len(out)):
                    out[i, output] += value[reached[i], j]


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
        if is_sparse(X):
            used = np.unique(self.feature.clip(0))
            places = frozen(np.searchsorted(used, np.arange(self.n_features)), np.int64)
            scores = np.empty((X.shape[0], len(self.bias)))
            for block in row_blocks(X.shape[0], len(used)):
                scores[block] = self._scores(X[block][:, columns[used]].toarray(), places)
        else:
            scores = self._scores(X, columns)
        if self.divisor > 1:
            scores /= self.divisor
        return self.link(scores)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_sweep"}

    @cached_property
    def _sweep(self) -> Sweep | None:
        return Sweep(self) if Sweep.suits(self) else None

    def _scores(self, X: NDArray[Any], columns: Ints) -> Floats:
        X = frozen(X, np.float32 if self.single else None)
        sweeps = X.dtype == np.float32 and self._sweep
        if sweeps and (scores := sweeps.scores(X, columns, self.bias)) is not None:
            return scores
        scores = np.tile(self.bias, (len(X), 1))
        nodes = self.feature, self.threshold, self.children, self.missing_right, self.value
        if len(X):
            _walk(
                X.ravel(), columns, tuple(map(frozen, (self.roots, self.outputs, *nodes))), scores
            )
        return scores

    def is_one_tree(self) -> bool:
        """Whether the output is the leaf value of a single tree."""
        direct = self.link.kind in ("value", "probability") and not self.bias.any()
        whole = self.value.shape[1] == len(self.bias) == max(self.link.n_classes, 1)
        return direct and whole and self.single and (*self.roots, self.divisor) == (0, 1)

    def check(self) -> None:
        require_count(self.n_features, "the number of features", 1)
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


def fuse(members: Sequence[Any]) -> Member | None:
    """The mean of members that are one tree each, as one predictor that reads each row once."""
    if not all(isinstance(getattr(member, "predictor", None), Trees) for member in members):
        return None
    trees, first = [], members[0]
    for member in members:
        tree, feature = member.predictor, member.predictor.feature
        if not tree.is_one_tree() or tree.link.n_classes != first.predictor.link.n_classes:
            return None
        if member.columns is not None and len(member.columns) == tree.n_features:
            feature = np.where(feature < 0, -1, member.columns[feature.clip(0)])
        elif member.columns is not None or tree.n_features != first.predictor.n_features:
            return None
        trees.append(Tree(feature, tree.threshold, tree.children, tree.missing_right, tree.value))
    width = max(
        m.predictor.n_features if m.columns is None else m.columns.max() + 1 for m in members
    )
    if width > 2**20:  # not worth a table of that many columns
        return None
    columns = None if any(member.columns is None for member in members) else np.arange(width)
    return Member(Trees.of(trees, int(width), first.predictor.link), columns)
