"""How large shards and blocks are, and shards of rows that the driver holds."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.rows import Matrix, count_bytes, is_sparse, stack_rows, take_rows
from raysl.io.locations import Location
from raysl.io.readers import read_ids
from raysl.schema.conform import conform
from raysl.schema.layout import Layout

SHARD_ROWS, SHARD_BYTES = 250_000, 32 * 2**20
BLOCK_ROWS, BLOCK_BYTES = 32_768, 4 * 2**20
WIDE_BLOCK_ROWS = 8_192
# A small pool is still cut into this many shards, if that leaves each enough rows for a task.
SPREAD, MIN_SHARD_ROWS = 8, 1_024

# Feature columns, and the id column if it was asked for and is there.
Block = tuple[Matrix, "pa.ChunkedArray | None"]


def block_rows(row_bytes: float) -> int:
    """Every column of a block has a fixed cost, so wide blocks may grow to the size of a shard."""
    wide = min(WIDE_BLOCK_ROWS, SHARD_BYTES // max(row_bytes, 1))
    return int(max(1, min(BLOCK_ROWS, max(BLOCK_BYTES // max(row_bytes, 1), wide))))


def shard_rows(total: int, row_bytes: float) -> int:
    spread = max(MIN_SHARD_ROWS, -(-total // SPREAD))
    return int(max(1, min(SHARD_ROWS, SHARD_BYTES // max(row_bytes, 1), spread)))


def counted_from(first: int) -> Callable[[int], str]:
    """Names a block's row, in an error, by its place in the whole source."""
    return lambda row: f"row {first + row}"


def id_field(schema: pa.Schema, name: str | None) -> pa.Field | None:
    """The id column's name in ``schema``, and the type that it has once read."""
    if name is None:
        return None
    return pa.field(name, read_ids(pa.chunked_array([], schema.field(name).type)).type)


def joined(tables: Iterable[pa.Table], size: int) -> Iterator[pa.Table]:
    """``tables`` with runs of small ones joined, up to ``size`` rows or the bytes of a shard."""
    held: list[pa.Table] = []
    count = n_bytes = 0
    for table in tables:
        if held and count + len(table) > size:
            yield stack_rows(held)
            held, count, n_bytes = [], 0, 0
        held.append(table)
        count, n_bytes = count + len(table), n_bytes + table.get_total_buffer_size()
        if count >= size or n_bytes >= SHARD_BYTES:
            yield stack_rows(held)
            held, count, n_bytes = [], 0, 0
    if count:
        yield stack_rows(held)


def pack(table: pa.Table, compression: str | None = None) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def unpack(data: pa.Buffer | bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def digest_rows(rows: Matrix, digest: Any) -> None:
    """Add the values of ``rows``, whatever lies in memory around and beneath them."""
    if isinstance(rows, pa.Table):
        for column in rows.columns:
            if pa.types.is_nested(column.type):
                digest.update(pack(pa.table({"": column}).take(np.arange(len(column)))))
            else:
                digest_rows(column.to_numpy(zero_copy_only=False), digest)
    elif is_sparse(rows):
        for part in (rows.data, rows.indices, rows.indptr):
            digest_rows(part, digest)
    elif (values := np.asarray(rows)).dtype == object:
        digest.update(repr(values.tolist()).encode(errors="replace"))
    else:
        digest.update(np.ascontiguousarray(values).view(np.uint8))


@dataclass(frozen=True, eq=False)
class MemoryShard:
    """Rows that travel with the shard. They are conformed only as they are read, to save a copy."""

    rows: Any
    n_rows: int
    layout: Layout
    source: str
    block: int
    first: int = 0
    id: pa.Field | None = None
    in_memory = True

    @property
    def n_bytes(self) -> int:
        return count_bytes(self.load())

    def load(self) -> Matrix:
        return unpack(self.rows) if isinstance(self.rows, pa.Buffer | bytes) else self.rows

    def blocks(self) -> Iterator[Matrix]:
        return (features for features, _ in self.blocks_with_ids(ids=False))

    def blocks_with_ids(self, ids: bool = True) -> Iterator[Block]:
        rows = self.load()
        for start in range(0, self.n_rows, self.block):
            part = take_rows(rows, slice(start, start + self.block))
            named = read_ids(part[self.id.name]) if ids and self.id else None
            yield self._features(part, start), named

    def _features(self, part: Matrix, start: int) -> Matrix:
        if self.id and self.layout.names is None:
            part = part.drop_columns(self.id.name)
        return conform(self.layout, part, self.source, counted_from(self.first + start))

    def ids(self) -> Iterator[pa.ChunkedArray]:
        if self.id:
            yield read_ids(self.load()[self.id.name])

    def id_fields(self) -> dict[str, pa.Field | None]:
        return {self.source: self.id}

    def _portable(self) -> Any:
        # Pickling a slice of an Arrow table would take the whole table along.
        return pack(self.rows) if isinstance(self.rows, pa.Table) else self.rows

    def __reduce__(self) -> tuple[Any, ...]:
        rest = self.n_rows, self.layout, self.source, self.block, self.first, self.id
        return MemoryShard, (self._portable(), *rest)


class Spill:
    """A nameless temporary file, which vanishes with its process however that ends.

    Or else a ``kept`` one, which stays readable even if it is deleted.
    """

    def __init__(self, kept: Path | None = None, mode: str = "rb") -> None:
        self._where = (
            Location.of((kept and kept.parent) or tempfile.gettempdir()) / "(the converted pool)"
        )
        if kept:
            self._file: Any = kept.open(mode)
        else:
            with self._where.writing_errors():
                self._file = tempfile.TemporaryFile(prefix="raysl-pool-")  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)

    def append(self, data: pa.Buffer) -> tuple[int, int]:
        with self._where.writing_errors():
            start = self._file.tell()
            self._file.write(data)
            self._file.flush()
        return start, len(data)

    def read_at(self, length: int, start: int) -> bytes:
        return os.pread(self._file.fileno(), length, start)


class SpilledShard(MemoryShard):
    """Rows converted once to the driver's disk, and sent from there with the task that reads them.

    Workers on other nodes thus need neither the original file nor a shared folder.
    """

    @property
    def n_bytes(self) -> int:
        return self.rows[3]

    def load(self) -> Matrix:
        return unpack(self._portable())

    def _portable(self) -> Any:
        spill, start, length, _ = self.rows
        return spill.read_at(length, start)
