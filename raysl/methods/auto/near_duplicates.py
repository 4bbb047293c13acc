"""Whether near-copies of held-out rows in other folds flatter the validation."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Ints, Matrix
from raysl.data.labels.known_rows import sketch
from raysl.learners.neighbors.exact import nearest

CLOSE, MANY, FEWEST_ROWS = 0.2, 0.25, 30


def near_duplicate_warning(X: Matrix, folds: Ints) -> str | None:
    """A near-copy is far closer than the row's tenth neighbour. In few columns all rows are."""
    if len(folds) < FEWEST_ROWS or X.shape[1] < 4:
        return None
    some = slice(None, None, 1 + len(folds) // 5000)
    points, folds = sketch(X[some]), folds[some]
    found, distances = nearest(points, points, 21)
    across = np.where(folds[found] != folds[:, None], distances, np.inf).min(axis=1)
    share = np.mean(across[folds >= 0] < CLOSE * distances[folds >= 0, -1])
    if share < MANY:
        return None
    return (
        f"{share:.0%} of the validated rows have a near-copy in another fold, so the "
        "cross-validated score may be far better than on new data. If rows belong together, as "
        "those of one customer do, name that column with --group (groups= in Python)."
    )
