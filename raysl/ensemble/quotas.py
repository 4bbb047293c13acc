"""How many rows of each class a member picks in a round."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Ints


def class_quotas(y: Ints, n_classes: int, growth: int) -> Ints:
    """Split ``growth`` into quotas, (classes,), by the frequencies in ``y``, at least one each.

    Rows left over by rounding go to the largest remainders, then to the lower class.
    """
    share = growth * np.bincount(y, minlength=n_classes) / len(y)
    quotas = np.maximum(np.floor(share + 1e-9).astype(np.int64), 1)
    spare = growth - int(quotas.sum())
    quotas[np.argsort(quotas - share, kind="stable")[: max(spare, 0)]] += 1
    for _ in range(-spare):  # the minimum of one per class exceeded the total
        if quotas.max() > 1:
            quotas[np.where(quotas > 1, quotas - share, -np.inf).argmax()] -= 1
    return quotas
