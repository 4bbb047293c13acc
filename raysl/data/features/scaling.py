"""Standardisation, in one pass over blocks that stay in the processor's cache."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix
from raysl.schema.inputs import INFINITE

_BLOCK_VALUES = 2**16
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


def apply(parts: list[NDArray[Any]], center: Floats, scale: Floats, out: Matrix) -> int | None:
    """Fill ``out``, with 0 for a missing value. Returns the column of an infinite one, if any.

    The arithmetic is in float64 for every input type, so the container never changes a result.
    """
    n, width = out.shape
    if not (n and width):
        return None
    by_column = any(part.ndim == 1 for part in parts)
    step = min(n, max(_BLOCK_VALUES // width, 1024 if by_column else 16))
    # An odd row length keeps the transposing copy from hitting the same cache sets.
    buffer = np.empty((width, step | 1)).T if by_column else np.empty((step, width))
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, n, step):
            block, at = buffer[: min(step, n - start)], 0
            for part in parts:
                if part.ndim == 1:
                    block[:, at] = part[start : start + step]
                    at += 1
                else:
                    block[:, at : at + part.shape[1]] = part[start : start + step]
                    at += part.shape[1]
            clean = np.isfinite(block).all()
            if not clean and (infinite := np.isinf(block).any(axis=0)).any():
                return int(infinite.argmax())
            block -= center
            block *= scale
            done = out[start : start + step]
            done[:] = block
            if not (clean and done.min() >= -_LIMIT and done.max() <= _LIMIT):
                np.clip(done, -_LIMIT, _LIMIT, out=done)
                done[np.isnan(done)] = 0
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
