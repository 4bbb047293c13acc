"""A later labeled file may correct the label of an earlier file's row."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.rows import Ints
from raysl.schema.names import name_key


def corrected_rows(X: pa.Table, y: NDArray[Any], ids: Any, files: NDArray[Any]) -> Ints:
    """The rows whose id gets another label in a later file.

    Files that each number their rows from 0 share ids, so most values must agree too.
    """
    latest: dict[Any, list[int]] = {}
    corrected = []
    labeled = [at for at, label in enumerate(y.tolist()) if label is not None and label == label]
    for row, name in zip(labeled, ids.take(labeled).to_pylist(), strict=True):
        earlier = latest.setdefault(name, []) if name not in (None, "") else []
        for other in [at for at in earlier if files[at] < files[row] and y[at] != y[row]]:
            if _is_same_row(X, other, row):
                corrected.append(other)
                earlier.remove(other)
        earlier.append(row)
    return np.array(sorted(corrected), np.int64)


def _is_same_row(X: pa.Table, one: int, other: int) -> bool:
    agree = [_is_close(column[one].as_py(), column[other].as_py()) for column in X.columns]
    return sum(agree) >= 0.95 * len(agree)


def _is_close(a: Any, b: Any) -> bool:
    """As close as a spreadsheet's rounding leaves a value."""
    try:
        return bool(np.allclose(a, b, rtol=1e-3, atol=1e-9, equal_nan=True))
    except (TypeError, ValueError):
        return name_key(str(a or "")) == name_key(str(b or ""))
