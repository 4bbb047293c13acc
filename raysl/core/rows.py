"""Rows of features in any container that members accept, and rows that carry pool ids."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.stored import stored

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
RowIndex = NDArray[np.integer] | NDArray[np.bool_] | slice  # positions, a mask or a slice
# What members see: a C-ordered float32 array after preprocessing. With ``preprocess=None`` or
# sparse input it may be any array (1-D for text), a CSR matrix, an Arrow table or a pandas frame.
Matrix = Any


def is_sparse(X: Matrix) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # whoever made a sparse matrix has imported it
    return sparse is not None and sparse.issparse(X)


def is_arrow(X: Matrix) -> bool:
    arrow = sys.modules.get("pyarrow")
    return arrow is not None and isinstance(X, arrow.Table | arrow.RecordBatch)


def is_numeric(X: Matrix) -> bool:
    """Whether ``X`` is a dense or sparse matrix of numbers, as distances need."""
    return is_sparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf")


def count_rows(X: Matrix) -> int:
    return int(X.shape[0])


def count_columns(X: Matrix) -> int:
    """The width of ``X``; raw text counts as one column."""
    return int(X.shape[1]) if len(X.shape) > 1 else 1


def count_bytes(X: Matrix) -> int:
    """The size of ``X`` in bytes, estimated from a sample for Python objects."""
    step = 1 + count_rows(X) // 64
    if is_sparse(X):
        return int(X.data.nbytes + X.indices.nbytes)
    if hasattr(X, "iloc"):
        return step * int(np.sum(X.iloc[::step].memory_usage(deep=True)))
    if isinstance(X, np.ndarray) and X.dtype == object:
        return step * sum(len(str(value)) for value in X[::step].flat)
    return int(X.nbytes)


def take_rows(X: Matrix, index: RowIndex) -> Matrix:
    """The rows at ``index``: positions, a mask or a slice."""
    if hasattr(X, "iloc"):
        return X.iloc[index]
    if is_arrow(X) and not isinstance(index, slice):
        return X.filter(index) if index.dtype == bool else X.take(_arrow_positions(index))
    plain = isinstance(X, np.ndarray) and X.flags.c_contiguous
    if plain and isinstance(index, np.ndarray) and index.dtype.kind == "i":
        return X.take(index, axis=0)  # several times faster than indexing on narrow rows
    return X[index]


def evenly_spaced(count: int, most: int) -> slice:
    """A slice that selects at most ``most`` of ``count`` rows, at equal steps."""
    return slice(None, None, -(-count // most) or 1)


def _arrow_positions(index: NDArray[Any]) -> Any:
    """Arrow's own conversion imports pandas, which costs each new worker half a second."""
    arrow = sys.modules["pyarrow"]
    data = arrow.py_buffer(np.ascontiguousarray(index, np.int64))
    return arrow.Array.from_buffers(arrow.int64(), len(index), [None, data])


def take_columns(X: Matrix, columns: Ints | None) -> Matrix:
    if columns is None:
        return X
    if hasattr(X, "iloc"):
        return X.iloc[:, columns]
    if is_arrow(X):
        return X.select(columns.tolist())
    return X.take(columns, axis=1) if isinstance(X, np.ndarray) else X[:, columns]


def stack_rows(parts: Sequence[Matrix]) -> Matrix:
    parts = [part for part in parts if count_rows(part)] or parts[:1]
    first = parts[0]
    if len(parts) == 1:
        return first
    if is_sparse(first):
        return sys.modules["scipy.sparse"].vstack(parts, format="csr")
    if hasattr(first, "iloc"):
        return sys.modules["pandas"].concat(parts, ignore_index=True)
    if is_arrow(first):
        arrow = sys.modules["pyarrow"]
        tables = [p if isinstance(p, arrow.Table) else arrow.table(p) for p in parts]
        return stack_tables(tables)
    return np.concatenate(parts)


def stack_tables(tables: Sequence[Any]) -> Any:
    """Arrow tables whose columns may differ in type, as whole numbers and fractions do."""
    arrow = sys.modules["pyarrow"]
    try:
        return arrow.concat_tables(tables, promote_options="permissive")
    except arrow.ArrowInvalid:  # Arrow will not round a number beyond 2**53 by itself
        schema = arrow.unify_schemas([t.schema for t in tables], promote_options="permissive")
        return arrow.concat_tables([table.cast(schema, safe=False) for table in tables])


@stored("rows")
@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of the pool. An id is a row's position in the whole pool."""

    ids: Ints  # (rows,)
    X: Matrix  # (rows, features)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, index: RowIndex) -> Rows:
        return Rows(self.ids[index], take_rows(self.X, index))

    @staticmethod
    def stack(parts: Sequence[Rows]) -> Rows:
        return Rows(np.concatenate([p.ids for p in parts]), stack_rows([p.X for p in parts]))


@stored("picks")
@dataclass(frozen=True, eq=False)
class Picks:
    """Pseudo-labeled pool rows, each with its receiving member, label and confidence."""

    rows: Rows
    members: Ints  # (rows,): -1 where a row is for the whole committee
    labels: NDArray[Any]  # (rows,): class codes, or values for regression
    scores: Floats  # (rows,)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, index: RowIndex) -> Picks:
        return Picks(
            self.rows.take(index), self.members[index], self.labels[index], self.scores[index]
        )

    @staticmethod
    def none(X: Matrix, y: NDArray[Any]) -> Picks:
        """No picks, typed like the labeled rows."""
        ids = np.empty(0, np.int64)
        labels = y[:0] if y.ndim == 1 else ids.copy()  # a pick has one tag
        return Picks(Rows(ids, take_rows(X, slice(0, 0))), ids, labels, np.empty(0))

    @staticmethod
    def stack(parts: Sequence[Picks]) -> Picks:
        return Picks(
            Rows.stack([p.rows for p in parts]),
            np.concatenate([p.members for p in parts]),
            np.concatenate([p.labels for p in parts]),
            np.concatenate([p.scores for p in parts]),
        )
