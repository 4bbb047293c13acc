"""Small trees, by taking 64 rows through every split at once. No step waits for a lookup.

That is more work than following each row down, and faster up to some hundreds of splits.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import LANES, add_four, if_equal, if_less, load, spread, store
from raysl.jit.simd import aligned_zeros

ROWS = 4 * LANES
MOST_SPLITS = 400  # of a tree, on average


@kernel(inner=True, _nrt=False, forceinline=True)
def _step(nodes: Any, block: Any, at: int, split: Any) -> Any:
    """Move the rows that are at this split's node to a child."""
    threshold, node, left, right = split
    return if_equal(nodes, node, if_less(threshold, load(block, at), right, left), nodes)


@kernel(_nrt=False)
def _sweep(X: Any, columns: Any, plan: Any, block: Any, reached: Any, scores: Any) -> bool:
    """False, and unfinished, if a value is missing."""
    roots, outputs, ends, splits, thresholds, value = plan
    width, size = value.shape[1], scores.shape[1]
    for first in range(0, len(X), ROWS):
        count, whole = min(ROWS, len(X) - first), True
        for j in range(len(columns)):
            for i in range(count):
                x = block[j, i] = X[np.uintp(first + i), np.uintp(columns[j])]
                whole &= x == x
        if not whole:
            return False
        for tree in range(len(roots)):
            a = b = c = d = spread(roots, tree)
            for s in range(ends[tree], ends[tree + 1]):
                split = (
                    spread(thresholds, s),
                    spread(splits, 4 * s),
                    spread(splits, 4 * s + 1),
                    spread(splits, 4 * s + 2),
                )
                at = splits[np.uintp(s), 3]
                a, b = _step(a, block, at, split), _step(b, block, at + 16, split)
                c, d = _step(c, block, at + 32, split), _step(d, block, at + 48, split)
            store(reached, 0, a)
            store(reached, 16, b)
            store(reached, 32, c)
            store(reached, 48, d)
            if width == 1:
                for i in range(count):
                    leaf = value[np.uintp(reached[i]), 0]
                    scores[np.uintp(first + i), np.uintp(outputs[tree])] += leaf
            for j in range(0, width - 3, 4):
                start = first * size + outputs[tree] + j
                for i in range(count):
                    add_four(scores, start + i * size, value, reached[i] * width + j)
    return True


class Sweep:
    """The splits of `raysl.learners.trees.forest.Trees`, laid out for the kernel."""

    def __init__(self, trees: Any) -> None:
        nodes = np.flatnonzero(trees.feature >= 0)
        self.used, places = np.unique(trees.feature[nodes], return_inverse=True)
        splits = np.column_stack([nodes, trees.children[nodes], places * ROWS]).astype(np.int32)
        ends = np.searchsorted(nodes, np.append(trees.roots, len(trees.feature)))
        with np.errstate(over="ignore"):
            cuts = trees.threshold[nodes].astype(np.float32)
        # Rounded down, a threshold parts the float32 numbers as it did before.
        cuts = np.where(cuts > trees.threshold[nodes], np.nextafter(cuts, -np.inf), cuts)
        width = trees.value.shape[1]
        self.spare = -width % 4 if width > 1 else 0
        value = np.zeros((len(trees.value), width + self.spare))
        value[:, :width] = trees.value
        self.plan = trees.roots, trees.outputs, ends, splits, cuts, value

    @staticmethod
    def suits(trees: Any) -> bool:
        in_order = (np.diff(trees.roots) > 0).all()
        return bool(in_order and len(trees.feature) <= 2 * MOST_SPLITS * len(trees.roots))

    def scores(self, X: Any, columns: Any, bias: Any) -> Any:
        """``bias`` plus the leaves that float32 rows reach, or None if a value is missing."""
        scores = np.zeros((len(X), len(bias) + self.spare))
        if bias.any():
            scores[:, : len(bias)] = bias
        block = aligned_zeros(len(self.used), ROWS, dtype=np.float32)
        plan, reached = tuple(map(frozen, self.plan)), np.empty(ROWS, np.int32)
        done = _sweep(frozen(X, np.float32), columns[self.used], plan, block, reached, scores)
        return np.ascontiguousarray(scores[:, : len(bias)]) if done else None
