"""Cross-validation on few labels: folds that tolerate tiny classes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Ints

FOLDS = 5


def deal_folds(
    y: NDArray[Any], n_classes: int, rng: np.random.Generator, count: int = FOLDS
) -> Ints:
    """Each row's fold. Rows are dealt out class by class, so no fold takes all of a class."""
    order = rng.permutation(len(y))
    if n_classes:
        order = order[np.argsort(y[order], kind="stable")]
    folds = np.empty(len(y), np.int64)
    folds[order] = np.arange(len(y)) % count
    return folds


def deal_groups(groups: Ints, rng: np.random.Generator, count: int = FOLDS) -> Ints:
    """Each row's fold. The largest group that is left goes to the smallest fold."""
    sizes, order = np.bincount(groups), rng.permutation(groups.max() + 1)
    totals, folds = np.zeros(min(count, len(sizes)), np.int64), np.empty(len(sizes), np.int64)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        folds[group] = totals.argmin()
        totals[folds[group]] += sizes[group]
    return folds[groups]
