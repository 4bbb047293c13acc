"""What the labels-only and the sample's candidates see of the preprocessed rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import require_array, stored
from raysl.data.features import scaling
from raysl.learners.matrices import as_numbers, dense


@stored("selected")
@dataclass(frozen=True, eq=False)
class Selected:
    """Some views of rows with text or images. Only words stay sparse."""

    columns: Ints
    densely: bool

    def __call__(self, X: Matrix) -> Matrix:
        return dense(X[:, self.columns]) if self.densely else X[:, self.columns]

    def check(self) -> None:
        require_array(self.columns, "columns", np.int64, (None,), below=2**31)


@stored("standardized")
@dataclass(frozen=True, eq=False)
class Standardized:
    """Scales by the labeled rows. The pool's scales suit a graph, but with heavy tails they hide
    from a kernel or a linear model the differences that the labels do have."""

    center: Floats
    scale: Floats

    @staticmethod
    def of(X: Matrix, n_numbers: int) -> Standardized | None:
        """The columns after the first ``n_numbers`` are indicators, and stay as they are."""
        if is_sparse(X) or not n_numbers:
            return None
        center, scale = np.zeros(X.shape[1]), np.ones(X.shape[1])
        numbers = X[:, :n_numbers].astype(np.float64)
        varies = np.ptp(numbers, axis=0) > 0
        center[:n_numbers] = numbers.mean(axis=0)
        scale[:n_numbers] = varies / np.where(varies, numbers.std(axis=0), 1)
        return Standardized(center, scale)

    def __call__(self, X: Matrix) -> Matrix:
        X = as_numbers(X, len(self.scale))
        scaling.apply([X], self.center, self.scale, out := np.empty(X.shape, np.float32))
        return out

    def check(self) -> None:
        require_array(self.scale, "scale", np.float64, (None,))
        require_array(self.center, "center", np.float64, self.scale.shape)
