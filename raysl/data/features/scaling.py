"""Standardisation, in one pass over blocks that stay in the processor's cache."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix
from raysl.data.features.fences import OPEN, fences
from raysl.jit.columns import TYPES, doubles_at, turn
from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import (
    LANES,
    as_float32,
    filled,
    if_less,
    less_bits,
    minus,
    prefetch,
    spread,
    store,
    times,
)
from raysl.jit.simd import aligned_zeros
from raysl.schema.inputs import INFINITE

_BLOCK_VALUES, _TILE_ROWS = 2**16, 17 * LANES  # an odd count spreads a tile over the cache's sets
_CODES = {dtype: code for code, dtype in enumerate(TYPES)}
Constants = tuple[Any, Any, Any]  # the columns' centers, scales and `limits`
_LARGEST = float(np.finfo(np.float64).max)
_LIMIT = 1e15  # standard deviations; sums of their squares still fit a float32


def fit(parts: list[NDArray[Any]], reach: float) -> tuple[Floats, Floats, Floats]:
    """Each column's mean, the factor that gives it unit variance (0 if it is constant), and its
    `fences`. Values beyond those take no part in the mean and the variance."""
    columns = [c for part in parts for c in (part.T if part.ndim == 2 else [part])]
    center, scale = np.zeros(len(columns)), np.zeros(len(columns))
    bounds = fences(np.column_stack(parts), reach) if columns else np.empty((4, 0))
    for j, column in enumerate(columns):
        values = column.astype(np.float64)  # a contiguous copy: one order of summation for all
        values = values[np.isfinite(values) & (values >= bounds[0, j]) & (values <= bounds[1, j])]
        if not len(values):
            continue
        # Dividing by a power of two is exact, and keeps the squares within range.
        unit = 2.0 ** np.clip(np.frexp(np.abs(values).max())[1] - 1, -900, 1023)
        values /= unit
        center[j] = values.mean() * unit
        if np.ptp(values) > 1e-14:  # less is rounding noise, as between 0.1 + 0.2 and 0.3
            scale[j] = 1 / (values.std() * unit)
    return center, scale, bounds


def limits(center: Floats, scale: Floats, bounds: Floats | None = None) -> NDArray[np.float32]:
    """``bounds`` as standardised values, (4, columns)."""
    with np.errstate(over="ignore", invalid="ignore"):
        found = ((OPEN if bounds is None else bounds) - center) * scale
        found = np.where(np.isnan(found), OPEN, found).astype(np.float32)
    found[:2] = found[:2].clip(-_LIMIT, _LIMIT)
    return found


@kernel(inner=True, _nrt=False, forceinline=True)
def _standardized(x: float, center: float, scale: float, limits: Any) -> float:
    low, high, missing_below, missing_above = limits
    z = (x - center) * scale
    z = 0.0 if z < missing_below or z > missing_above else z
    z = high if z > high else z
    z = low if z < low else z
    return z if z == z else 0.0


@kernel(unroll=True, _nrt=False)
def _from_rows(values: Any, center: Any, scale: Any, limits: Any, out: Any, at: int) -> int:
    """Fill the columns of ``out`` from ``at`` on, and count the infinite values."""
    infinite = 0
    for row in range(len(values)):
        out_row = out[row, at:]
        for j in range(len(center)):
            infinite += abs(values[row, j]) == np.inf
            out_row[j] = _standardized(
                values[row, j],
                center[j],
                scale[j],
                (limits[0, j], limits[1, j], limits[2, j], limits[3, j]),
            )
    return infinite


@kernel(_nrt=False)
def _from_columns(
    columns: Any,
    center: Any,
    scale: Any,
    limits: Any,
    out: Any,
    at: int,
    tile: Any,
    places: Any,
) -> int:
    """The same for ``columns``, each an address and a type, and for at least sixteen rows."""
    infinite, width = 0, out.shape[1]
    most, least = filled(center, _LARGEST), filled(center, -_LARGEST)
    lowest, zero = filled(tile, -np.inf), filled(tile, 0)
    for start in range(0, len(out), _TILE_ROWS):
        stop = min(start + _TILE_ROWS, len(out))
        for group in range(0, len(center), LANES):
            size = min(LANES, len(center) - group)
            for j in range(group, group + size):
                middle, factor = spread(center, j), spread(scale, j)
                low, high = spread(limits, j), spread(limits, len(center) + j)
                below, above = (
                    spread(limits, 2 * len(center) + j),
                    spread(limits, 3 * len(center) + j),
                )
                address, code = columns[j, 0], columns[j, 1]
                for row in range(start, stop, LANES):
                    x = doubles_at(address, code, min(row, stop - LANES))  # the last ones overlap
                    # Rows lie too far apart for the processor to foresee where they are written.
                    prefetch(out, (row + j - group) * width + at + group + LANES - 1)
                    infinite |= less_bits(most, x) | less_bits(x, least)
                    z = as_float32(times(minus(x, middle), factor))
                    z = if_less(z, below, zero, if_less(above, z, zero, z))
                    z = if_less(z, low, low, if_less(high, z, high, z))
                    store(tile, (j - group) * _TILE_ROWS + row - start, if_less(lowest, z, z, zero))
            for row in range(start, stop, LANES):
                first = min(row, stop - LANES)
                if size == LANES:
                    turn(tile, row - start, _TILE_ROWS, out, first * width + at + group, places)
                    continue
                for j in range(size):
                    for i in range(LANES):
                        value = tile[np.uintp(j), np.uintp(row - start + i)]
                        out[np.uintp(first + i), np.uintp(at + group + j)] = value
    return infinite


def apply(
    parts: list[NDArray[Any]],
    center: Floats,
    scale: Floats,
    limits: NDArray[np.float32],
    out: Matrix,
) -> int | None:
    """Fill the first columns of ``out``, which is C-ordered, with 0 for a missing value.

    Returns the column of an infinite value, if any. The arithmetic is in float64 for every input
    type, so the container never changes a result.
    """
    if not (len(out) and len(center)):
        return None
    if len(out) < LANES:
        parts = [np.column_stack(parts)]
    at = 0
    for in_columns, group in groupby(
        parts, lambda part: len(part) >= LANES and _is_by_column(part)
    ):
        run = list(group)
        for some in [run] if in_columns else ([part] for part in run):
            stop = at + sum(part.size for part in some) // len(out)
            fill = _fill_from_columns if in_columns else _fill_from_rows
            constants = frozen(center[at:stop]), frozen(scale[at:stop])
            if fill(some, (*constants, frozen(limits[:, at:stop], np.float32)), out, at):
                return at + int(np.isinf(np.column_stack(some)).any(axis=0).argmax())
            at = stop
    return None


def _is_by_column(part: NDArray[Any]) -> bool:
    return part.ndim == 1 or part.strides[0] == part.itemsize


def _fill_from_rows(parts: list[Any], constants: Constants, out: Matrix, at: int) -> bool:
    (part,), step = parts, max(_BLOCK_VALUES // len(constants[0]), 16)
    dtype = np.float32 if np.can_cast(part.dtype, "f4") else np.float64
    blocks = (slice(start, start + step) for start in range(0, len(out), step))
    return any(_from_rows(frozen(part[rows], dtype), *constants, out[rows], at) for rows in blocks)


def _fill_from_columns(parts: list[Any], constants: Constants, out: Matrix, at: int) -> bool:
    count = len(constants[0])
    parts = [  # this list keeps alive what the addresses point to
        part if part.dtype in _CODES and part.strides[0] == part.itemsize else part.astype("d", "F")
        for part in parts
    ]
    columns = np.empty((count, 2), np.int64)
    widths = [part.size // len(out) for part in parts]
    columns[:] = np.repeat(
        [(part.ctypes.data, _CODES[part.dtype]) for part in parts], widths, axis=0
    )
    places = np.arange(count) - np.repeat(np.cumsum(widths) - widths, widths)
    columns[:, 0] += places * np.repeat([part.strides[-1] for part in parts], widths)
    tile, rows = aligned_zeros(LANES, _TILE_ROWS, dtype=np.float32), np.arange(LANES) * out.shape[1]
    return bool(_from_columns(columns, *constants, out, at, tile, rows))


def fit_sparse(X: Matrix, most: float = np.inf) -> Floats:
    """Factors that bring values up to ``most`` within [-1, 1]. Centring would fill the zeros."""
    largest, sizes = np.zeros(X.shape[1]), np.abs(X.data.astype(np.float64))
    np.fmax.at(largest, X.indices, np.where(sizes <= most, sizes, 0))
    return 1 / np.where(largest > 1e-300, largest, largest.max() or 1)


def apply_sparse(X: Matrix, scale: Floats, limits: NDArray[np.float32]) -> Matrix:
    from scipy import sparse

    if np.isinf(X.data).any():
        raise InputError(f"In a sparse matrix, {INFINITE}")
    values = (
        np.nan_to_num(X.data * scale[X.indices]).clip(*limits[:2, X.indices]).astype(np.float32)
    )
    scaled = sparse.csr_matrix((values, X.indices.copy(), X.indptr.copy()), X.shape)
    scaled.sum_duplicates()
    return scaled
