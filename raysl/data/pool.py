"""Open any source of unlabeled rows as a pool of shards."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.backend import Backend
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.core.rows import Ints, Matrix, count_rows, take_rows
from raysl.data import parquet_shards
from raysl.data.files import Location
from raysl.data.inputs import as_rows
from raysl.data.layout import Layout
from raysl.data.shards import (
    MemoryShard,
    Spill,
    SpilledShard,
    block_rows,
    joined,
    pack,
    shard_rows,
)
from raysl.data.sources import list_files, partition_values

_PATHS = (str, os.PathLike, Location)
# Footers on a store are read this many at a time, since each is mostly waiting.
_REQUESTS = 16


def open_pool(source: Any, layout: Layout, name: str = "the unlabeled rows") -> Pool:
    """A pool of rows in memory (called ``name``), or of files, folders, globs and URIs.

    Every file's schema is checked now. Parquet stays where it is, and any other format is
    converted once.
    """
    if source is None or isinstance(source, Pool):
        return source or Pool()
    if isinstance(source, _PATHS):
        return _open_files([source], layout)
    if isinstance(source, list | tuple) and _are_paths(source, layout):
        return _open_files(source, layout)
    return _open_memory(source, layout, name)


def _are_paths(items: Sequence[Any], layout: Layout) -> bool:
    """Strings are documents where the labelled rows were, and otherwise paths."""
    is_text = layout.container == "text"
    return all(isinstance(i, _PATHS) and not (is_text and isinstance(i, str)) for i in items)


def _open_memory(source: Any, layout: Layout, name: str) -> Pool:
    if getattr(source, "shape", (1,))[:1] == (0,):
        return Pool()
    is_raw = layout.container in ("frame", "text") or set(layout.kinds) == {"other"}
    try:
        rows = as_rows(source, None if is_raw else "auto")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    rows = pa.table(rows) if isinstance(rows, pa.RecordBatch) else rows
    total = count_rows(rows)
    row_bytes = _bytes(layout.conform(take_rows(rows, slice(0, 64)), name)) / min(total, 64)
    size, digest = shard_rows(total, row_bytes), hashlib.sha256()
    shards = []
    for start in range(0, total, size):
        part = take_rows(rows, slice(start, start + size))
        block = block_rows(row_bytes)
        shards.append(MemoryShard(part, count_rows(part), layout, name, block, start))
        for features in shards[-1].blocks():
            _digest(features, digest)
    return Pool(tuple(shards), {name: _state(total, digest.hexdigest())})


def _state(rows: int, digest: str, size: int | None = None) -> str:
    return f"{rows:,} rows, {'' if size is None else f'{size:,} bytes, '}digest {digest[:16]}"


def _bytes(rows: Matrix) -> int:
    if hasattr(rows, "indptr"):
        return int(rows.data.nbytes + rows.indices.nbytes)
    if hasattr(rows, "iloc"):
        return int(np.sum(rows.memory_usage(deep=True)))
    if isinstance(rows, np.ndarray) and rows.dtype == object:
        return sum(len(str(value)) for value in rows.flat)
    return int(rows.nbytes)


def _digest(rows: Matrix, digest: Any) -> None:
    """Add the values of ``rows``, whatever lies in memory around and beneath them."""
    if isinstance(rows, pa.Table):
        for column in rows.columns:
            if pa.types.is_nested(column.type):
                digest.update(pack(pa.table({"": column}).take(np.arange(len(column)))))
            else:
                _digest(column.to_numpy(zero_copy_only=False), digest)
    elif hasattr(rows, "indptr"):
        for part in (rows.data, rows.indices, rows.indptr):
            _digest(part, digest)
    elif (values := np.asarray(rows)).dtype == object:
        digest.update(repr(values.tolist()).encode(errors="replace"))
    else:
        digest.update(np.ascontiguousarray(values).view(np.uint8))


@dataclass(frozen=True)
class _File:
    """One checked file: its row groups if it is Parquet, and otherwise None."""

    location: Location
    groups: list[parquet_shards.Piece] | None = None
    state: str = ""


def _open_files(sources: Sequence[Any], layout: Layout) -> Pool:
    def check(entry: tuple[Location, int]) -> _File:
        file, size = entry
        if not (found := parquet_shards.read_footer(file, size)):
            return _File(file)
        footer, digest = found
        groups = parquet_shards.describe(file, size, footer, digest, layout)
        return _File(file, groups, _state(footer.num_rows, digest, size))

    # A file that two sources name counts once.
    entries = list(dict(e for source in sources for e in list_files(Location.of(source))).items())
    if all(file.is_local for file, _ in entries):
        files = list(map(check, entries))
    else:
        with ThreadPoolExecutor(_REQUESTS) as threads:
            files = list(threads.map(check, entries))
    total = sum(group.n_rows for file in files for group in file.groups or ())
    shards: list[Any] = []
    fingerprint = {str(file.location): file.state for file in files}
    for is_parquet, run in groupby(files, lambda file: file.groups is not None):
        if is_parquet:
            groups = [group for file in run for group in file.groups or ()]
            shards += parquet_shards.plan(groups, total, layout)
        else:
            shards += _convert([file.location for file in run], layout, fingerprint)
    if list(fingerprint) != sorted(fingerprint):
        order = hashlib.sha256("\n".join(fingerprint).encode(errors="replace")).hexdigest()
        fingerprint["the order of the pool's files"] = f"digest {order[:16]}"
    return Pool(tuple(shards), fingerprint)


def _convert(files: list[Location], layout: Layout, states: dict[str, str]) -> Iterator[Any]:
    """Read files of other formats once, into a temporary file. Fills in their ``states``."""
    from raysl.data import readers  # most pools never need it

    def tables() -> Iterator[pa.Table]:
        for file in files:
            count, digest = 0, hashlib.sha256()
            for batch in readers.stream(file, layout, constants=partition_values(file)):
                table = pa.table(batch)
                count += len(table)
                _digest(table, digest)
                yield table
            states[str(file)] = _state(count, digest.hexdigest())

    spill, done = Spill(), 0
    source = str(files[0]) + (" or a file after it" if len(files) > 1 else "")
    for _, alike in groupby(tables(), lambda table: table.schema):
        for table in joined(alike, block_rows(4 * layout.n_features) * 8):
            row_bytes = table.nbytes / len(table)
            # The total is not known yet, so shards grow with the rows seen so far.
            done += len(table)
            parts = -(-len(table) // shard_rows(done, row_bytes))
            for part in range(parts):
                rows = table[len(table) * part // parts : len(table) * (part + 1) // parts]
                place = (spill, *spill.append(pack(rows, "lz4")))
                yield SpilledShard(place, len(rows), layout, source, block_rows(row_bytes))


def _ids_of(item: tuple[Any, Ints]) -> pa.Array:
    """One shard's ids at sorted positions."""
    shard, positions = item
    parts, start = [], 0
    for ids in shard.ids():
        low, high = np.searchsorted(positions, [start, start + len(ids)])
        parts += ids.take(positions[low:high] - start).chunks
        start += len(ids)
    return same_type(parts).combine_chunks() if start else pa.nulls(len(positions))


def same_type(parts: Sequence[pa.Array]) -> pa.ChunkedArray:
    """Ids joined in one column: as text, if the files disagree on their type."""
    types = {part.type for part in parts} - {pa.null()}
    if len(types) > 1:
        types = {pa.int64() if all(map(pa.types.is_signed_integer, types)) else pa.string()}
    kind = types.pop() if types else pa.null()
    return pa.chunked_array([part.cast(kind) for part in parts], kind)


def ids_at(pool: Pool, rows: Ints, backend: Backend | None = None) -> pa.Array | None:
    """The id column at pool positions ``rows``: null where a shard has none, None if none has.

    Only that column is read, and only from the shards concerned.
    """
    wanted, back = np.unique(np.asarray(rows, np.int64), return_inverse=True)
    starts = np.cumsum([0, *(shard.n_rows for shard in pool.shards)])
    if len(wanted) and not 0 <= wanted[0] <= wanted[-1] < starts[-1]:
        raise InputError(f"the pool has no row {wanted[0] if wanted[0] < 0 else wanted[-1]}")
    cuts = np.searchsorted(wanted, starts)
    items = [
        (shard, wanted[cuts[i] : cuts[i + 1]] - starts[i])
        for i, shard in enumerate(pool.shards)
        if cuts[i] < cuts[i + 1]
    ]
    if not any(shard.layout.id_column for shard, _ in items):
        return None
    ids = same_type(list(backend.map(_ids_of, items) if backend else map(_ids_of, items)))
    return None if ids.type == pa.null() else ids.combine_chunks().take(back)
