"""Lloyd's k-means with a Minkowski distance, which redoes only the clusters that changed."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints
from raysl.jit.lanes import LANES, filled, if_less, load, store
from raysl.jit.simd import aligned_zeros, inner, padded, powered_distances, tight

# Means minimise no Minkowski distance but the Euclidean, so the iteration can cycle.
MAX_UPDATES = 30


class Clustering(NamedTuple):
    """The arrays that the iteration works in.

    ``powered`` has two rows a centre: row ``j`` for where it started, and row ``k + j`` for
    where it moved. ``slot[j]`` is the current one, so undoing a move copies nothing.
    """

    points: Floats  # (features, points); those past ``weights`` only get their distances
    weights: Floats
    centers: Floats  # (k, features)
    powered: Floats  # (2 k, points): distances to the power p
    slot: Ints
    owner: Ints  # each weighted point's centre
    stale: NDArray[np.bool_]  # centres that may differ from their points' mean
    closest: Floats
    mean: Floats

    @staticmethod
    def of(points: Floats, weights: Floats, centers: Floats) -> Clustering:
        k, count, size = len(centers), len(weights), padded(len(points))
        by_feature = aligned_zeros(points.shape[1], size)
        by_feature[:, : len(points)] = points.T
        return Clustering(
            by_feature,
            np.array(weights, np.float64),
            np.array(centers, np.float64, order="C"),
            aligned_zeros(2 * k, size),
            np.arange(k),
            np.zeros(count, np.int64),
            np.ones(k, np.bool_),
            aligned_zeros(size),
            np.empty(points.shape[1]),
        )


@inner
def assign(state: Clustering) -> bool:
    """Assign each point to its nearest centre, the first on ties. True if any changed."""
    owner, size = state.owner, len(state.closest)
    for first in range(0, len(owner), LANES):
        gap, closest = filled(state.closest, np.inf), filled(state.closest, 0.0)
        for j in range(len(state.slot)):
            powered = load(state.powered, state.slot[j] * size + first)
            closest = if_less(powered, gap, filled(state.closest, float(j)), closest)
            gap = if_less(powered, gap, powered, gap)
        store(state.closest, first, closest)
    changed = False
    for i in range(len(owner)):
        new = int(state.closest[i])
        if new != owner[i] and state.weights[i] > 0:
            state.stale[new] = state.stale[owner[i]] = changed = True
            owner[i] = new
    return changed


@inner
def is_off_center(state: Clustering, j: int) -> bool:
    """Whether cluster ``j``'s mean, left in ``state.mean``, differs from its centre."""
    mean, total = state.mean, 0.0
    for feature in range(len(mean)):
        mean[feature] = 0.0
    for i in range(len(state.owner)):
        if state.owner[i] == j:
            total += state.weights[i]
            for feature in range(len(mean)):
                mean[feature] += state.weights[i] * state.points[feature, i]
    if total == 0:  # an empty cluster keeps its centre
        return False
    differs = False
    for feature in range(len(mean)):
        mean[feature] /= total
        differs |= mean[feature] != state.centers[j, feature]
    return differs


@tight
def begin(state: Clustering, p: float) -> None:
    for j in range(len(state.slot)):
        powered_distances(state.points, state.centers[j], p, state.powered[j])
    assign(state)


@tight
def settle(state: Clustering, p: float) -> None:
    """Move centres to their means and reassign points, until nothing changes."""
    k = len(state.slot)
    for _ in range(MAX_UPDATES):
        for j in range(k):
            if state.stale[j] and is_off_center(state, j):
                for feature in range(len(state.mean)):
                    state.centers[j, feature] = state.mean[feature]
                state.slot[j] = k + j
                powered_distances(state.points, state.centers[j], p, state.powered[k + j])
            state.stale[j] = False
        if not assign(state):
            break


def kmeans(X: Floats, weights: Floats, start: Floats, p: float = 2.0) -> Floats:
    """The centres, (centres, features), that Lloyd's iteration reaches from ``start``."""
    state = Clustering.of(X, weights, start)
    begin(state, float(p))
    settle(state, float(p))
    return state.centers


def random_centers(X: Floats, count: int, rng: np.random.Generator) -> Floats:
    """``count`` distinct rows, or as many as there are."""
    distinct: dict[bytes, int] = {}
    for row in rng.permutation(len(X)):
        distinct.setdefault((X[row] + 0.0).tobytes(), row)  # + 0.0 makes -0.0 equal 0.0
        if len(distinct) == count:
            break
    return X[list(distinct.values())]
