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
