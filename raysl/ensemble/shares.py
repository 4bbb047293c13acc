"""From support for each class to probabilities."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats


def normalised(support: Floats) -> Floats:
    """Shares along the last axis; equal ones where there is no support at all."""
    total = support.sum(axis=-1, keepdims=True)
    return np.where(total > 0, support / np.where(total > 0, total, 1), 1 / support.shape[-1])
