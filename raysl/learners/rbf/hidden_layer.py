"""The hidden layer of an RBF network: its widths, activations and output weights."""

from __future__ import annotations

import math

import numpy as np

from raysl.core.rows import Floats
from raysl.jit.simd import (
    add_multiple,
    gaussians,
    powered_distances,
    squared_distances,
    tight,
)
from raysl.learners.rbf.normal_equations import least_squares

_BLOCK = 64


@tight
def _fill_distances(points: Floats, centers: Floats, p: float, out: Floats) -> None:
    for j in range(len(centers)):
        powered_distances(points, centers[j], p, out[j])


def powered_between(X: Floats, centers: Floats, p: float) -> Floats:
    """Distances to the power ``p``: (centres, rows)."""
    out = np.empty((len(centers), len(X)))
    _fill_distances(np.array(X.T, order="C"), np.array(centers), float(p), out)
    return out


@tight
def fill_gammas(between: Floats, p: float, width: float, spare: Floats, gammas: Floats) -> None:
    """1 / (2 sigma^2), where sigma is ``width`` times the mean distance to two nearest centres.

    ``between`` holds the centres' distances to the power ``p``; its diagonal is overwritten.
    ``spare`` is (2, 2 k). A centre with no other to measure by gets 0: a constant activation.
    """
    k = len(gammas)
    powered, squared = spare[0], spare[1]
    first, second = powered[:k], powered[k:]
    for j in range(k):
        first[j] = second[j] = between[j, j] = np.inf
    for other in range(k):
        distances = between[other]
        for j in range(k):
            low, high, new = first[j], second[j], distances[j]
            loser = low if low > new else new  # min and max would not vectorise
            first[j], second[j] = low if low < new else new, high if high < loser else loser
    if k < 3:
        for j in range(k):
            first[j] = second[j] = first[j] if k == 2 else 0.0
    squared_distances(powered, p, squared)
    for j in range(k):
        sigma = width * (math.sqrt(squared[j]) + math.sqrt(squared[k + j])) / 2
        gammas[j] = 0.5 / (sigma * sigma) if sigma > 1e-150 else 0.0


def neighbour_gammas(centers: Floats, p: float, width: float) -> Floats:
    k = len(centers)
    gammas = np.empty(k)
    between = powered_between(centers, centers, p)
    fill_gammas(between, float(p), float(width), np.empty((2, 2 * k)), gammas)
    return gammas


@tight
def _activate(
    points: Floats, centers: Floats, gammas: Floats, p: float, spare: Floats, out: Floats
) -> None:
    """``spare`` holds each point's scale, and room for two more rows."""
    for j in range(len(centers)):
        powered_distances(points, centers[j], p, spare[1])
        squared_distances(spare[1], p, spare[2])
        gaussians(spare[2], gammas[j], spare[0], out[j])


def output_weights(
    X: Floats, targets: Floats, weights: Floats, centers: Floats, gammas: Floats, p: float
) -> Floats:
    """The pseudo-inverse's solution, (centres, outputs). A weight counts as so many copies."""
    spare, hidden = np.empty((3, len(X))), np.empty((len(centers), len(X)))
    spare[0] = np.sqrt(weights)
    _activate(np.array(X.T, order="C"), centers, gammas, float(p), spare, hidden)
    return least_squares(hidden, targets * spare[0][:, None])


@tight
def _forward(
    X: Floats,
    centers: Floats,
    gammas: Floats,
    p: float,
    weights: Floats,
    block: Floats,
    spare: Floats,
    hidden: Floats,
    out: Floats,
) -> None:
    # A last, short block is computed whole, so every row runs through the same instructions.
    total = spare[1]
    for start in range(0, len(X), _BLOCK):
        count = min(_BLOCK, len(X) - start)
        for i in range(count):
            for feature in range(len(block)):
                block[feature, i] = X[start + i, feature]
        _activate(block, centers, gammas, p, spare, hidden)
        for output in range(weights.shape[1]):
            for i in range(len(total)):
                total[i] = 0.0
            for j in range(len(centers)):
                add_multiple(weights[j, output], hidden[j], total)
            for i in range(count):
                out[start + i, output] = total[i]


def forward(X: Floats, centers: Floats, gammas: Floats, p: float, weights: Floats) -> Floats:
    """The network's outputs, (rows, outputs)."""
    out = np.empty((len(X), weights.shape[1]))
    # Copies are writable and C-ordered, so one compiled version serves every caller.
    centers, gammas, weights = (
        np.array(a, np.float64, order="C") for a in (centers, gammas, weights)
    )
    block, hidden = np.zeros((X.shape[1], _BLOCK)), np.empty((len(centers), _BLOCK))
    _forward(X, centers, gammas, float(p), weights, block, np.ones((3, _BLOCK)), hidden, out)
    return out
