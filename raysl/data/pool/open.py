"""Open any source of unlabeled rows as a pool of shards."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.backend import Backend
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.core.rows import Ints, count_bytes, count_rows, take_rows
from raysl.data.pool import parquet_shards
from raysl.data.pool.converted import convert
from raysl.data.pool.datasets import DatasetShard, chunks_of
from raysl.data.pool.parquet_files import Footers, require_agreement
from raysl.data.pool.shards import (
    SHARD_ROWS,
    MemoryShard,
    block_rows,
    digest_rows,
    id_field,
    shard_rows,
)
from raysl.io.listing import Part, is_image, list_parts
from raysl.io.locations import Location
from raysl.schema.inputs import POSITIONAL, as_rows, is_dataset
from raysl.schema.layout import Layout

_PATHS = (str, os.PathLike, Location)
# Footers and ids on a store are read this many at a time, since each is mostly waiting.
_REQUESTS = 16
_MOST_NOTES = 10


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
    return (_open_dataset if is_dataset(source) else _open_memory)(source, layout, name)


def _open_dataset(source: Any, layout: Layout, name: str) -> Pool:
    row_bytes = _work(4 * layout.n_features, layout)
    shards: list[DatasetShard] = []
    chunks, first = chunks_of(source, shard_rows(8 * SHARD_ROWS, row_bytes)), 0
    schema = getattr(source, "schema", None)
    schema = getattr(schema(), "base_schema", None) if callable(schema) else schema
    ids = id_field(schema, layout.find_id(schema.names)) if isinstance(schema, pa.Schema) else None
    for chunk in chunks:
        shards.append(
            DatasetShard(chunk, chunk.n_rows, layout, name, block_rows(row_bytes), first, ids)
        )
        first += chunk.n_rows
    digest = hashlib.sha256("".join(chunk.digest for chunk in chunks).encode()).hexdigest()
    return Pool(tuple(shards), {name: _state(first, digest)})


def _are_paths(items: Sequence[Any], layout: Layout) -> bool:
    """Strings are documents or images where the labeled rows were, and otherwise tables."""
    kinds, first = {*layout.kinds} - {"unused"}, next(iter(items), "")
    if kinds == {"image"} and isinstance(first, _PATHS) and is_image(Location.of(first or ".")):
        return False
    is_text = layout.container == "text"
    if kinds == {"text"} and isinstance(first, str):
        is_text = not (os.path.exists(first) or re.fullmatch(r"\w+://\S+|\S*\*\S*", first))
    return all(isinstance(i, _PATHS) and not (is_text and isinstance(i, str)) for i in items)


def _open_memory(source: Any, layout: Layout, name: str) -> Pool:
    if getattr(source, "shape", (1,))[:1] == (0,):
        return Pool()
    try:
        rows = as_rows(source, None if layout.is_raw else "auto")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    rows = pa.table(rows) if isinstance(rows, pa.RecordBatch) else rows
    total = count_rows(rows)
    ids = None
    if isinstance(rows, pa.Table):
        ids = id_field(rows.schema, layout.find_id(rows.column_names))
        rows = rows.select(_used(rows, layout, name, ids))
    row_bytes = _work(count_bytes(rows) / total, layout)
    size, digest = shard_rows(total, row_bytes), hashlib.sha256()
    shards, block = [], block_rows(row_bytes)
    for start in range(0, total, size):
        part = take_rows(rows, slice(start, start + size))
        shards.append(MemoryShard(part, count_rows(part), layout, name, block, start, ids))
        for features in shards[-1].blocks():
            digest_rows(features, digest)
    return Pool(tuple(shards), {name: _state(total, digest.hexdigest())})


def _work(row_bytes: float, layout: Layout) -> float:
    return max(row_bytes, layout.least_row_bytes)


def _used(table: pa.Table, layout: Layout, name: str, ids: pa.Field | None) -> list[int]:
    """The columns worth sending to workers."""
    names = table.column_names
    positional = layout.names is None or POSITIONAL in (table.schema.metadata or {})
    if positional or layout.goes_by_order(names):
        return list(range(len(names)))
    used = {at for at in layout.match(names, name) if at is not None}
    return sorted(used | ({names.index(ids.name)} if ids else set()))


def _state(rows: int, digest: str, size: int | None = None) -> str:
    return f"{rows:,} rows, {'' if size is None else f'{size:,} bytes, '}digest {digest[:16]}"


def _named_files(sources: Sequence[Any]) -> dict[Location, tuple[str, Part]]:
    """Each file once, with a name that stays the same if its source is moved."""
    files: dict[Location, tuple[str, Part]] = {}
    for number, source in enumerate(map(Location.of, sources), 1):
        for part in list_parts(source):
            file = part.file
            inside = file.path.removeprefix(f"{source.path}/")
            if inside == file.path:  # it was matched by a pattern, or is the source itself
                inside = file.path[len(os.path.commonpath([f"/{source.path}", file.path])) :]
            name = f"the pool's file {inside.lstrip('/') or file.name}"
            files.setdefault(file, (name + f" of source {number}" * (len(sources) > 1), part))
    return files


def _open_files(sources: Sequence[Any], layout: Layout) -> Pool:
    files, reader = _named_files(sources), Footers(layout)
    parts = [part for _, part in files.values()]
    # Arrow parses a local footer outside Python's lock, and one on a store is mostly waiting.
    count, step = (2, 64) if all(file.is_local for file in files) else (_REQUESTS, 1)
    with ThreadPoolExecutor(count) as threads:
        runs = (map(reader.read, parts[at : at + step]) for at in range(0, len(parts), step))
        footers = list(chain.from_iterable(threads.map(lambda run: list(run), runs)))
    parquet = [footer for footer in footers if footer]
    require_agreement(parquet)
    parquet_shards.try_schemas(parquet, layout)

    total = sum(footer.n_rows for footer in parquet)
    shards: list[Any] = []
    states, notes = list[str](), list[str]()
    for is_parquet, run in groupby(zip(parts, footers, strict=True), lambda pair: bool(pair[1])):
        if is_parquet:
            read = [footer for _, footer in run if footer]
            shards += parquet_shards.plan(read, total, layout)
            states += (_state(f.n_rows, f.source.digest, f.source.size) for f in read)
        else:
            spilled, converted = convert(others := [part for part, _ in run], layout)
            shards, notes = shards + spilled, notes + converted.notes
            for part, (count, digest) in zip(others, converted.files, strict=True):
                states.append(_state(count, digest, part.size if part.of_images else None))
    # A Parquet file is known by its bytes, so what else its values come from is recorded too.
    given = [(at, f.source.constants) for at, f in enumerate(parquet) if f.source.constants]
    fingerprint = dict(zip((name for name, _ in files.values()), states, strict=True)) | {
        "--read": str(layout.read.given() or "not given"),
        "the pool's partition values": hashlib.sha256(repr(given).encode()).hexdigest()[:16],
    }
    return Pool(tuple(shards), fingerprint, notes=tuple(notes[:_MOST_NOTES]))


def _ids_of(item: tuple[Any, Ints]) -> pa.Array:
    """One shard's ids at sorted positions."""
    shard, positions = item
    parts, start = [], 0
    for ids in shard.ids():
        low, high = np.searchsorted(positions, [start, start + len(ids)])
        parts += ids.take(positions[low:high] - start).chunks
        start += len(ids)
        if high == len(positions):
            break
    return _joined_ids(parts).combine_chunks() if start else pa.nulls(len(positions))


def _common_type(types: Iterable[pa.DataType]) -> pa.DataType:
    """The type of a column of all the ids: text, if the files disagree."""
    found = set(types) - {pa.null()}
    if len(found) > 1:
        return pa.int64() if all(map(pa.types.is_signed_integer, found)) else pa.string()
    return found.pop() if found else pa.null()


def _joined_ids(parts: Sequence[pa.Array]) -> pa.ChunkedArray:
    kind = _common_type(part.type for part in parts)
    return pa.chunked_array([part.cast(kind) for part in parts], kind)


def id_type(pool: Pool) -> pa.DataType | None:
    """The type of the id column, or None if no file has it. If one has it, all must."""
    shards: Any = pool.shards
    fields = [item for shard in shards for item in shard.id_fields().items()]
    lacking = [file for file, field in fields if field is None]
    if 0 < len(lacking) < len(fields):
        name = shards[0].layout.id_column
        raise InputError(f"{lacking[0]} lacks the id column {name!r}, which other files have.")
    return None if lacking else _common_type(field.type for _, field in fields)


def _is_remote(shard: Any) -> bool:
    return (
        isinstance(shard, parquet_shards.ParquetShard) and not shard.pieces[0].source.file.is_local
    )


def ids_at(pool: Pool, rows: Ints, backend: Backend | None = None) -> pa.Array | None:
    """The id column at pool positions ``rows``: null where a shard has none, None if none has.

    Only that column is read, and only from the shards concerned.
    """
    wanted, back = np.unique(np.asarray(rows, np.int64), return_inverse=True)
    items: list[tuple[Any, Ints]] = []
    for shard, first in pool.placed():
        low, high = np.searchsorted(wanted, [first, first + shard.n_rows])
        if low < high:
            items.append((shard, wanted[low:high] - first))
    if not any(shard.layout.id_column for shard, _ in items):
        return None
    with ThreadPoolExecutor(_REQUESTS if _is_remote(items[0][0]) else 1) as threads:
        ids = _joined_ids(list((backend or threads).map(_ids_of, items)))
    return None if ids.type == pa.null() else ids.combine_chunks().take(back)
