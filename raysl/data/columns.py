"""The kinds of column, and how an Arrow column of any type becomes one of them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.data.cells import DATE, BadCell, Notation, first, is_text

# "sparse" is a row of a wide libsvm file. "other" passes as it is, and "unused" is never read.
KINDS = ("number", "boolean", "date", "category", "vector", "sparse", "other", "unused")
NUMERIC = ("number", "boolean", "date", "vector")
SPARSE = pa.list_(pa.struct([("index", pa.int32()), ("value", pa.float64())]))

_types = pa.types


def name_key(name: object) -> str:
    """What must agree for two column names to match."""
    return " ".join(str(name).replace("\ufeff", "").split()).casefold()


def _is_list(type: pa.DataType) -> bool:
    return _types.is_list(type) or _types.is_large_list(type) or _types.is_fixed_size_list(type)


def _is_plain_number(type: pa.DataType) -> bool:
    return _types.is_integer(type) or type in (pa.float32(), pa.float64())


def _is_number(type: pa.DataType) -> bool:
    tests = _types.is_floating, _types.is_decimal, _types.is_duration, _types.is_time
    return _is_plain_number(type) or any(test(type) for test in tests)


def _is_date(type: pa.DataType) -> bool:
    return _types.is_timestamp(type) or _types.is_date(type)


def kind_of(column: pa.Array, name: str, notation: Notation | None) -> tuple[str, int]:
    """A column's kind and width. Text is looked into only with a ``notation``."""
    type = column.type
    if is_text(type):
        return notation.kind(column, name) if notation else "category", 1
    if _types.is_dictionary(type) or _types.is_null(type):
        return "category", 1
    if _is_list(type) and _is_number(type.value_type):
        lengths = pc.mode(pc.list_value_length(column))
        if len(lengths) and (width := lengths[0]["mode"].as_py()):
            return "vector", width
    tests = {"number": _is_number, "boolean": _types.is_boolean, "date": _is_date}
    return next((kind for kind, test in tests.items() if test(type)), "other"), 1


def cast(column: pa.Array, name: str, kind: str, width: int, notation: Notation) -> pa.Array:
    """``column`` as its kind is held. Integers and float32 keep their compact types."""
    type = column.type
    if kind == "other" or (kind == "number" and _is_plain_number(type)):
        return column
    if _types.is_dictionary(type):
        type = pa.string() if is_text(type.value_type) else type.value_type
        if is_text(type):  # Arrow cannot decode a dictionary of string views
            column = column.cast(pa.dictionary(column.type.index_type, type))
        column = column.cast(type)
    if kind == "sparse" and type == SPARSE:
        return column
    if column.null_count == len(column):
        vector = pa.list_(pa.float64(), width)
        held = {"category": pa.string(), "date": DATE, "vector": vector, "sparse": SPARSE}
        return pa.nulls(len(column), held.get(kind, pa.float64()))
    if kind == "category" and not _types.is_nested(type):
        return column.cast(pa.string())
    if kind in ("number", "boolean"):
        if is_text(type):
            return (notation.numbers if kind == "number" else notation.booleans)(column, name)
        if _types.is_duration(type) or _types.is_time(type):
            ticks = column.cast(pa.int32() if type.bit_width == 32 else pa.int64())
            per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[type.unit]
            return pc.divide(ticks.cast(pa.float64(), safe=False), float(per_second))
        if _is_number(type) or _types.is_boolean(type):
            return column.cast(pa.float64(), safe=False)
    if kind == "date" and (is_text(type) or _is_date(type)):
        return notation.dates(column, name) if is_text(type) else column.cast(DATE, safe=False)
    if kind == "vector" and _is_list(type) and _is_number(type.value_type):
        lengths = pc.list_value_length(column)
        if (row := first(pc.not_equal(lengths, width))) >= 0:
            raise BadCell(row, f"the list has {lengths[row]} values, but the others have {width}.")
        values = type.value_type if _is_plain_number(type.value_type) else pa.float64()
        return column.cast(pa.list_(values, width))
    was = f"{kind} values" if kind != "vector" else f"lists of {width} numbers"
    raise BadCell(first(column.is_valid()), f"it holds {type}, but the labelled rows hold {was}.")


def to_numpy(column: pa.Array, kind: str) -> NDArray[Any]:
    """A conformed numeric column with NaN for nulls: a view where possible, 2-D for vectors."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if kind == "vector":
        width = column.type.list_size
        flat = column.values.slice(column.offset * width, len(column) * width)
        values = flat.to_numpy(zero_copy_only=False).reshape(len(column), width)
        if column.null_count:
            values = np.where(column.is_null().to_numpy(False)[:, None], np.nan, values)
        return values
    if kind == "date":
        return column.cast(pa.int64()).to_numpy(zero_copy_only=False) / 86_400e6  # days
    return column.to_numpy(zero_copy_only=False)


def to_csr(column: pa.Array, width: int) -> Any:
    """A "sparse" column as a matrix. Features that the labelled rows never had are left out."""
    from scipy import sparse

    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    entries = column.flatten()
    index, value = (entries.field(name).to_numpy(False) for name in ("index", "value"))
    starts = np.append(0, np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy()))
    shape = len(column), max(width, int(index.max(initial=0)) + 1)
    return sparse.csr_matrix((value, index, starts), shape, copy=True)[:, :width]
