"""Parquet files as shards: checked from their footers, then read a bounded block at a time."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from raysl.core.errors import InputError
from raysl.data.columns import name_key
from raysl.data.files import Location, redact
from raysl.data.layout import Layout
from raysl.data.shards import (
    SPREAD,
    Block,
    block_rows,
    counted_from,
    id_column,
    id_name,
    joined,
    shard_rows,
)
from raysl.data.sources import partition_values

MAGIC = b"PAR1"
# One request for this much of a file's end nearly always brings its whole footer.
TAIL_BYTES = 256 * 2**10
# A reader cannot seek inside a row group, so a large pool cuts only those longer than this.
WHOLE_GROUP_ROWS = 2**20
READ_BUFFER_BYTES = 16 * 2**20
MAX_PIECES = 256  # tiny files in one shard


@dataclass(frozen=True)
class ParquetSource:
    """What a worker must know of one file."""

    file: Location
    size: int
    digest: str
    columns: tuple[str, ...]  # those to read, without the id
    id_column: str | None
    constants: tuple[tuple[str, str | None], ...]  # columns given by hive-style folders
    row_bytes: int


@dataclass(frozen=True)
class Piece:
    """``n_rows`` rows from consecutive row groups of a file, after the first ``skip``."""

    source: ParquetSource
    groups: range
    n_rows: int
    first: int  # the place in the file of its first row group
    skip: int = 0
    is_cut: bool = False  # whether its row group goes on in the next piece
    stored_bytes: int = field(default=0, compare=False)


@contextmanager
def _parquet_errors(file: Location) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        if isinstance(error, MemoryError):
            raise
        reason = redact(error).strip().partition("\n")[0]
        raise InputError(f"cannot read {file}, which may be damaged: {reason}") from None


def read_footer(file: Location, size: int) -> tuple[pq.FileMetaData, str] | None:
    """A Parquet file's footer and a digest of its end, or None for another kind of file."""
    named = file.name.lower().endswith((".parquet", ".pq", ".parq"))
    if not (size or named):
        return None
    with file.open_input() as stream, _parquet_errors(file):
        tail = stream.read_at(min(size, TAIL_BYTES), max(0, size - TAIL_BYTES))
        if len(tail) < 12 or not tail.endswith(MAGIC):
            if named or stream.read_at(4, 0) == MAGIC:
                raise InputError(f"{file} is truncated or is not Parquet: it has no footer")
            return None
        length = int.from_bytes(tail[-8:-4], "little") + 8
        if len(tail) < length <= size:
            tail = stream.read_at(length, size - length)
        return pq.read_metadata(pa.BufferReader(tail)), hashlib.sha256(tail).hexdigest()[:16]


def describe(
    file: Location, size: int, footer: pq.FileMetaData, digest: str, layout: Layout
) -> list[Piece]:
    """Check a file's schema, and return its row groups."""
    with _parquet_errors(file):
        schema = footer.schema.to_arrow_schema()
    folders = partition_values(file)
    wanted = {name_key(n) for n in (*(layout.names or ()), layout.id_column)} if folders else set()
    wanted -= {name_key(name) for name in schema.names} if folders else set()
    constants = tuple((key, text) for key, text in folders.items() if name_key(key) in wanted)
    columns = tuple(layout.needed(schema, str(file), given=dict(constants)))
    groups = [footer.row_group(i) for i in range(footer.num_row_groups)]
    read = set(columns)
    row_bytes = 4 * len(columns)
    if not all(pa.types.is_primitive(field.type) for field in schema if field.name in read):
        stored = sum(group.total_byte_size for group in groups)
        row_bytes = max(row_bytes, stored // max(footer.num_rows, 1))
    row_bytes = max(row_bytes, 4 * layout.n_features)
    ids = id_name(schema.names, layout, str(file))
    source = ParquetSource(file, size, digest, columns, ids, constants, row_bytes)
    firsts = accumulate((group.num_rows for group in groups), initial=0)
    return [
        Piece(source, range(i, i + 1), group.num_rows, first, stored_bytes=group.total_byte_size)
        for i, (group, first) in enumerate(zip(groups, firsts, strict=False))
        if group.num_rows
    ]


def plan(groups: Sequence[Piece], total: int, layout: Layout) -> Iterator[ParquetShard]:
    """Join small row groups and files, and cut long row groups. ``total`` is the pool's rows."""
    held: list[Piece] = []
    count = 0
    for group in groups:
        size = shard_rows(total, group.source.row_bytes)
        for piece in _cut(group, max(size, min(WHOLE_GROUP_ROWS, total // SPREAD))):
            if held and (count + piece.n_rows > size or len(held) == MAX_PIECES):
                yield ParquetShard(tuple(held), layout)
                held, count = [], 0
            count += piece.n_rows
            last = held[-1] if held else None
            if last and last.source is piece.source and last.groups.stop == piece.groups.start:
                piece = replace(
                    held.pop(),
                    groups=range(last.groups.start, piece.groups.stop),
                    n_rows=last.n_rows + piece.n_rows,
                    stored_bytes=last.stored_bytes + piece.stored_bytes,
                )
            held.append(piece)
            if piece.skip or piece.is_cut:
                count = size  # a part of a row group is joined to nothing after it
    if held:
        yield ParquetShard(tuple(held), layout)


def _cut(group: Piece, longest: int) -> Iterator[Piece]:
    parts = -(-group.n_rows // longest)
    for part in range(parts):
        start, stop = group.n_rows * part // parts, group.n_rows * (part + 1) // parts
        yield replace(group, n_rows=stop - start, skip=start, is_cut=stop < group.n_rows)


# The reader that this process left inside a row group: a later piece goes on from there, and so
# a process decodes a long row group at most once a pass.
_paused: dict[Any, tuple[Iterator[pa.RecordBatch], int, pa.RecordBatch]] = {}


def _batches(piece: Piece, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    source = piece.source
    try:
        stream = source.file.open_input()
    except InputError as error:
        hint = "A worker on another node needs a URI, or a folder that every node has mounted."
        raise InputError(f"{error}. {hint}" if source.file.is_local else str(error)) from None
    with stream:
        if stream.size() != source.size:
            raise InputError(f"{source.file} changed while the run was reading it")
        # A store answers a few large requests fastest, but those hold whole row groups.
        at_once = not source.file.is_local and piece.stored_bytes <= 8 * READ_BUFFER_BYTES
        buffer = 0 if at_once else min(2**20, max(2**12, READ_BUFFER_BYTES // (len(columns) or 1)))
        yield from pq.ParquetFile(stream, pre_buffer=at_once, buffer_size=buffer).iter_batches(
            block_rows(source.row_bytes), list(piece.groups), list(columns), use_threads=False
        )


def _tables(piece: Piece, columns: tuple[str, ...]) -> Iterator[pa.Table]:
    key, stop = (piece.source, piece.groups, columns), piece.skip + piece.n_rows
    with _parquet_errors(piece.source.file):
        paused = _paused.pop(key, None)
        _paused.clear()
        if paused and paused[1] <= piece.skip:
            batches, start, batch = paused
        else:
            batches, start = _batches(piece, columns), 0
            batch = next(batches, None)
        while batch is not None:
            end = start + batch.num_rows
            if end > piece.skip:
                table = pa.table(batch[max(piece.skip - start, 0) : stop - start])
                for name, text in piece.source.constants:
                    constant = pa.repeat(pa.scalar(text, pa.string()), len(table))
                    table = table.append_column(name, constant)
                yield table
            if end >= stop:
                if piece.is_cut:
                    _paused[key] = batches, start, batch
                return
            start, batch = end, next(batches, None)
    raise InputError(f"{piece.source.file} is damaged: it has fewer rows than its footer says")


@dataclass(frozen=True, eq=False)
class ParquetShard:
    """Pieces of Parquet files, which the worker reads for itself."""

    pieces: tuple[Piece, ...]
    layout: Layout

    @property
    def n_rows(self) -> int:
        return sum(piece.n_rows for piece in self.pieces)

    def blocks(self) -> Iterator[Any]:
        tables = (features for features, _ in self.blocks_with_ids(ids=False))
        return joined(tables, block_rows(self.pieces[0].source.row_bytes))

    def blocks_with_ids(self, ids: bool = True) -> Iterator[Block]:
        for piece in self.pieces:
            source, first = piece.source, piece.first + piece.skip
            name, columns = str(source.file), source.columns
            extra = (source.id_column,) if ids and source.id_column not in (None, *columns) else ()
            for table in _tables(piece, (*columns, *extra)):
                features = table.drop_columns(extra) if extra else table
                features = self.layout.conform(features, name, counted_from(first))
                yield features, id_column(table, self.layout) if ids else None
                first += len(table)

    def ids(self) -> Iterator[pa.ChunkedArray]:
        for piece in self.pieces:
            if name := piece.source.id_column:
                yield from (id_column(table, self.layout) for table in _tables(piece, (name,)))
            else:
                yield pa.chunked_array([pa.nulls(piece.n_rows)])
