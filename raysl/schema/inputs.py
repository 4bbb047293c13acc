"""Any Python input as rows that raysl can slice, stack and preprocess.

The messages keep scikit-learn's wording, which its estimator checks and its users look for.
"""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Matrix, is_arrow, is_sparse
from raysl.schema.columns import as_matrix, to_numpy
from raysl.schema.nested import flatten, type_ids

POSITIONAL = b"raysl.positional"  # schema metadata: the table's column names mean nothing
_MAY_BE_INFINITE = {pa.float32().id, pa.float64().id, pa.list_(pa.float32(), 1).id}


class CellTypeError(InputError, TypeError):
    """A cell is neither text nor a number. scikit-learn's contract asks for a TypeError."""


def is_frame(X: Any) -> bool:
    return hasattr(X, "iloc") and hasattr(X, "columns")


def is_dataset(X: Any) -> bool:
    """Whether the rows lie elsewhere: in the files of a pyarrow dataset, or in Ray Data."""
    return hasattr(X, "iter_internal_ref_bundles") or (
        hasattr(X, "get_fragments") and hasattr(X, "files")
    )


def is_blank(value: Any) -> bool:
    """Whether ``value`` is None, NaN, NaT or pandas's NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_rows(X: Any, preprocess: Any) -> Matrix:
    """Validate ``X``. Frames become Arrow tables, except pandas's with ``preprocess=None``."""
    if preprocess not in ("auto", None) and not hasattr(preprocess, "image_shape"):
        raise InputError(f'preprocess must be "auto", None or Features(...), not {preprocess!r}.')
    rows = convert(X, raw=preprocess is None)
    shape = tuple(rows.shape)
    for size, what in zip(shape, ("sample", "feature"), strict=False):
        if not size:
            raise InputError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )
    require_finite_cells(rows, "X", "row {}".format)
    return rows


INFINITE = "the value is infinite. Replace infinity with a number, or leave the value missing."


def require_finite_cells(rows: Matrix, source: str, locate: Callable[[int], str]) -> None:
    if infinite := find_infinite(rows):
        raise InputError(f"{source}, {locate(infinite[0])}, column {infinite[1]!r}: {INFINITE}")


def find_infinite(rows: Matrix) -> tuple[int, Any] | None:
    """The row and column of an infinite value."""
    if is_arrow(rows):
        if not type_ids(rows.schema) & _MAY_BE_INFINITE:
            return None
        if (matrix := as_matrix(rows)) is not None and not np.isinf(matrix).any():
            return None
        for name, column in zip(rows.column_names, rows.columns, strict=True):
            if pa.types.is_floating(column.type) and column.type != pa.float16():
                infinite = np.isinf(to_numpy(column, "number"))
                if infinite.any():
                    return int(infinite.argmax()), name
            is_list = pa.types.is_fixed_size_list(column.type)
            if is_list and (inner := find_infinite(pa.table({name: pc.list_flatten(column)}))):
                filled = np.flatnonzero(column.is_valid().to_numpy(False))
                return int(filled[inner[0] // column.type.list_size]), name
    elif is_sparse(rows):
        if len(at := np.flatnonzero(np.isinf(rows.data))):
            return int(np.searchsorted(rows.indptr, at[0], "right")) - 1, int(rows.indices[at[0]])
    elif isinstance(rows, np.ndarray) and rows.dtype.kind == "f" and rows.ndim == 2:
        step = max(1, 2**20 // max(1, rows.shape[1]))  # a memory map may exceed the memory
        for start in range(0, len(rows), step):
            infinite = np.isinf(rows[start : start + step])
            if infinite.any():
                row, column = np.argwhere(infinite)[0]
                return start + int(row), int(column)
    return None


def convert(X: Any, *, raw: bool) -> Matrix:
    """``X`` in one of the containers of `raysl.core.rows`, possibly with no rows."""
    rows = _contained(X, raw)
    return flatten(rows) if is_arrow(rows) and not raw else rows


def _contained(X: Any, raw: bool) -> Matrix:
    if is_arrow(X):
        return X
    if X is None or isinstance(X, str | bytes) or hasattr(X, "__fspath__"):
        raise InputError(f"X must hold rows, as an array or a data frame, not {X!r}.")
    if is_sparse(X):
        _require_real_matrix(X)
        return X.tocsr()
    if is_frame(X):
        return X if raw else _from_pandas(X)
    if hasattr(X, "get_fragments"):
        return X.to_table()
    if is_dataset(X):
        raise InputError("Labeled rows must be in memory: pass the Ray dataset's to_pandas().")
    if hasattr(X, "collect") and hasattr(X, "collect_schema"):
        X = X.collect()
    if hasattr(X, "to_arrow") and hasattr(X, "columns"):
        return X.to_arrow()
    if isinstance(X, dict) and X and not any(map(np.ndim, X.values())) and not raw:
        X = [X]  # one row
    if isinstance(X, list | tuple) and X and isinstance(X[0], dict) and not raw:
        X = {key: [row.get(key) for row in X] for key in {k: 0 for row in X for k in row}}
    if isinstance(X, dict):
        return pa.table({str(name): to_column(_to_array(v), name) for name, v in X.items()})
    if isinstance(X, pa.RecordBatchReader):
        return X.read_all()
    return _from_array(_to_array(X), raw)


def unmask(array: Any, blank: Any) -> NDArray[Any]:
    return np.where(array.mask, blank, array.data)


def _to_array(X: Any) -> NDArray[Any]:
    if isinstance(X, np.ma.MaskedArray):
        return unmask(X, np.nan if X.dtype.kind in "biuf" else None)
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | bytes | dict):
        return np.array(X, dtype=object)  # fixed-width text would pad each to the longest
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise InputError(f"The rows of X differ in length: {error}") from None
    listed = isinstance(X, list | tuple) and array.dtype.kind == "U"
    return np.array(X, dtype=object) if listed else array


def _from_array(X: NDArray[Any], raw: bool) -> Matrix:
    if X.dtype.names:
        return pa.table({name: to_column(X[name], name) for name in X.dtype.names})
    if X.ndim == 1 and X.dtype.kind in "OUST":
        if raw:
            return X.astype(object, copy=False)
        if any(isinstance(cell, str | bytes | os.PathLike) for cell in X[:100]):
            cells = [os.fspath(cell) if isinstance(cell, os.PathLike) else cell for cell in X]
            return positional([to_column(np.array(cells, object), 0)])  # texts, or images
    if X.ndim in (3, 4) and not raw and X.shape[3:] in ((), (1,), (3,)) and min(X.shape[1:3]) >= 8:
        X = X.reshape(len(X), -1)  # images
    _require_real_matrix(X)
    if raw or X.dtype.kind in "biuf":
        return X
    columns = [to_column(X[:, j], j) for j in range(X.shape[1])]
    return positional(columns) if columns else X


def _require_real_matrix(X: Any) -> None:
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    if X.ndim < 2:
        raise InputError(
            f"Expected 2D array, got {X.ndim}D array instead. Reshape your data with "
            "X.reshape(-1, 1) if it has a single feature, or X.reshape(1, -1) if it is one row."
        )
    if X.ndim > 2:
        raise InputError(f"Found array with dim {X.ndim}, while dim <= 2 is required.")


def positional(columns: list[pa.Array]) -> pa.Table:
    names = [str(j) for j in range(len(columns))]
    return pa.table(columns, names=names, metadata={POSITIONAL: b""})


def matrix_of(frame: Any) -> NDArray[Any] | None:
    """A data frame's numbers, if all are of one of NumPy's types."""
    first, *others = set(frame.dtypes)
    alike = not others and isinstance(first, np.dtype) and first.kind in "iuf"
    return frame.to_numpy() if alike else None


def _from_pandas(frame: Any) -> Matrix:
    if not frame.shape[1]:
        return np.empty(frame.shape)
    if all(type(dtype).__name__ == "SparseDtype" for dtype in frame.dtypes):
        frame = frame.sparse.to_dense()
    if (matrix := matrix_of(frame)) is not None:
        # pandas takes far longer to make a series of each column.
        columns = [pa.array(values, from_pandas=True) for values in matrix.T]
    else:
        columns = [to_column(series, name) for name, series in frame.items()]
    if not any(isinstance(name, str) for name in frame.columns):
        return positional(columns)
    return pa.table(columns, names=[str(name) for name in frame.columns])


def to_column(values: Any, name: Any) -> pa.Array:
    """An Arrow column. Numbers mixed with text become text, whose type is judged later."""
    if getattr(values.dtype, "kind", "") == "c":
        raise InputError("Complex data not supported.")
    if getattr(values, "ndim", 1) == 2:
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    if type(values.dtype).__name__ == "SparseDtype":
        values = values.sparse.to_dense()
    if getattr(values.dtype, "kind", "") in "ST":
        values = values.astype(str if values.dtype.kind == "S" else object)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        cells = list(values)
    for cell in cells:
        if not (isinstance(cell, str | numbers.Number | np.generic) or is_blank(cell)):
            raise CellTypeError(
                f"Column {name!r} mixes types, and holds a {type(cell).__name__}: each "
                "argument must be a string or a real number."
            )
    return pa.array([None if is_blank(cell) else str(cell) for cell in cells], pa.string())


def names_of(X: Any) -> tuple[str, ...] | None:
    if is_arrow(X):
        return None if POSITIONAL in (X.schema.metadata or {}) else tuple(X.column_names)
    return tuple(map(str, X.columns)) if any(isinstance(c, str) for c in X.columns) else None
