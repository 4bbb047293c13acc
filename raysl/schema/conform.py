"""Brings rows of any container into a layout: its columns, in its order, of its kinds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.rows import Matrix, count_columns, is_arrow, is_sparse
from raysl.schema import columns, inputs
from raysl.schema.cells import BadCell, NotANumber, Notation, is_text
from raysl.schema.inputs import names_of
from raysl.schema.layout import Layout
from raysl.schema.nested import no_rows, type_ids
from raysl.schema.strays import StrayWord

Locate = Callable[[int], str]  # a row's position -> "line 12"


def conform(
    layout: Layout,
    rows: Any,
    source: str,
    locate: Locate | None = None,
    notation: Notation | None = None,
) -> Matrix:
    """The feature columns of any Python input, in order and cast. Arrow stays Arrow."""
    if not is_arrow(rows):
        rows = inputs.convert(rows, raw=layout.is_raw)
    if inputs.is_frame(rows):
        names = names_of(rows)
        if names is None or layout.names is None:
            layout.require_width(rows.shape[1], source)
            return rows
        rows = rows if names == layout.names else rows.iloc[:, layout.match(names, source)]
        return rows.set_axis(list(layout.names), axis=1)
    if not is_arrow(rows):
        layout.require_width(count_columns(rows), source)
        if set(layout.kinds) <= {"number", "boolean", "sparse", "other"}:
            return rows
        dense = rows.toarray() if is_sparse(rows) else rows
        rows = inputs.positional([pa.array(column) for column in dense.T])
    return _conform_table(layout, rows, source, locate, notation or Notation(layout.read))


def _fits_as_it_is(layout: Layout, names: Iterable[str], marks: tuple[str, ...]) -> bool:
    """Whether plain numbers under these names have nothing to match, cast or blank out."""
    return set(layout.kinds) == {"number"} and not marks and tuple(names) == layout.names


def unwrapped(layout: Layout, X: Any) -> Any:
    """The matrix of a data frame or a dict that fits and holds finite numbers, or else ``X``."""
    if (
        type(X) is dict
        and layout.names
        and _fits_as_it_is(layout, layout.names, layout.read.missing)
    ):
        values: list[Any] = [X.get(name) for name in layout.names]
        is_plain = {*map(type, values)} <= {int, float} and all(abs(v) < 2**53 for v in values)
        return np.array([values], np.float64) if is_plain else X
    if not (inputs.is_frame(X) and _fits_as_it_is(layout, X.columns, layout.read.missing)):
        return X
    matrix = inputs.matrix_of(X)
    return X if matrix is None or inputs.find_infinite(matrix) else matrix


def _conform_table(
    layout: Layout, rows: pa.Table, source: str, locate: Locate | None, notation: Notation
) -> pa.Table:
    found, numbers = rows.schema.names, type_ids(rows.schema) <= columns.PLAIN_NUMBERS.keys()
    if numbers and _fits_as_it_is(layout, found, notation.options.missing):
        return rows.replace_schema_metadata() if rows.schema.metadata else rows
    if layout.container == "sparse" and rows.schema.types == [columns.SPARSE]:
        return rows
    used = [name for name, kind, _ in layout.columns() if kind != "unused"]
    if names_of(rows) is None and layout.names and len(found) == len(used) == 1:
        found = used  # a list of texts or images, for a model of one column
    elif names_of(rows) is None:
        layout.require_width(len(found), source)
        found = layout.column_names
    elif layout.names is None and len(found) == 1 < layout.n_columns:
        rows = _spread(layout, rows, source)
        found = rows.column_names
    cast = []
    for (name, kind, width), at in zip(layout.columns(), layout.match(found, source), strict=True):
        try:
            if kind == "unused":
                cast.append(pa.nulls(rows.num_rows))
            else:
                column = pa.nulls(rows.num_rows) if at is None else rows.column(at)
                column = columns.cast(column, name, kind, width, notation)
                cast.append(_anchored(column, source) if kind == "image" else column)
        except BadCell as bad:
            row, problem = bad.args
            where = locate(row) if locate else f"row {row}"
            error = StrayWord if isinstance(bad, NotANumber) else InputError
            raise error(f"{source}, {where}, column {name!r}: {problem}") from None
    metadata = None if layout.names else {inputs.POSITIONAL: b""}
    return type(rows).from_arrays(cast, names=list(layout.column_names), metadata=metadata)


def _spread(layout: Layout, rows: pa.Table, source: str) -> pa.Table:
    """One column of embeddings as the columns of the matrix that the model was fitted on."""
    name = rows.column_names[0]
    if not columns.is_vector(rows.schema.types[0]):
        return rows
    vectors = conform(Layout("table", 1, (name,), ("vector",), (layout.n_columns,)), rows, source)
    matrix = np.ascontiguousarray(columns.to_numpy(vectors.column(0), "vector").T)
    return type(rows).from_arrays(list(map(pa.array, matrix)), names=list(layout.column_names))


def _anchored(column: pa.Array, source: str) -> pa.Array:
    """Paths of images, which are relative to the table's file or else to the working folder."""
    if not is_text(column.type):
        return column
    paths = [path and path.strip() for path in column.to_pylist()]
    loose = dict.fromkeys(path for path in paths if path and "://" not in path and path[0] != "/")
    folder = source.rpartition("/")[0]
    found = "://" in folder or any(os.path.exists(f"{folder}/{path}") for path in [*loose][:20])
    folder = folder if folder and found else os.getcwd()
    return pa.array([f"{folder}/{path}" if path in loose else path for path in paths], pa.string())


def needed_columns(
    layout: Layout, schema: pa.Schema, source: str, given: Iterable[str] = ()
) -> list[str]:
    """The columns to read from a typed file, once their names and types have been checked.

    Columns in ``given`` come from elsewhere. Text is judged only when it is read.
    """
    found = schema.names
    if layout.names is None:
        places = layout.unnamed_features(found)
        conform(layout, no_rows(pa.schema([schema.field(at) for at in places])), source)
        return [found[at] for at in places]
    matched = layout.match([*found, *given], source)
    for (name, kind, width), at in zip(layout.columns(), matched, strict=True):
        if at is not None and at < len(found):
            type = schema.field(at).type
            if not columns.can_hold(type, kind):
                raise InputError(f"{source}, column {name!r}: {columns.misfit(type, kind, width)}")
    if layout.goes_by_order(found):
        return list(found)
    return [found[at] for at in matched if at is not None and at < len(found)]


def as_table(layout: Layout, rows: Matrix) -> Matrix:
    """Conformed dense rows as Arrow's, so that those of any source can be stacked."""
    if not isinstance(rows, np.ndarray):
        return rows
    table = inputs.positional([pa.array(column) for column in rows.T])
    return table.rename_columns(list(layout.names)) if layout.names else table
