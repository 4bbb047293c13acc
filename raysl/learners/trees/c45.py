"""A pruned C4.5 tree on numeric columns (Quinlan 1993; thesis 2.3)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaincinv, xlogy

from raysl.core.rows import Floats, Ints, Matrix
from raysl.learners.links import Link
from raysl.learners.matrices import as_finite, dense
from raysl.learners.trees.forest import Tree, Trees

MOST_DEPTH = 200


def _information(counts: Floats) -> Floats:
    """The entropy along the last axis, times the total."""
    total = counts.sum(axis=-1)
    return np.asarray(xlogy(total, total) - xlogy(counts, counts).sum(axis=-1))


def best_split(X: Floats, counts: Floats, least: float) -> tuple[int, float] | None:
    """The column and threshold with the best gain ratio, among those with at least mean gain.

    ``counts``, (rows, classes), holds each row's weight in the column of its class.
    """
    total, found = counts.sum(axis=0), []
    for column, values in enumerate(X.T):
        order = np.argsort(values, kind="stable")
        left, values = np.cumsum(counts[order], axis=0)[:-1], values[order]
        sizes = np.column_stack([left.sum(axis=1), total.sum() - left.sum(axis=1)])
        if (allowed := (values[1:] > values[:-1]) & (sizes.min(axis=1) >= least)).any():
            gains = _information(total) - _information(left) - _information((total - left).clip(0))
            at = np.where(allowed, gains, -np.inf).argmax()
            found.append((gains[at], gains[at] / _information(sizes[at]), column, values[at]))
    enough = max(np.mean([split[0] for split in found] or [0]) - 1e-9, 1e-9)
    best = max(
        (split for split in found if split[0] >= enough), key=lambda split: split[1], default=None
    )
    return None if best is None else (best[2], float(best[3]))


def pessimistic_errors(counts: Floats, confidence: float) -> float:
    """A leaf's rows times the upper confidence limit of its error rate."""
    rows, right = counts.sum(), counts.max()
    return float(rows * betaincinv(rows - right + 1, right, 1 - confidence))


@dataclass(frozen=True)
class C45Learner:
    confidence: float = 0.25
    min_samples_leaf: int = 2
    storable: ClassVar[bool] = True

    def fit(
        self,
        X: Matrix,
        y: Ints,
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Trees:
        X = dense(as_finite(X)).astype(np.float32)
        weights = np.ones(len(y)) if weights is None else weights / min(weights.mean(), 1)
        counts, nodes = np.eye(n_classes)[y] * weights[:, None], list[Any]()

        def grow(rows: Ints, depth: int) -> float:
            """Append a pruned subtree to ``nodes``, and return its estimated errors."""
            at, total = len(nodes), counts[rows].sum(axis=0)
            value, as_leaf = (
                (total + 1) / (total + 1).sum(),
                pessimistic_errors(total, self.confidence),
            )
            nodes.append((-1, 0.0, (0, 0), value))
            split = depth < MOST_DEPTH and best_split(X[rows], counts[rows], self.min_samples_leaf)
            if not split:
                return as_leaf
            right = X[rows, split[0]] > split[1]
            errors, second = grow(rows[~right], depth + 1), len(nodes)
            if as_leaf <= (errors := errors + grow(rows[right], depth + 1)):
                del nodes[at + 1 :]
                return as_leaf
            nodes[at] = (*split, (at + 1, second), value)
            return errors

        grow(np.flatnonzero(weights > 0), 0)
        feature, threshold, children, value = map(np.array, zip(*nodes, strict=True))
        tree = Tree(feature, threshold, children, np.zeros(len(nodes), bool), value)
        return Trees.of([tree], X.shape[1], Link("probability", np.arange(n_classes), n_classes))
