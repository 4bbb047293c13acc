"""CSV in which no text runs as a spreadsheet formula, and which reads back unchanged.

Such text gets an apostrophe in front, the spreadsheets' own mark of text. So does text that
already looks guarded, which makes `unguard` an exact inverse.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.io.locations import Location
from raysl.schema.cells import count, is_text
from raysl.schema.columns import SPARSE, spell_sparse

_FORMULA = "^'*(\\s*[-+=@\uff0b\uff0d\uff1d\uff20]|[\t\r\n])"
_HARMLESS = r"^'*([-+]+|[-+](\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?%?)$"
_BATCH_CELLS = 2**21


def _risky(text: pa.Array) -> pa.Array:
    risky = pc.match_substring_regex(text, _FORMULA)
    return pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS)) if count(risky) else risky


def guard(text: pa.Array) -> pa.Array:
    risky = _risky(text)
    return pc.if_else(risky, _join("'", text), text) if count(risky) else text


def unguard(text: pa.Array) -> pa.Array:
    guarded = pc.and_(pc.starts_with(text, "'"), _risky(text))
    return pc.if_else(guarded, pc.utf8_slice_codeunits(text, 1), text)


def _join(*parts: Any, between: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, between)


def spell(column: pa.Array) -> pa.Array:
    """Any column as text, with 1.0 and True as Python writes them, and null for NaN."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    if column.type == SPARSE:
        return spell_sparse(column)
    if column.type in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(
        column.type
    ):
        return pa.array(map(_spell_bytes, column.to_pylist()), pa.string())
    if pa.types.is_nested(column.type):
        return pa.array([None if v is None else str(v) for v in column.to_pylist()], pa.string())
    text = column.cast(pa.string())
    if pa.types.is_floating(column.type):
        values = column.cast(pa.float64())
        if count(pc.equal(pc.floor(values), values)):
            text = pc.if_else(
                pc.ascii_is_decimal(pc.ascii_ltrim(text, "-")), _join(text, ".0"), text
            )
        return pc.if_else(pc.is_nan(values), pa.scalar(None, pa.string()), text)
    return text


def _spell_bytes(cell: bytes | None) -> str | None:
    return None if cell is None else cell.decode(errors="backslashreplace")


def _cells(column: pa.Array) -> pa.Array:
    text = spell(column).fill_null("")
    if pa.types.is_primitive(column.type) and not is_text(column.type):
        return text
    text = guard(text)
    # Spreadsheets in some regions split at semicolons and tabs too.
    quoted = pc.match_substring_regex(text, '[,;"\t\r\n]|^ | $')
    if not count(quoted):
        return text
    return pc.if_else(quoted, _join('"', pc.replace_substring(text, '"', '""'), '"'), text)


def to_bytes(table: pa.Table | pa.RecordBatch, header: bool = True) -> bytes:
    """The rows as UTF-8. Call it once a batch to write a large file, with one ``header``."""
    parts = []
    if header:
        names = _cells(pa.array(table.column_names, pa.string())).to_pylist()
        parts.append(f"{','.join(names)}\n".encode())
    for batch in pa.table(table).to_batches(max(1, _BATCH_CELLS // max(1, table.num_columns))):
        if batch.num_rows:
            lines = _join(*map(_cells, batch.columns), between=",")
            if batch.num_columns == 1:  # a reader would skip an empty line
                lines = pc.if_else(pc.equal(lines, ""), '""', lines)
            lines = _join(lines, "\n")
            end = np.frombuffer(lines.buffers()[1], np.int32)[len(lines)]
            parts.append(lines.buffers()[2][:end])
    return b"".join(parts)


def write_csv(path: Any, rows: pa.Table | Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> None:
    """Write a table, a dict of columns or a list of records, atomically."""
    if isinstance(rows, Sequence):
        names = dict.fromkeys(name for row in rows for name in row)
        rows = {name: [row.get(name) for row in rows] for name in names}
    if isinstance(rows, Mapping):
        rows = pa.table({name: _column(values) for name, values in rows.items()})
    Location.of(path).write_bytes(to_bytes(rows))


def _column(values: Any) -> pa.Array:
    if not isinstance(values, list | tuple):
        return values if isinstance(values, pa.ChunkedArray) else pa.array(values)
    return pa.array([None if v is None or v != v else str(v) for v in values], pa.string())
