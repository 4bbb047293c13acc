"""The validation error of an RBF network refitted with one more row, for many rows in turn.

The answers are those of a whole warm-started refit. But one row moves few centres, so only
their activations and their part of the Gram matrix are computed again, and nothing is allocated.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.learners.kmeans import Clustering, begin, is_off_center, settle
from raysl.learners.rbf_kernels import fill_gammas, powered_between
from raysl.learners.simd import (
    add_multiple,
    dot,
    gaussians,
    powered_distances,
    squared_distances,
    tight,
)

_LANES = 16  # lengths are padded to whole unrolled vector steps
# Bounds on the Gram matrix's condition number: up to the first the normal equations are exact
# enough, up to the second iterative refinement repairs them, and beyond it an SVD is needed.
_REFINE_ABOVE, _GIVE_UP_ABOVE = 1e7, 1e14


class _Work(NamedTuple):
    """Points run: training rows, the candidate, padding, validation rows, padding.

    As in `Clustering`, row ``j`` describes centre ``j`` as it started and ``k + j`` as it is now.
    """

    scale: Floats  # the square root of a point's weight; 1 for validation rows
    squared: Floats  # (2 k, points): squared distances
    hidden: Floats  # (2 k + 1, points): scaled activations, and last the scaled targets
    slot: Ints  # (k + 1): the current rows of ``hidden``
    residual: Floats
    centers: Floats  # (2, features, k): at the start, and now
    between: Floats  # (2, k, k)
    gammas: Floats  # (2, k)
    gram: Floats  # (2, k + 1, k + 1): lower triangles; the last row is the right-hand side
    inverse: Floats  # (k, k): the transposed inverse of the Cholesky factor
    owner: Ints
    stale: Ints
    vectors: Floats  # (4, k)
    spare: Floats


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
    split = -(-(n + 1) // _LANES) * _LANES
    size = split - (-held // _LANES) * _LANES
    points, mass = np.zeros((size, d)), np.zeros(split)
    points[:n], points[split : split + held], mass[:n] = X, X_val, weights
    scale, hidden = np.zeros(size), np.empty((2 * k + 1, size))
    scale[:n], scale[split : split + held] = np.sqrt(weights), 1.0
    hidden[-1] = 0.0
    hidden[-1, :n], hidden[-1, split : split + held] = y * scale[:n], y_val
    work = _Work(
        scale,
        np.empty((2 * k, size)),
        hidden,
        np.append(np.arange(k), 2 * k),
        np.empty(size),
        np.array([centers.T] * 2, order="C"),
        np.array([powered_between(centers, centers, p)] * 2),
        np.empty((2, k)),
        np.empty((2, k + 1, k + 1)),
        np.empty((k, k)),
        np.empty(split, np.int64),
        np.empty(k, np.int64),
        np.empty((4, k)),
        np.empty((2, 2 * k)),
    )
    X_new, y_new = (np.array(part, np.float64, order="C") for part in candidates)
    state, sums = Clustering.of(points, mass, centers), np.empty(len(y_new))
    _prepare(state, work, float(p), float(width))
    _validate(state, work, n, float(p), float(width), X_new, y_new, sums)
    return np.sqrt(sums / held)


@tight
def _prepare(state: Clustering, work: _Work, p: float, width: float) -> None:
    """Everything about the network without a candidate."""
    k, split = len(state.slot), len(state.owner)
    begin(state, p)
    fill_gammas(work.between[0], p, width, work.spare, work.gammas[0])
    for i in range(split):
        work.owner[i] = state.owner[i]
    for j in range(k):
        work.stale[j] = is_off_center(state, j)
        squared_distances(state.powered[j], p, work.squared[j])
        gaussians(work.squared[j], work.gammas[0, j], work.scale, work.hidden[j])
    for i in range(k + 1):
        for j in range(i + 1):
            work.gram[0, i, j] = dot(work.hidden[work.slot[i]], work.hidden[work.slot[j]], split)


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
        if _solve(work, split):
            _fill_residual(work, split, len(work.scale))
            errors = work.residual[split:]
            out[row] = dot(errors, errors, len(errors))
        else:
            out[row] = np.nan


@tight
def _place(state: Clustering, work: _Work, n: int, p: float, x: Floats) -> None:
    """Undo the last candidate, and make ``x`` point ``n``."""
    k = len(state.slot)
    powered, squared = work.vectors[0], work.vectors[1]
    powered_distances(work.centers[0], x, p, powered)
    squared_distances(powered, p, squared)
    nearest = 0
    for j in range(k):
        if state.slot[j] != j:
            state.slot[j] = j
            for feature in range(len(x)):
                state.centers[j, feature] = work.centers[1, feature, j] = work.centers[
                    0, feature, j
                ]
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


@tight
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


@tight
def _update_gram(work: _Work, n: int, split: int) -> None:
    k, slot, hidden = len(work.inverse), work.slot, work.hidden
    for i in range(k + 1):
        row, changed = hidden[slot[i]], k <= slot[i] < 2 * k
        for j in range(min(i + 1, k)):
            if changed or slot[j] != j:
                work.gram[1, i, j] = dot(row, hidden[slot[j]], split)
            else:
                work.gram[1, i, j] = work.gram[0, i, j] + row[n] * hidden[j, n]


@tight
def _factor(gram: Floats, inverse: Floats) -> float:
    """Cholesky in place, and the factor's inverse. Returns a bound on the condition number."""
    k = len(inverse)
    trace = inverse_trace = 0.0
    for j in range(k):
        trace += gram[j, j]
        pivot = gram[j, j] - dot(gram[j], gram[j], j)
        if not pivot > 0:
            return np.inf
        reciprocal = 1 / math.sqrt(pivot)
        for i in range(j + 1, k):
            gram[i, j] = (gram[i, j] - dot(gram[i], gram[j], j)) * reciprocal
            inverse[i, j] = 0.0
        inverse[j, j] = reciprocal
        inverse_trace += reciprocal * reciprocal
        for i in range(j):
            inverse[i, j] = -dot(inverse[i, i:], gram[j, i:], j - i) * reciprocal
            inverse_trace += inverse[i, j] * inverse[i, j]
    return trace * inverse_trace


@tight
def _solve(work: _Work, split: int) -> bool:
    """Least squares into ``work.vectors[0]``. False if it cannot be trusted."""
    k, inverse = len(work.inverse), work.inverse
    condition = _factor(work.gram[1], inverse)
    if not condition < _GIVE_UP_ABOVE:
        return False
    solution, right, half = work.vectors[0], work.vectors[1], work.vectors[2]
    for j in range(k):
        solution[j], right[j] = 0.0, work.gram[1, k, j]
    # Each pass shrinks the error by about the condition number times the rounding unit.
    error = 1.0
    while True:
        for j in range(k):
            half[j] = 0.0
        for j in range(k):
            add_multiple(right[j], inverse[j], half)
        for j in range(k):
            solution[j] += dot(inverse[j], half, k)
        error *= condition * 1e-16
        if error < _REFINE_ABOVE * 1e-16:
            return True
        _fill_residual(work, 0, split)
        for j in range(k):
            right[j] = dot(work.hidden[work.slot[j]], work.residual, split)


@tight
def _fill_residual(work: _Work, start: int, stop: int) -> None:
    """Targets less the current solution's outputs, for the points from ``start`` to ``stop``."""
    residual, targets = work.residual[start:stop], work.hidden[-1, start:stop]
    for i in range(len(residual)):
        residual[i] = targets[i]
    for j in range(len(work.inverse)):
        add_multiple(-work.vectors[0, j], work.hidden[work.slot[j], start:stop], residual)
