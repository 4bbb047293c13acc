"""Turning whatever a member is handed into the numbers that its kernels trust."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.rows import Floats, Ints, Matrix, is_sparse, take_rows
from raysl.core.stored import require, require_array
from raysl.jit.compile import frozen

BLOCK_CELLS = 2**21  # the most cells in a temporary matrix
NOT_FINITE = (
    "The rows hold missing, infinite or overly large values, which this member cannot use. "
    "With preprocess='auto' missing values are filled in and columns are scaled."
)


def as_numbers(X: Matrix, width: int | None = None) -> Any:
    """``X`` as a read-only array or a CSR matrix, of float32 if it was that and else float64."""
    try:
        X = X.tocsr() if is_sparse(X) else np.asarray(X)
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        X = X.astype(dtype, copy=False) if is_sparse(X) else frozen(X, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"This member needs numeric columns ({error}). Use preprocess='auto', or a "
            "scikit-learn Pipeline that encodes them."
        ) from None
    if X.ndim != 2 or not X.shape[1] or width not in (None, X.shape[1]):
        wanted = "a table with columns" if width is None else f"rows of {width} features"
        raise InputError(f"This member needs {wanted}, but got an array of shape {X.shape}.")
    return X


def as_finite(X: Matrix) -> Any:
    X = as_numbers(X)
    require_finite(X.data if is_sparse(X) else X)
    return X


def dense_copy(X: Matrix, width: int | None = None) -> Floats:
    """A writable, dense and finite copy of ``X``."""
    X = np.array(dense(as_numbers(X, width)), np.float64, order="C")
    require_finite(X)
    return X


def require_finite(values: NDArray[Any]) -> None:
    if not np.isfinite(values).all():
        raise InputError(NOT_FINITE)


def with_columns(X: Matrix, columns: Ints | None, width: int) -> tuple[Any, Ints]:
    """`as_numbers` of ``X``, and the ``width`` columns of it that a kernel may read."""
    if columns is None:
        return as_numbers(X, width), frozen(np.arange(width), np.int64)
    X = as_numbers(X)
    if len(columns) != width or not width or not 0 <= columns.min() <= columns.max() < X.shape[1]:
        raise InputError(f"This member's {width} columns are not among the {X.shape[1]} given.")
    return X, frozen(columns, np.int64)


def dense(X: Any) -> NDArray[Any]:
    return X.toarray() if is_sparse(X) else X


def narrow_indices(X: Any) -> Any:
    """A copy of a CSR matrix as scikit-learn's compiled code wants it: sorted 32-bit indices."""
    X = X.sorted_indices()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def row_blocks(n_rows: int, cells_a_row: int) -> Iterator[slice]:
    step = max(1, BLOCK_CELLS // max(1, cells_a_row))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def squared_norms(X: Any) -> Floats:
    return np.asarray((X.multiply(X) if is_sparse(X) else X * X).sum(axis=1)).ravel()


def sparse_products(X: Any, points: Any, *, distances: bool) -> Floats:
    """Dot products or squared distances, (rows, points), where either side is sparse."""
    from scipy.sparse import csr_array

    X, points = csr_array(X, dtype=np.float64), csr_array(points, dtype=np.float64)
    products = (X @ points.T).toarray()
    if not distances:
        return products
    norms = squared_norms(X)[:, None] + squared_norms(points)
    return np.maximum(norms - 2 * products, 0)


def resample(X: Matrix, y: NDArray[Any], weights: Floats, seed: int) -> tuple[Matrix, NDArray[Any]]:
    """Rows that stand in for ``weights``: repeated if these are small counts, else drawn."""
    if (weights == weights[0]).all():
        return X, y
    if (weights == np.round(weights)).all() and weights.mean() <= 8:
        rows = np.repeat(np.arange(len(y)), weights.astype(np.int64))
    else:
        rows = np.sort(
            np.random.default_rng(seed).choice(len(y), len(y), p=weights / weights.sum())
        )
    return take_rows(X, rows), y[rows]


def require_points(points: Any, name: str) -> None:
    """Require stored training rows: a dense or a well-formed CSR matrix of floats."""
    if not is_sparse(points):
        require_array(points, name, np.floating, (None, None))
        return
    require(points.format == "csr" and points.ndim == 2, f"{name} to be a CSR matrix")
    require_array(points.data, name, np.floating, (None,))
    require_runs(points.indptr, f"the rows of {name}", points.shape[0], len(points.data))
    require_array(points.indices, name, np.integer, points.data.shape, below=points.shape[1])


def require_runs(starts: Any, name: str, count: int, total: int) -> None:
    """Require the boundaries of ``count`` consecutive runs that cover ``total`` entries."""
    require_array(starts, name, np.integer, (count + 1,), below=total + 1)
    ordered = (starts[:-1] <= starts[1:]).all()
    require(ordered and starts[0] == 0 and starts[-1] == total, f"{name} to be in order")


def require_count(value: Any, name: str, least: int = 0) -> None:
    require(
        isinstance(value, int | np.integer) and least <= value < 2**31,
        f"{name} to be a whole number from {least}",
    )


def require_classes(count: Any) -> None:
    """No array need be as long as this count, yet every output is as wide."""
    require_count(count, "the number of classes")
    check_limit("classes", count)


def has_many_values(X: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each column has more than two values, and so is no indicator."""
    return np.asarray(((X.min(axis=0) < X) & (X.max(axis=0) > X)).any(axis=0))
