"""Classes that a model hardly ever finds, which a low error can hide."""

from __future__ import annotations

from typing import Any

import numpy as np

LOW_RECALL, FEWEST_ROWS = 0.2, 5


def missed_classes(picture: dict[str, Any] | None) -> list[str]:
    """A warning, if the confusion matrix in ``picture`` shows any."""
    counts = np.array((picture or {}).get("confusion", [[]]))
    found = [
        f"{picture['classes'][k]!r} ({row[k]} of {row.sum()})"
        for k, row in enumerate(counts)
        if picture and row.sum() >= FEWEST_ROWS and row[k] < LOW_RECALL * row.sum()
    ]
    hint = "Label more such rows, or aim at them with --metric balanced_accuracy."
    return [f"The model hardly ever finds {', '.join(found[:5])}. {hint}"] if found else []
