"""Parquet, and Arrow's own files (Feather)."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from raysl.io.formats.base import Opened, Source
from raysl.schema.cells import Notation
from raysl.schema.nested import flatten, no_rows


def read(source: Source) -> Opened:
    names = next(_tables(source)).column_names

    def batches(numbers: Collection[int]) -> Iterator[pa.Table]:
        return _tables(source)

    return Opened(names, batches, Notation(source.options))


def open_parquet(file: pa.NativeFile, **options: Any) -> Any:
    """For every role. Spark's INT96 times, read as nanoseconds, would wrap past the year 2262."""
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
            reader = open_parquet(file)
            schema, parts = reader.schema_arrow, reader.iter_batches()
        yield flatten(no_rows(schema))
        for batch in parts:
            batch.validate(full=True)  # Arrow's kernels trust offsets and lengths
            yield flatten(pa.table(batch))
