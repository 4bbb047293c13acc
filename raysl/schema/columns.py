"""The kinds of column, and how an Arrow column of any type becomes one of them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.schema.cells import (
    DATE,
    MISSING,
    BadCell,
    Notation,
    WrongType,
    blank_missing,
    count,
    first,
    is_text,
)
from raysl.schema.nested import type_ids

# "sparse" is a row of a wide libsvm file. "other" passes as it is, and "unused" is never read.
KINDS = (*"number boolean date category vector text image".split(), "sparse", "other", "unused")  # noqa: SIM905
NUMERIC = ("number", "boolean", "date", "vector")
SPARSE = pa.list_(pa.struct([("index", pa.int32()), ("value", pa.float64())]))

_types = pa.types
# By the types' ids, which hash far faster than the types.
PLAIN_NUMBERS = {pa.from_numpy_dtype(np.dtype(code)).id: code for code in "fdbhiqBHIQ"}
MATRIX_ROWS = 2**14  # longer columns are cheaper to view one by one than to copy
_TEXT_VECTOR = r"^\s*\[[-+\d.eEna,\s]*\d[-+\d.eEna,\s]*\]\s*$"


def numeric_marks(words: Iterable[str]) -> list[float]:
    """The marks, such as -999, that are numbers and so match in any spelling."""
    return [float(word) for word in words if re.fullmatch(r"[-+]?\d+(\.\d*)?", word)]


def is_vector(type: pa.DataType) -> bool:
    is_list = _types.is_list(type) or _types.is_large_list(type) or _types.is_fixed_size_list(type)
    return is_list and _is_number(type.value_type)


def _is_plain_number(type: pa.DataType) -> bool:
    return _types.is_integer(type) or type in (pa.float32(), pa.float64())


def _is_number(type: pa.DataType) -> bool:
    tests = _types.is_floating, _types.is_decimal, _types.is_duration, _types.is_time
    return _is_plain_number(type) or any(test(type) for test in tests)


def _is_date(type: pa.DataType) -> bool:
    return _types.is_timestamp(type) or _types.is_date(type)


def is_empty(column: pa.ChunkedArray) -> bool:
    if is_text(column.type):
        return not count(pc.not_equal(pc.utf8_trim_whitespace(column.cast(pa.string())), ""))
    if _types.is_floating(column.type):
        return count(pc.is_null(column, nan_is_null=True)) == len(column)
    return column.null_count == len(column)


def kind_of(column: pa.Array, name: str, notation: Notation | None) -> tuple[str, int]:
    """A column's kind and width. Text is looked into only with a ``notation``."""
    type = column.type
    if is_text(type):
        cells = blank_missing(column[:100], MISSING).drop_null()
        if not (
            notation and 0 < len(cells) == count(pc.match_substring_regex(cells, _TEXT_VECTOR))
        ):
            return notation.kind(column, name) if notation else "category", 1
        lengths = pc.unique(pc.list_value_length(_split_vectors(cells))).to_pylist()
        return ("vector", lengths[0]) if len(lengths) == 1 else ("category", 1)
    if type == SPARSE:
        return "sparse", to_csr(column, None).shape[1]
    if _types.is_dictionary(type) or _types.is_null(type):
        return "category", 1
    if is_vector(type):
        lengths = pc.mode(pc.list_value_length(column))
        usual = len(lengths) and lengths[0]["count"].as_py()
        # A few odd lists among equal ones are faults to name. Many make it no embedding.
        if usual >= 0.9 * (len(column) - column.null_count) > 0 and lengths[0]["mode"].as_py():
            return "vector", lengths[0]["mode"].as_py()
    tests = {"number": _is_number, "boolean": _types.is_boolean, "date": _is_date}
    return next((kind for kind, test in tests.items() if test(type)), "other"), 1


def _split_vectors(text: pa.Array) -> pa.Array:
    return pc.split_pattern_regex(pc.utf8_trim(text, "[] \n"), r"\s*,\s*|\s+")


def _parse_vectors(text: pa.Array) -> pa.Array:
    """Lists as CSV and JSON hold them, such as [0.5, 1]."""
    text = blank_missing(text, MISSING)
    try:
        return _split_vectors(text).cast(pa.list_(pa.float64()))
    except pa.ArrowInvalid:
        row = max(0, first(pc.invert(pc.match_substring_regex(text, _TEXT_VECTOR))))
        raise BadCell(row, "expected a list of numbers here or below, such as [0.5, 1].") from None


def spell_sparse(column: pa.Array) -> pa.Array:
    """Sparse rows as text that reads back, such as ``3:0.5 17:1.0``."""
    rows = (row or () for row in column.to_pylist())
    words = [" ".join(f"{entry['index']}:{entry['value']}" for entry in row) for row in rows]
    return pa.array(words, pa.string())


def _parse_sparse(text: pa.Array) -> pa.Array:
    rows = []
    for row, cell in enumerate(text.to_pylist()):
        pairs = [re.fullmatch(r"(\d{1,8}):(\S+)", word) for word in (cell or "").split()]
        try:
            rows.append([(int(pair[1]), float(pair[2])) for pair in pairs])  # type: ignore[index]
        except (TypeError, ValueError):
            raise BadCell(row, "expected pairs such as 3:0.5, as raysl wrote them.") from None
    return pa.array(rows, SPARSE)


def cast(column: pa.Array, name: str, kind: str, width: int, notation: Notation) -> pa.Array:
    """``column`` as its kind is held. Integers and float32 keep their compact types."""
    column = _cast(column, name, kind, width, notation)
    if kind == "number" and notation.options.missing:
        marks = pa.array(numeric_marks(notation.options.missing), pa.float64())
        marked = pc.is_in(column.cast(pa.float64(), safe=False), marks)
        return pc.if_else(marked, pa.scalar(None, column.type), column)
    return column


def _cast(column: pa.Array, name: str, kind: str, width: int, notation: Notation) -> pa.Array:
    type = column.type
    if kind == "image" and type in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return column.cast(pa.large_binary())
    kind = "category" if kind in ("text", "image") else kind
    if kind == "other" or (kind == "number" and _is_plain_number(type)):
        return column
    if _types.is_dictionary(type):
        type = pa.string() if is_text(type.value_type) else type.value_type
        if is_text(type):  # Arrow cannot decode a dictionary of string views
            column = column.cast(pa.dictionary(column.type.index_type, type))
        column = column.cast(type)
    if kind == "sparse" and type == SPARSE:
        return column
    if column.null_count == len(column) or (_types.is_floating(type) and is_empty(column)):
        vector = pa.list_(pa.float64(), width)
        held = {"category": pa.string(), "date": DATE, "vector": vector, "sparse": SPARSE}
        return pa.nulls(len(column), held.get(kind, pa.float64()))
    if kind == "category" and not _types.is_nested(type):
        try:
            return column.cast(pa.string())
        except pa.ArrowInvalid:
            raise BadCell(first(column.is_valid()), "it holds bytes that are not text.") from None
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
    if kind == "sparse" and is_text(type):
        return _parse_sparse(column)
    if kind == "vector" and is_text(type):
        column = _parse_vectors(column)
        type = column.type
    if kind == "vector" and is_vector(type):
        lengths = pc.list_value_length(column)
        if (row := first(pc.not_equal(lengths, width))) >= 0:
            raise BadCell(row, f"the list has {lengths[row]} values, but the others have {width}.")
        values = type.value_type if _is_plain_number(type.value_type) else pa.float64()
        return column.cast(pa.list_(values, width))
    raise WrongType(first(column.is_valid()), misfit(type, kind, width))


def can_hold(type: pa.DataType, kind: str) -> bool:
    """Whether `cast` has a way from this type to this kind."""
    type = type.value_type if _types.is_dictionary(type) else type
    # A column of words that is wholly missing in a file may have any type there.
    if kind in ("other", "unused", "text", "category") or _types.is_null(type) or is_text(type):
        return True
    if kind in ("number", "boolean"):
        return _is_number(type) or _types.is_boolean(type)
    others = {"date": _is_date(type), "vector": is_vector(type), "sparse": type == SPARSE}
    return others.get(kind, not _types.is_nested(type))


def misfit(type: pa.DataType, kind: str, width: int) -> str:
    held = f"lists of {width} numbers" if kind == "vector" else f"{kind} values"
    return f"it holds {type}, but the labeled rows hold {held}."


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
    if (dtype := PLAIN_NUMBERS.get(column.type.id)) and len(column) and not column.null_count:
        # Arrow's own conversion imports pandas, which costs each new worker half a second.
        data = memoryview(column.buffers()[1]).toreadonly()
        return np.frombuffer(data, dtype, len(column), column.offset * column.type.byte_width)
    return column.to_numpy(zero_copy_only=False)


def as_matrix(rows: pa.Table | pa.RecordBatch) -> NDArray[Any] | None:
    """A block whose columns are numbers of one type, copied in one call, column by column."""
    ids = type_ids(rows.schema) if 0 < rows.num_rows <= MATRIX_ROWS else ()
    if len(ids) != 1 or not ids <= PLAIN_NUMBERS.keys():
        return None
    batch, *more = rows.to_batches() if isinstance(rows, pa.Table) else [rows]
    with suppress(pa.ArrowTypeError):  # it has nulls
        return None if more else batch.to_tensor(row_major=False).to_numpy()
    return None


def from_csr(X: Any) -> pa.Array:
    fields = [pa.array(X.indices, pa.int32()), pa.array(X.data.astype(np.float64))]
    entries = pa.StructArray.from_arrays(fields, fields=list(SPARSE.value_type))
    return pa.ListArray.from_arrays(pa.array(X.indptr, pa.int32()), entries)


def to_csr(column: pa.Array, width: int | None) -> Any:
    """A "sparse" column as a matrix. Features that the labeled rows never had are left out."""
    from scipy import sparse

    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    entries = column.flatten()
    index, value = (entries.field(name).to_numpy(False) for name in ("index", "value"))
    starts = np.append(0, np.cumsum(pc.list_value_length(column).fill_null(0).to_numpy()))
    shape = len(column), max(width or 0, int(index.max(initial=0)) + 1)
    return sparse.csr_matrix((value, index, starts), shape, copy=True)[:, :width]
