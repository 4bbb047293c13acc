"""Parquet, and Arrow's own files (Feather)."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from raysl.io.formats.base import Opened, Source
from raysl.schema import hugging_face
from raysl.schema.cells import Notation
from raysl.schema.nested import flatten, no_rows

READ_AHEAD_BYTES = 2**26


def read(source: Source) -> Opened:
    tables = _tables(source)
    head = next(tables)
    metadata, names = head.schema.metadata, head.column_names
    classes = hugging_face.class_names(metadata, source.layout)

    def batches(numbers: Collection[int]) -> Iterator[pa.Table]:
        return (hugging_face.with_names(table, classes, str(source)) for table in _tables(source))

    opened = Opened(names, batches, Notation(source.options), class_names=dict(classes))
    opened.categorical = [*opened.class_names]
    # An image is a record of its bytes and its file's name, or else of a path alone.
    pairs = [(f"{name}.bytes", f"{name}.path") for name in hugging_face.image_columns(metadata)]
    if (pairs := [pair for pair in pairs if {*pair} <= {*names}]) and source.layout is None:
        rows = next(tables, head)
        stored = [pair[rows[pair[0]].null_count == len(rows)] for pair in pairs]
        opened.images = [name for name in stored if name not in source.names]
        opened.ignored = {name for pair in pairs for name in pair} - {*stored, *source.names}
    return opened


def open_parquet(file: pa.NativeFile, **options: Any) -> Any:
    """Open any Parquet input. Spark's INT96 times would overflow after 2262 as nanoseconds."""
    import pyarrow.parquet as pq

    return pq.ParquetFile(
        file, page_checksum_verification=True, coerce_int96_timestamp_unit="us", **options
    )


def _tables(source: Source) -> Iterator[pa.Table]:
    """An empty table with the schema, and then the rows."""
    with source.errors(ValueError), source.seekable() as file:
        if source.head.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(file)
            schema, parts = reader.schema, map(reader.get_batch, range(reader.num_record_batches))
        elif source.head.startswith(b"\xff\xff\xff\xff"):
            parts = reader = pa.ipc.open_stream(file)
            schema = reader.schema
        else:
            # Arrow keeps all that it has read ahead until the file ends.
            at_once = file.size() <= READ_AHEAD_BYTES
            reader = open_parquet(file, pre_buffer=at_once, buffer_size=0 if at_once else 2**18)
            schema, parts = reader.schema_arrow, reader.iter_batches()
        yield flatten(no_rows(schema)).replace_schema_metadata(schema.metadata)
        for batch in parts:
            batch.validate(full=True)  # Arrow's kernels trust offsets and lengths
            yield flatten(pa.table(batch))
