"""Parquet files as shards, which are read a bounded block at a time."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from raysl.core.errors import InputError
from raysl.data.pool.parquet_files import (
    Footer,
    ParquetSource,
    by_schema,
    parquet_errors,
    require_unchanged,
)
from raysl.data.pool.shards import (
    SPREAD,
    Block,
    block_rows,
    counted_from,
    joined,
    shard_rows,
)
from raysl.io.formats.columnar import open_parquet
from raysl.io.readers import read_ids
from raysl.schema.conform import conform
from raysl.schema.hugging_face import with_names
from raysl.schema.inputs import require_finite_cells
from raysl.schema.layout import Layout
from raysl.schema.nested import flatten

# A reader cannot seek inside a row group, so a large pool cuts only those longer than this.
WHOLE_GROUP_ROWS = 2**20
READ_BUFFER_BYTES = 16 * 2**20
MAX_PIECES = 256  # tiny files in one shard
PROBE_ROWS = 64


@dataclass(frozen=True)
class Piece:
    """``n_rows`` rows from consecutive row groups of a file, after the first ``skip``."""

    source: ParquetSource
    groups: range
    n_rows: int
    first: int  # the place in the file of its first row group
    stored_bytes: int
    skip: int = 0
    is_cut: bool = False  # whether its row group goes on in the next piece


def _row_groups(footer: Footer) -> Iterator[Piece]:
    first = 0
    for number, (rows, size) in enumerate(footer.groups):
        if rows:
            yield Piece(footer.source, range(number, number + 1), rows, first, size)
        first += rows


def try_schemas(footers: Sequence[Footer], layout: Layout) -> None:
    """Conform the first rows of one file of each schema, so that a wrong type shows at once."""
    for footer, *_ in by_schema(footers):
        first = next(_row_groups(footer))
        next(ParquetShard((replace(first, n_rows=min(first.n_rows, PROBE_ROWS)),), layout).blocks())


def plan(footers: Sequence[Footer], total: int, layout: Layout) -> Iterator[ParquetShard]:
    """Join small row groups and files, and cut long row groups. ``total`` is the pool's rows."""
    held: list[Piece] = []
    count = 0
    for group in (group for footer in footers for group in _row_groups(footer)):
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
    if (parts := -(-group.n_rows // longest)) == 1:
        yield group
        return
    for part in range(parts):
        start, stop = group.n_rows * part // parts, group.n_rows * (part + 1) // parts
        yield replace(group, n_rows=stop - start, skip=start, is_cut=stop < group.n_rows)


# The reader that this thread left inside a row group: a later piece goes on from there, and so
# a thread decodes a long row group at most once a pass.
_paused = threading.local()


def _batches(piece: Piece, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    source = piece.source
    try:
        stream = source.file.open_input()
    except InputError as error:
        hint = "A worker on another node needs a URI, or a folder that every node has mounted."
        raise InputError(f"{error} {hint}" if source.file.is_local else str(error)) from None
    with stream:
        require_unchanged(source, stream)
        # A store answers a few large requests fastest, but those hold whole row groups.
        most = READ_BUFFER_BYTES * (8 if piece.n_rows > PROBE_ROWS else 1)
        at_once = not source.file.is_local and piece.stored_bytes <= most
        # Pieces of one row group must agree on its batches, since they may share a reader.
        rows = block_rows(source.row_bytes)
        rows = rows if piece.skip or piece.is_cut else min(rows, piece.n_rows)
        buffer = 0 if at_once else min(2**20, max(2**12, READ_BUFFER_BYTES // (len(columns) or 1)))
        yield from open_parquet(stream, pre_buffer=at_once, buffer_size=buffer).iter_batches(
            rows, list(piece.groups), list(columns), use_threads=False
        )


def _tables(piece: Piece, columns: tuple[str, ...], raw: bool = False) -> Iterator[pa.Table]:
    given = {name for name, _ in piece.source.constants}
    columns = tuple(name for name in columns if name not in given)
    key, stop = (piece.source, piece.groups, columns), piece.skip + piece.n_rows
    with parquet_errors(piece.source.file):
        paused, _paused.readers = getattr(_paused, "readers", {}).get(key), {}
        if paused and paused[1] <= piece.skip:
            batches, start, batch = paused
        else:
            batches, start = _batches(piece, columns), 0
            batch = next(batches, None)
        while batch is not None:
            end = start + batch.num_rows
            if end > piece.skip:
                table = pa.Table.from_batches([batch[max(piece.skip - start, 0) : stop - start]])
                if not raw and (flat := flatten(table)) is not table:
                    table = flat.select(columns)
                if not raw:
                    table = with_names(table, piece.source.class_names, str(piece.source.file))
                for name, text in piece.source.constants:
                    constant = pa.repeat(pa.scalar(text, pa.string()), len(table))
                    table = table.append_column(name, constant)
                yield table
            if end >= stop:
                if piece.is_cut:
                    _paused.readers = {key: (batches, start, batch)}
                return
            start, batch = end, next(batches, None)
    raise InputError(f"{piece.source.file} is damaged: it has fewer rows than its footer says.")


@dataclass(frozen=True, eq=False)
class ParquetShard:
    """Pieces of Parquet files, which the worker reads for itself."""

    pieces: tuple[Piece, ...]
    layout: Layout
    in_memory = False

    @property
    def n_bytes(self) -> int:
        return sum(piece.n_rows * piece.source.row_bytes for piece in self.pieces)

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
            wanted = source.id.name if ids and source.id else None
            extra = () if wanted is None or wanted in columns else (wanted,)
            for table in _tables(piece, (*columns, *extra), self.layout.is_raw):
                features = table.drop_columns(extra) if extra else table
                features = conform(self.layout, features, name, counted_from(first))
                require_finite_cells(features, name, counted_from(first))
                yield features, None if wanted is None else read_ids(table[wanted])
                first += len(table)

    def ids(self) -> Iterator[pa.ChunkedArray]:
        for piece in self.pieces:
            if field := piece.source.id:
                yield from (read_ids(table[field.name]) for table in _tables(piece, (field.name,)))
            else:
                yield pa.chunked_array([pa.nulls(piece.n_rows)])

    def id_fields(self) -> dict[str, pa.Field | None]:
        return {str(piece.source.file): piece.source.id for piece in self.pieces}
