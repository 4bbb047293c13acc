"""Conformed rows in other containers: as numbers, pixels or a sparse matrix, or as they came."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Matrix, is_arrow, is_sparse
from raysl.schema import columns, inputs
from raysl.schema.columns import NUMERIC
from raysl.schema.layout import Layout


def pixels_of(rows: Matrix, layout: Layout) -> Matrix:
    if not layout.image_shape:
        return None
    pixels = np.column_stack(numeric_parts(rows, layout) or [np.empty((rows.shape[0], 0))])
    if pixels.shape[1] != math.prod(layout.image_shape):
        shape = "x".join(map(str, layout.image_shape))
        raise InputError(
            f"An image of {shape} has {math.prod(layout.image_shape):,} values, and a row has "
            f"{pixels.shape[1]:,} numbers. Drop the other numeric columns, or change the shape."
        )
    return pixels


def is_matrix(layout: Layout) -> bool:
    """Whether a table is all numbers, as from a file, so that raw members get a matrix."""
    return bool(layout.kinds) and set(layout.kinds) <= set(NUMERIC)


def numeric_parts(rows: Matrix, layout: Layout) -> list[NDArray[Any]]:
    """The numbers in conformed rows, as single columns and 2-D blocks."""
    if not is_arrow(rows):
        return [rows.toarray() if is_sparse(rows) else rows]
    kinds = layout.kinds or ("number",) * layout.n_columns
    if set(kinds) == {"number"} and (matrix := columns.as_matrix(rows)) is not None:
        return [matrix]
    pairs = zip(rows.columns, kinds, strict=True)
    return [columns.to_numpy(column, kind) for column, kind in pairs if kind in NUMERIC]


def to_sparse(rows: Matrix, layout: Layout) -> Matrix:
    from scipy import sparse

    if is_sparse(rows):
        return rows
    if is_arrow(rows) and rows.schema.types == [columns.SPARSE]:
        return columns.to_csr(rows.column(0), layout.n_features)
    return sparse.csr_matrix(np.column_stack(numeric_parts(rows, layout)))


def in_container(rows: Matrix, layout: Layout) -> Matrix:
    """Conformed rows in the container that the members were fitted on."""
    if layout.is_sparse:
        return to_sparse(rows.to_numpy() if inputs.is_frame(rows) else rows, layout)
    if layout.container == "frame":
        if inputs.is_frame(rows):
            return rows
        import pandas as pd

        frame = rows.to_pandas() if is_arrow(rows) else pd.DataFrame(rows)
        return frame.set_axis(layout.names or range(layout.n_columns), axis=1)
    if layout.container == "table" and not is_matrix(layout):
        table = pa.table(inputs.convert(rows, raw=False) if hasattr(rows, "iloc") else _table(rows))
        return table.rename_columns(list(layout.column_names))
    if is_arrow(rows) and "other" in (kind for _, kind, _ in layout.columns()):
        rows = np.column_stack([np.array(column.to_pylist(), object) for column in rows.columns])
    elif is_arrow(rows):
        rows = np.column_stack(numeric_parts(rows, layout))
    rows = rows.toarray() if is_sparse(rows) else np.asarray(rows)
    return rows.reshape(len(rows)) if layout.container == "text" else rows


def _table(rows: Matrix) -> Matrix:
    if is_arrow(rows):
        return rows
    return inputs.positional([inputs.to_column(column, j) for j, column in enumerate(rows.T)])
