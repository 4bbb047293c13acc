"""From support for each class to probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.core.rows import Floats, Ints


def normalised(support: Floats) -> Floats:
    """Scale the last axis to sum to 1. Entries become uniform where the sum is 0."""
    total = support.sum(axis=-1, keepdims=True)
    if (total > 0).all():
        return support / total
    return np.where(total > 0, support / np.where(total > 0, total, 1), 1 / support.shape[-1])


def balancing_factors(
    probabilities: Floats,
    shares: Floats,
    steps: int,
    weights: Floats | float = 1.0,
    most_factor: float | None = None,
) -> Floats:
    """A factor for each class, after which the classes have about ``shares`` of the rows.

    This is Sinkhorn's iteration. ``probabilities`` are (rows, classes), and ``weights`` (rows,).
    """
    factors = np.ones(len(shares))
    for _ in range(steps):
        factors = shares / ((weights / (probabilities @ factors)) @ probabilities + 1e-300) + 1e-300
        if most_factor is None:
            factors /= factors.max()
        else:  # the bound is on either side of their geometric mean
            factors /= np.exp(shares @ np.log(factors))
            factors = factors.clip(1 / most_factor, most_factor)
    return factors


def rebalanced(probabilities: Floats, shares: Floats, steps: int = 15) -> Floats:
    """``probabilities``, (rows, classes), scaled by their `balancing_factors`."""
    mass = probabilities + 1e-12
    mass *= balancing_factors(mass, shares, steps)
    return mass / mass.sum(axis=1, keepdims=True)


def share_thresholds(scores: Floats, shares: Floats, weights: Any) -> Floats:
    """For each column of ``scores``, a value that its share of the weighted rows exceed.

    A share of 0 or 1 gets a value well beyond all the scores.
    """
    pairs = zip(scores.T, shares, strict=True)
    found = [
        np.quantile(s, 1 - share, weights=weights, method="inverted_cdf") for s, share in pairs
    ]
    return np.array(found) + np.ptp(scores) / 2 * ((shares == 0) * 1.0 - (shares == 1))


def label_shares(y: Ints, n_classes: int) -> Floats:
    """The class shares of ``y``, (classes,), with James-Stein shrinkage towards uniform.

    The frequencies of a few labels are noisy, and imposing them on a pool mislabels whole clusters.
    """
    seen = np.bincount(y, minlength=n_classes) / len(y)
    equal = (seen > 0) / np.count_nonzero(seen)
    surprise = len(y) * np.square(seen - equal).sum() / equal.max()  # Pearson's statistic
    return seen + (equal - seen) * min(1, (np.count_nonzero(seen) - 1) / max(surprise, 1e-9))
