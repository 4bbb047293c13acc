"""A sum of one curve a column, tabulated so that its cost does not grow with the training rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints
from raysl.core.stored import require, require_array, stored
from raysl.jit.compile import frozen, kernel

KNOTS = 256


@kernel(_nrt=False)
def _add(X: Any, columns: Any, low: Any, step: Any, values: Any, scores: Any) -> None:
    last = values.shape[1] - 1
    for row in range(len(X)):
        for j in range(len(columns)):
            place = (X[row, np.uintp(columns[j])] - low[j]) / step[j]
            place = min(place, last) if place > 0 else 0.0
            knot = min(int(place), last - 1)
            left, right = np.uintp(knot), np.uintp(knot + 1)
            for k in range(scores.shape[1]):
                start = values[j, left, k]
                scores[row, k] += start + (place - knot) * (values[j, right, k] - start)


@stored("curves")
@dataclass(frozen=True, eq=False)
class Curves:
    """Linear between evenly spaced knots, and flat beyond them."""

    columns: Ints
    low: Floats  # (columns,): the first knot
    step: Floats
    values: NDArray[np.float32]  # (columns, knots, scores)

    def add_to(self, scores: Floats, X: NDArray[Any]) -> None:
        """``scores`` is (rows, scores). The owner has checked it and X's width with `fits`."""
        columns, low, step, values = map(frozen, (self.columns, self.low, self.step, self.values))
        _add(frozen(X, np.float32), columns, low, step, values, scores)

    def fits(self, width: int, n_scores: int) -> bool:
        return bool(self.columns.max(initial=0) < width and self.values.shape[2] == n_scores)

    def check(self) -> None:
        require_array(self.columns, "columns", np.int64, (None,), below=2**31)
        require_array(self.low, "low", np.float64, self.columns.shape)
        require_array(self.step, "step", np.float64, self.columns.shape)
        require_array(self.values, "values", np.float32, (len(self.columns), None, None))
        require(self.values.shape[1] > 1 and (self.step > 0).all(), "knots in order")
