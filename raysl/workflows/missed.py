"""Classes that a model hardly ever finds, which a low error can hide."""

from __future__ import annotations

from typing import Any

import numpy as np

LOW_RECALL, FEWEST_ROWS = 0.2, 5


def missed_classes(picture: dict[str, Any] | None, n_known: int | None = None) -> list[str]:
    """A warning, if the confusion matrix in ``picture`` shows any.

    The model has only the first ``n_known`` of its classes.
    """
    counts = np.array((picture or {}).get("confusion", [[]]))
    found = {
        k: f"{picture['classes'][k]!r} ({row[k]} of {row.sum()})"
        for k, row in enumerate(counts)
        if picture and row.sum() >= FEWEST_ROWS and row[k] < LOW_RECALL * row.sum()
    }
    is_known = n_known is None or any(k < n_known for k in found)
    hint = "Label more such rows" + ", or aim at them with --metric balanced_accuracy" * is_known
    named = ", ".join([*found.values()][:5])
    return [f"The model hardly ever finds {named}. {hint}."] if found else []
