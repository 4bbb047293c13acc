"""The class shares of unlabeled rows, when the labels had other ones."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.ensemble.shares import normalised

POWERS = 1.1 ** np.arange(-3, 13)
MOST_CLASSES, FEWEST_ROWS = 30, 10  # for anchors; the rows are those of the rarest class


def shares_by_em(outputs: Floats, trained: Floats, power: float = 1.0) -> Floats:
    """The shares under which ``outputs`` are likeliest (Saerens et al., 2002). ``trained`` are the
    shares that the outputs assume."""
    likelihoods, shares = (outputs / trained) ** power, trained
    for _ in range(500):
        before = shares
        shares = shares * ((1 / (likelihoods @ shares)) @ likelihoods) / len(outputs)
        if np.abs(shares - before).max() < 0.01 / len(outputs):
            break
    return normalised(shares.clip(0.5 / len(outputs))[None])[0]


def anchors(held_out: Floats, y: Ints) -> Floats | None:
    """Each class's median held-out probability, and below that row, how often the rows of each
    class reach each median. Other classes seldom do, so few rows measure these rates well."""
    classes = np.arange(held_out.shape[1])
    if len(classes) > MOST_CLASSES or np.bincount(y, minlength=len(classes)).min() < FEWEST_ROWS:
        return None
    medians = np.array([np.median(held_out[y == k, k]) for k in classes])
    counts = np.array([(held_out[y == k] >= medians).sum(axis=0) for k in classes])
    # One stray among a hundred labels would explain away a whole class of one percent.
    counts = (counts - 1 + np.eye(len(classes))).clip(0)
    return np.vstack([medians, counts / np.bincount(y)[:, None]])


def estimate(outputs: Floats, trained: Floats, anchored: Floats | None) -> tuple[Floats, float]:
    """The shares, and a power that calibrates the likelihoods.

    EM trusts the extreme probabilities, which few labels cannot calibrate, and a slightly timid
    model then finds no row of a rare class. Counting the rows beyond the anchors needs no
    calibration, so the power is that with which EM comes nearest to the count.
    """
    from scipy.optimize import nnls

    if anchored is None:
        return shares_by_em(outputs, trained), 1.0
    counted = nnls(anchored[1:].T, (outputs >= anchored[0]).mean(axis=0))[0]
    # The commonest class takes the rest: its own count is the least exact.
    counted[counted.argmax()] += 1 - counted.sum()
    found = [(shares_by_em(outputs, trained, power), float(power)) for power in POWERS]
    return min(found, key=lambda own: np.square(own[0] ** 0.5 - counted.clip(0) ** 0.5).sum())
