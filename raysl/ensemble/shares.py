"""From support for each class to probabilities."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints


def normalised(support: Floats) -> Floats:
    """Shares along the last axis; equal ones where there is no support at all."""
    total = support.sum(axis=-1, keepdims=True)
    if (total > 0).all():
        return support / total
    return np.where(total > 0, support / np.where(total > 0, total, 1), 1 / support.shape[-1])


def label_shares(y: Ints, n_classes: int) -> Floats:
    """The labels' class shares, shrunk towards equality by as much as chance explains.

    Forcing a few labels' chance frequencies on a pool mislabels whole clusters. The shrinkage is
    James and Stein's.
    """
    seen = np.bincount(y, minlength=n_classes) / len(y)
    equal = (seen > 0) / np.count_nonzero(seen)
    surprise = len(y) * np.square(seen - equal).sum() / equal.max()  # Pearson's statistic
    return seen + (equal - seen) * min(1, (np.count_nonzero(seen) - 1) / max(surprise, 1e-9))
