"""The validation error of an RBF network refitted with one more row, for many rows in turn.

The answers are those of a whole warm-started refit. But one row moves few centres, so only
their activations and their part of the Gram matrix are computed again, and nothing is allocated.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.jit.simd import (
    add_multiple,
    aligned_zeros,
    dot,
    gaussians,
    inner,
    padded,
    powered_distances,
    squared_distances,
    tight,
)
from raysl.learners.rbf.hidden_layer import fill_gammas
from raysl.learners.rbf.kmeans import Clustering, begin, is_off_center, settle
from raysl.learners.rbf.normal_equations import add_solution, factor


class _Work(NamedTuple):
    """Points run: training rows, the candidate, padding, validation rows, padding.

    As in `Clustering`, row ``j`` describes centre ``j`` as it started and ``k + j`` as it is now.
    """

    scale: Floats  # the square root of a point's weight; 1 for validation rows
    squared: Floats  # (2 k, points): squared distances
    hidden: Floats  # (2 k + 1, points): scaled activations, and last the scaled targets
    slot: Ints  # the current rows of ``hidden``
    residual: Floats
    centers: Floats  # (2, features, k): at the start, and now
    between: Floats  # (2, k, k)
    gammas: Floats  # (2, k)
    gram: Floats  # (2, k + 1, padded k); the last row is the right-hand side
    owner: Ints
    stale: Ints
    solution: Floats  # (padded k)
    spare: Floats  # (2, 2 k)


def validation_errors(
    centers: Floats,
    p: float,
    width: float,
    train: tuple[Floats, Floats, Floats],
    validation: tuple[Floats, Floats],
    candidates: tuple[Floats, Floats],
) -> Floats:
    """The RMSE on ``validation`` (X, y) after adding each candidate to ``train`` (X, y, weights).

    NaN marks a candidate whose activations are too ill-conditioned for this kernel.
    """
    (X, y, weights), (X_val, y_val) = train, validation
    (k, d), n, held = centers.shape, len(X), len(X_val)
    split, wide = padded(n + 1), padded(k)
    size = split + padded(held)
    points, mass = np.zeros((size, d)), np.zeros(size)
    hidden = aligned_zeros(2 * k + 1, size)
    points[:n], mass[:n], hidden[-1, :n] = X, weights, y
    rows = slice(split, split + held)
    points[rows], mass[rows], hidden[-1, rows] = X_val, 1.0, y_val
    work = _Work(
        scale=np.sqrt(mass, out=aligned_zeros(size)),
        squared=aligned_zeros(2 * k, size),
        hidden=hidden,
        slot=np.empty(k, np.int64),
        residual=aligned_zeros(size),
        centers=np.empty((2, d, k)),
        between=np.empty((2, k, k)),
        gammas=np.empty((2, k)),
        gram=aligned_zeros(2, k + 1, wide),
        owner=np.empty(split, np.int64),
        stale=np.empty(k, np.int64),
        solution=aligned_zeros(wide),
        spare=np.empty((2, 2 * k)),
    )
    hidden[-1] *= work.scale
    X_new, y_new = candidates
    state, sums = Clustering.of(points, mass[:split], centers), np.empty(len(y_new))
    _prepare(state, work, float(p), float(width))
    _validate(state, work, n, float(p), float(width), X_new, y_new, sums)
    return np.sqrt(sums / held)


@tight
def _prepare(state: Clustering, work: _Work, p: float, width: float) -> None:
    """Everything about the network without a candidate."""
    k, split, hidden, gram = len(state.slot), len(state.owner), work.hidden, work.gram[0]
    begin(state, p)
    for i in range(split):
        work.owner[i] = state.owner[i]
    for now in range(2):
        for feature in range(len(state.mean)):
            for j in range(k):
                work.centers[now, feature, j] = state.centers[j, feature]
        for j in range(k):
            powered_distances(work.centers[now], state.centers[j], p, work.between[now, j])
    fill_gammas(work.between[0], p, width, work.spare, work.gammas[0])
    for j in range(k):
        work.stale[j] = is_off_center(state, j)
        squared_distances(state.powered[j], p, work.squared[j])
        gaussians(work.squared[j], work.gammas[0, j], work.scale, hidden[j])
        gram[k, j] = dot(hidden[-1], hidden[j], split)
        for i in range(j + 1):
            gram[i, j] = gram[j, i] = dot(hidden[i], hidden[j], split)


@tight
def _validate(
    state: Clustering,
    work: _Work,
    n: int,
    p: float,
    width: float,
    X: Floats,
    y: Floats,
    out: Floats,
) -> None:
    split = len(state.owner)
    state.weights[n] = work.scale[n] = 1.0
    for row in range(len(X)):
        work.hidden[-1, n] = y[row]
        _place(state, work, n, p, X[row])
        settle(state, p)
        _update_hidden(state, work, n, p, width)
        _update_gram(work, n, split)
        out[row] = _squared_error(work, split)


@inner
def _place(state: Clustering, work: _Work, n: int, p: float, x: Floats) -> None:
    """Undo the last candidate, and make ``x`` point ``n``."""
    k = len(state.slot)
    powered, squared = work.spare[0, :k], work.spare[1, :k]
    powered_distances(work.centers[0], x, p, powered)
    squared_distances(powered, p, squared)
    nearest = 0
    for j in range(k):
        if state.slot[j] != j:
            state.slot[j] = j
            for feature in range(len(x)):
                original = work.centers[0, feature, j]
                state.centers[j, feature] = work.centers[1, feature, j] = original
            for other in range(k):
                work.between[1, j, other] = work.between[1, other, j] = work.between[0, j, other]
        state.stale[j] = work.stale[j]
        state.powered[j, n], work.squared[j, n] = powered[j], squared[j]
        if powered[j] < powered[nearest]:
            nearest = j
    owner, start = state.owner, work.owner
    for i in range(len(owner)):
        owner[i] = start[i]
    for feature in range(len(x)):
        state.points[feature, n] = x[feature]
    owner[n], state.stale[nearest] = nearest, True


@inner
def _update_hidden(state: Clustering, work: _Work, n: int, p: float, width: float) -> None:
    """New activations for the centres that moved, and for those whose width they changed."""
    k, between, gammas = len(state.slot), work.between[1], work.gammas[1]
    for j in range(k):
        if state.slot[j] != j:
            for feature in range(len(state.mean)):
                work.centers[1, feature, j] = state.centers[j, feature]
    for j in range(k):
        if state.slot[j] != j:
            squared_distances(state.powered[k + j], p, work.squared[k + j])
            powered_distances(work.centers[1], state.centers[j], p, between[j])
            for other in range(k):
                between[other, j] = between[j, other]
    fill_gammas(between, p, width, work.spare, gammas)
    for j in range(k):
        if state.slot[j] != j or gammas[j] != work.gammas[0, j]:
            work.slot[j] = k + j
            gaussians(work.squared[state.slot[j]], gammas[j], work.scale, work.hidden[k + j])
        else:
            work.slot[j] = j
            work.hidden[j, n] = math.exp(-gammas[j] * work.squared[j, n])


@inner
def _update_gram(work: _Work, n: int, split: int) -> None:
    """Add the candidate's activations to it, and compute the changed centres' entries anew."""
    k, slot, hidden, gram, added = (
        len(work.slot),
        work.slot,
        work.hidden,
        work.gram[1],
        work.solution,
    )
    for j in range(len(added)):
        added[j] = hidden[slot[j], n] if j < k else 0.0
    for i in range(k + 1):
        old, new, multiple = work.gram[0, i], gram[i], added[i] if i < k else hidden[-1, n]
        for j in range(len(added)):
            new[j] = old[j] + multiple * added[j]
    for j in range(k):
        if slot[j] != j:
            changed = hidden[k + j]
            gram[k, j] = dot(changed, hidden[-1], split)
            for i in range(k):
                if i >= j or slot[i] == i:
                    gram[i, j] = gram[j, i] = dot(changed, hidden[slot[i]], split)


@inner
def _squared_error(work: _Work, split: int) -> float:
    """Solve for the output weights, and sum the validation rows' squared errors."""
    k, gram, solution = len(work.slot), work.gram[1], work.solution
    reciprocals, right = work.spare[0, :k], gram[k]
    passes = factor(gram, reciprocals)
    for j in range(len(solution)):
        solution[j] = 0.0
    for left in range(passes, 0, -1):
        add_solution(gram, reciprocals, right, solution)
        # Until the last pass it is the training rows' residual that is wanted, to refine with.
        start, stop = (split, len(work.scale)) if left == 1 else (0, split)
        residual, targets = work.residual[start:stop], work.hidden[-1, start:stop]
        for i in range(len(residual)):
            residual[i] = targets[i]
        for j in range(k):
            add_multiple(-solution[j], work.hidden[work.slot[j], start:stop], residual)
        if left == 1:
            return dot(residual, residual, len(residual))
        for j in range(k):
            right[j] = dot(work.hidden[work.slot[j]], residual, split)
    return np.nan
