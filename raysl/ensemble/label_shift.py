"""Estimate the class shares of unlabeled rows under label shift."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.ensemble.shares import normalised

POWERS = 1.1 ** np.arange(-3, 13)
MOST_CLASSES, FEWEST_ROWS = 30, 10  # limits for `anchors`; rows are counted in the rarest class


def shares_by_em(outputs: Floats, trained: Floats, power: float = 1.0) -> Floats:
    """The class shares, (classes,), of maximum likelihood (Saerens et al., 2002).

    ``outputs`` is (rows, classes). ``trained``, (classes,), are the shares that they assume.
    """
    likelihoods, shares = (outputs / trained) ** power, trained
    for _ in range(500):
        before = shares
        shares = shares * ((1 / (likelihoods @ shares)) @ likelihoods) / len(outputs)
        if np.abs(shares - before).max() < 0.01 / len(outputs):
            break
    return normalised(shares.clip(0.5 / len(outputs))[None])[0]


def anchors(held_out: Floats, y: Ints) -> Floats | None:
    """Thresholds and the rates at which classes reach them, (1 + classes, classes).

    Row 0 is each class's median probability among its rows of ``held_out``, (rows, classes). Row
    ``1 + k`` is how often rows of class ``k`` reach each median. Other classes seldom do, so a few
    rows estimate these rates well. None with too many classes or too few rows.
    """
    classes = np.arange(held_out.shape[1])
    if len(classes) > MOST_CLASSES or np.bincount(y, minlength=len(classes)).min() < FEWEST_ROWS:
        return None
    medians = np.array([np.median(held_out[y == k, k]) for k in classes])
    counts = np.array([(held_out[y == k] >= medians).sum(axis=0) for k in classes])
    # Discount one false positive per cell: one in 100 labels would cancel a class with a 1% share.
    counts = (counts - 1 + np.eye(len(classes))).clip(0)
    return np.vstack([medians, counts / np.bincount(y)[:, None]])


def estimate(outputs: Floats, trained: Floats, anchored: Floats | None) -> tuple[Floats, float]:
    """The class shares, (classes,), and a power that calibrates the likelihoods.

    EM relies on extreme probabilities, which few labels cannot calibrate: a slightly underconfident
    model finds no row of a rare class. Counting the rows above the `anchors` needs no calibration,
    so the power is chosen to bring EM closest to that count.
    """
    from scipy.optimize import nnls

    if anchored is None:
        return shares_by_em(outputs, trained), 1.0
    counted = nnls(anchored[1:].T, (outputs >= anchored[0]).mean(axis=0))[0]
    # The commonest class takes the rest: its own count is the least exact.
    counted[counted.argmax()] += 1 - counted.sum()
    found = [(shares_by_em(outputs, trained, power), float(power)) for power in POWERS]
    return min(found, key=lambda pair: np.square(pair[0] ** 0.5 - counted.clip(0) ** 0.5).sum())
