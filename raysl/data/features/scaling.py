"""Standardisation, in one pass over blocks that stay in the processor's cache."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix
from raysl.jit.compile import frozen, kernel
from raysl.schema.inputs import INFINITE

_BLOCK_VALUES, _COLUMN_ROWS = 2**16, 4096
_LIMIT = 1e15  # standard deviations; sums of their squares still fit a float32


def fit(parts: list[NDArray[Any]]) -> tuple[Floats, Floats]:
    """Each column's mean, and the factor that gives it unit variance, or 0 if it is constant."""
    columns = [c for part in parts for c in (part.T if part.ndim == 2 else [part])]
    center, scale = np.zeros(len(columns)), np.zeros(len(columns))
    for j, column in enumerate(columns):
        values = column.astype(np.float64)  # a contiguous copy: one order of summation for all
        values = values[np.isfinite(values)]
        if not len(values):
            continue
        # Dividing by a power of two is exact, and keeps the squares within range.
        unit = 2.0 ** np.clip(np.frexp(np.abs(values).max())[1] - 1, -900, 1023)
        values /= unit
        center[j] = values.mean() * unit
        if np.ptp(values) > 1e-14:  # less is rounding noise, as between 0.1 + 0.2 and 0.3
            scale[j] = 1 / (values.std() * unit)
    return center, scale


@kernel(inner=True, _nrt=False, forceinline=True)
def _standardized(x: float, center: float, scale: float) -> float:
    z = (x - center) * scale
    z = _LIMIT if z > _LIMIT else z
    z = -_LIMIT if z < -_LIMIT else z
    return z if z == z else 0.0


@kernel(unroll=True, _nrt=False)
def _from_rows(values: Any, center: Any, scale: Any, out: Any) -> int:
    """Fill the first columns of ``out``, and count the infinite values."""
    infinite = 0
    for row in range(len(values)):
        for j in range(len(center)):
            infinite += abs(values[row, j]) == np.inf
            out[row, j] = _standardized(values[row, j], center[j], scale[j])
    return infinite


@kernel(_nrt=False)
def _turn(columns: Any, out: Any) -> None:
    for first in range(0, len(out), 16):
        for j in range(len(columns)):
            for row in range(first, min(first + 16, len(out))):
                out[np.uintp(row), j] = columns[j, np.uintp(row)]


@kernel(unroll=True, _nrt=False)
def _in_columns(columns: Any, count: int, center: Any, scale: Any) -> int:
    """Standardise ``count`` values of each in place, up to the first that has an infinite one."""
    for j in range(len(columns)):
        infinite, values, middle, factor = 0, columns[j], center[j], scale[j]
        for row in range(count):
            infinite += abs(values[row]) == np.inf
            values[row] = _standardized(values[row], middle, factor)
        if infinite:
            return j
    return -1


def apply(parts: list[NDArray[Any]], center: Floats, scale: Floats, out: Matrix) -> int | None:
    """Fill the first columns of ``out``, with 0 for a missing value.

    Returns the column of an infinite value, if any. The arithmetic is in float64 for every input
    type, so the container never changes a result.
    """
    count, width = len(out), len(center)
    if not (count and width):
        return None
    dtype = np.float32 if all(np.can_cast(part.dtype, "f4") for part in parts) else np.float64
    center, scale, step = frozen(center), frozen(scale), max(_BLOCK_VALUES // width, 16)
    if len(parts) == 1:
        for start in range(0, count, step):
            block = frozen(parts[0][start : start + step].reshape(-1, width), dtype)
            if _from_rows(block, center, scale, out[start : start + step]):
                return int(np.isinf(block).any(axis=0).argmax())
        return None
    step = min(count, max(step, _COLUMN_ROWS))
    # A cache line beyond a multiple of two keeps a row's values out of the same cache sets.
    buffer = np.empty((width, step // 32 * 32 + 48), dtype)
    for start in range(0, count, step):
        at, size = 0, min(step, count - start)
        for part in parts:
            columns = 1 if part.ndim == 1 else part.shape[1]
            buffer[at : at + columns, :size] = part[start : start + step].T
            at += columns
        if (infinite := _in_columns(buffer, size, center, scale)) >= 0:
            return infinite
        _turn(buffer, out[start : start + step])
    return None


def fit_sparse(X: Matrix) -> Floats:
    """Factors that bring each column within [-1, 1]. Centring would fill the matrix."""
    largest = np.zeros(X.shape[1])
    np.fmax.at(largest, X.indices, np.abs(X.data.astype(np.float64)))
    return 1 / np.where(largest > 1e-300, largest, largest.max() or 1)


def apply_sparse(X: Matrix, scale: Floats) -> Matrix:
    from scipy import sparse

    if np.isinf(X.data).any():
        raise InputError(f"In a sparse matrix, {INFINITE}")
    values = np.nan_to_num(X.data * scale[X.indices]).clip(-_LIMIT, _LIMIT).astype(np.float32)
    scaled = sparse.csr_matrix((values, X.indices.copy(), X.indptr.copy()), X.shape)
    scaled.sum_duplicates()
    return scaled
