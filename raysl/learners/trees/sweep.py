"""Small trees, by taking 128 rows through every split at once. No step waits for a lookup.

That is more work than following each row down, and faster up to some hundreds of splits.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from raysl.jit.columns import turn
from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import (
    LANES,
    add_four,
    filled,
    if_equal,
    if_less,
    less_bits,
    load,
    spread,
    store,
)
from raysl.jit.simd import aligned_zeros

ROWS = 8 * LANES
MOST_SPLITS = 400  # limit on the mean number of splits per tree
TURNED_CELLS = 2**15  # below this, copying cells one by one is faster than planning groups


@kernel(inner=True, _nrt=False, forceinline=True)
def _step(leaves: Any, block: Any, at: int, split: Any) -> Any:
    """A row is known by the leftmost leaf below its node, which changes only on going right."""
    threshold, left, right = split
    return if_equal(leaves, left, if_less(threshold, load(block, at), right, leaves), leaves)


@kernel(inner=True, _nrt=False, forceinline=True)
def _fill(block: Any, X: Any, first: int, columns: Any, groups: Any) -> bool:
    """Put a block's values of each used column side by side. False if one is missing."""
    count, width = min(ROWS, len(X) - first), X.shape[1]
    turned = count // LANES * LANES if len(groups) else 0
    for row in range(0, turned, LANES):
        for group in groups:
            turn(X, (first + row) * width + group[LANES], width, block, row, group)
    for j in range(len(columns)):
        for i in range(turned, count):
            block[j, np.uintp(i)] = X[np.uintp(first + i), np.uintp(columns[j])]
    known, low, high = -1, filled(block, -1), filled(block, 1)
    for at in range(0, len(columns) * ROWS, LANES):
        x = load(block, at)
        known &= less_bits(low, x) | less_bits(x, high)
    return known & (2**LANES - 1) == 2**LANES - 1


@kernel(_nrt=False)
def _sweep(
    X: Any, columns: Any, groups: Any, plan: Any, block: Any, reached: Any, scores: Any
) -> bool:
    """False, and unfinished, if a value is missing."""
    starts, outputs, ends, splits, thresholds, value = plan
    width, size = value.shape[1], scores.shape[1]
    for first in range(0, len(X), ROWS):
        count = min(ROWS, len(X) - first)
        if not _fill(block, X, first, columns, groups):
            return False
        for tree in range(len(starts)):
            a = b = c = d = e = f = g = h = spread(starts, tree)
            for s in range(ends[tree], ends[tree + 1]):
                split = spread(thresholds, s), spread(splits, 3 * s), spread(splits, 3 * s + 1)
                at = splits[np.uintp(s), 2]
                a, b = _step(a, block, at, split), _step(b, block, at + 16, split)
                c, d = _step(c, block, at + 32, split), _step(d, block, at + 48, split)
                e, f = _step(e, block, at + 64, split), _step(f, block, at + 80, split)
                g, h = _step(g, block, at + 96, split), _step(h, block, at + 112, split)
            for k, leaves in enumerate((a, b, c, d, e, f, g, h)):
                store(reached, k * LANES, leaves)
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
        leftmost = np.arange(len(trees.feature), dtype=np.int32)
        leftmost[nodes] = trees.children[nodes, 0]
        while ((further := leftmost[leftmost]) != leftmost).any():
            leftmost = further
        sides = leftmost[trees.children[nodes]]
        splits = np.column_stack([sides, places * ROWS]).astype(np.int32)
        ends = np.searchsorted(nodes, np.append(trees.roots, len(trees.feature)))
        with np.errstate(over="ignore"):
            cuts = trees.threshold[nodes].astype(np.float32)
        # Rounding a threshold down keeps every float32 value on the same side of it.
        cuts = np.where(cuts > trees.threshold[nodes], np.nextafter(cuts, -np.inf), cuts)
        width = trees.value.shape[1]
        self.spare = -width % 4 if width > 1 else 0
        value = np.zeros((len(trees.value), width + self.spare))
        value[:, :width] = trees.value
        self.plan = leftmost[trees.roots], trees.outputs, ends, splits, cuts, value

    @staticmethod
    def suits(trees: Any) -> bool:
        in_order = (np.diff(trees.roots) > 0).all()
        return bool(in_order and len(trees.feature) <= 2 * MOST_SPLITS * len(trees.roots))

    def scores(self, X: Any, columns: Any, bias: Any) -> Any:
        """``bias`` plus the leaves that float32 rows reach, or None if a value is missing."""
        scores = np.zeros((len(X), len(bias) + self.spare))
        if bias.any():
            scores[:, : len(bias)] = bias
        block = aligned_zeros(len(self.used) + 1, ROWS, dtype=np.float32)
        plan, reached = tuple(map(frozen, self.plan)), np.empty(ROWS, np.int32)
        X, columns = frozen(X, np.float32), columns[self.used]
        few = X.size < TURNED_CELLS
        groups = _groups(b"" if few else columns.astype(np.int64).tobytes(), X.shape[1])
        done = _sweep(X, columns, groups, plan, block, reached, scores)
        return np.ascontiguousarray(scores[:, : len(bias)]) if done else None


@lru_cache(16)
def _groups(used: bytes, width: int) -> Any:
    """Runs of sixteen columns that cover the ``used``: each one's place in a block, and the first.

    Unused ones go to a spare place. Narrow rows and repeated columns have no groups.
    """
    columns = np.frombuffer(used, np.int64)
    if width < LANES or len(np.unique(columns)) < len(columns):
        return np.empty((0, LANES + 1), np.int64)
    starts = np.minimum(columns // LANES * LANES, width - LANES)
    firsts, group = np.unique(starts, return_inverse=True)
    groups = np.full((len(firsts), LANES + 1), len(columns) * ROWS)
    groups[group, columns - starts], groups[:, LANES] = np.arange(len(columns)) * ROWS, firsts
    return groups
