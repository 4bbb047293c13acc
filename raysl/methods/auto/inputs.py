"""Column selections and bounds applied to the preprocessed rows before a candidate."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.data.features import scaling
from raysl.data.features.encoder import Encoder
from raysl.learners.matrices import as_numbers, dense

# Clipping margins beyond the labeled range, as multiples of it. Wider for regression trends.
CLASS_MARGIN, VALUE_MARGIN = 0.5, 2.0
SPARSE_BOUND = 100.0  # times a column's largest labeled value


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


@stored("span")
@dataclass(frozen=True, eq=False)
class Span:
    """The outputs of one of a model's two encoders."""

    start: int
    stop: int
    densely: bool

    def __call__(self, X: Matrix) -> Matrix:
        part = X[:, self.start : self.stop]
        return np.ascontiguousarray(dense(part)) if self.densely else part

    def check(self) -> None:
        require(type(self.start) is type(self.stop) is int, "a span of whole numbers")


@stored("bounded")
@dataclass(frozen=True, eq=False)
class Bounded:
    """Clips numeric columns to near their labeled range. Otherwise one extreme value would
    dominate every distance and linear score."""

    low: NDArray[np.float32]
    high: NDArray[np.float32]

    @staticmethod
    def of(X: Matrix, encoder: Encoder, n_classes: int) -> Bounded | None:
        if not (count := len(encoder.scale)):
            return None
        low, high = (np.full(X.shape[1], side, np.float32) for side in (-np.inf, np.inf))
        if encoder.layout.is_sparse:
            return Bounded(low.clip(-SPARSE_BOUND), high.clip(max=SPARSE_BOUND))
        numbers = dense(X[:, :count])
        margin = (CLASS_MARGIN if n_classes else VALUE_MARGIN) * np.ptp(numbers, axis=0)
        low[:count], high[:count] = numbers.min(axis=0) - margin, numbers.max(axis=0) + margin
        return Bounded(low, high)

    def __call__(self, X: Matrix) -> Matrix:
        X = as_numbers(X, len(self.low))
        if not is_sparse(X):
            raised = np.maximum(X, self.low)
            return np.minimum(raised, self.high, out=raised)
        X = X.copy()
        X.data = X.data.clip(self.low[X.indices], self.high[X.indices])
        return X

    def check(self) -> None:
        require_array(self.low, "low", np.float32, (None,))
        require_array(self.high, "high", np.float32, self.low.shape)


@stored("standardized")
@dataclass(frozen=True, eq=False)
class Standardized:
    """Rescales rows in model files of version 2."""

    center: Floats
    scale: Floats

    def __call__(self, X: Matrix) -> Matrix:
        X = as_numbers(X, len(self.scale))
        out, limits = np.empty(X.shape, np.float32), scaling.limits(self.center, self.scale)
        scaling.apply([X], self.center, self.scale, limits, out)
        return out

    def check(self) -> None:
        require_array(self.scale, "scale", np.float64, (None,))
        require_array(self.center, "center", np.float64, self.scale.shape)
