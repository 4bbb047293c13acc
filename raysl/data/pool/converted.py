"""Pools in other formats than Parquet: converted once, and kept for the next run."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from raysl.core.version import __version__
from raysl.data.pool.shards import (
    SHARD_ROWS,
    Spill,
    SpilledShard,
    block_rows,
    digest_rows,
    id_field,
    joined,
    pack,
    shard_rows,
    unpack,
)
from raysl.io import readers
from raysl.io.cache_folder import cache_folder, create, mark_used, most_bytes, trim
from raysl.io.listing import Part
from raysl.io.locations import Location
from raysl.schema.layout import Layout

KEPT_BYTES = 2**23  # smaller pools are converted again in a moment
CHUNK_BYTES = 2**24
GROWTH = 8  # a cell of one character becomes eight bytes, before compression


class Converted(NamedTuple):
    """The description of a `Spill`."""

    pieces: list[Any]  # of each shard: its place, its rows, its block's rows, and its schema
    files: list[Any]  # the rows and the digest of each
    notes: list[str]


def convert(parts: list[Part], layout: Layout) -> tuple[list[SpilledShard], Converted]:
    stamps = _stamps(parts)
    kept = _place(parts, layout)
    if kept and (found := _load(kept)):
        spill, converted = found
        for part in parts:  # for its warnings
            source, opened = readers.open_like(part, layout, constants=part.constants)
            readers.number_places(opened, layout, str(source))
    else:
        with _draft(kept, sum(part.size or 0 for part in parts)) as draft:
            converted = _read(parts, layout, spill := Spill(draft, "r+b"))
            if kept and draft and stamps == _stamps(parts):  # or else a file has changed meanwhile
                _keep(draft, kept, spill, converted)
    name, shards = str(parts[0].file) + (" or a file after it" if len(parts) > 1 else ""), []
    for place, count, block, schema in converted.pieces:
        schema = unpack(bytes.fromhex(schema)).schema if schema else None
        ids = schema and id_field(schema, layout.id_column)
        shards.append(SpilledShard((spill, *place), count, layout, name, block, 0, ids))
    return shards, converted


def _read(parts: list[Part], layout: Layout, spill: Spill) -> Converted:
    """Arrow's threads parse one block while two more digest and compress the one before."""
    converted, packing = Converted([], [], []), deque[Future[None]]()

    def tables() -> Iterator[pa.Table]:
        for part in parts:
            count, digest, digesting = 0, hashlib.sha256(), None
            for batch in readers.stream(part, layout, part.constants, converted.notes):
                count += len(table := pa.table(batch))
                if digesting:
                    digesting.result()
                digesting = digester.submit(digest_rows, table, digest)
                yield table
            if digesting:
                digesting.result()
            converted.files.append((count, digest.hexdigest()))

    def add(rows: pa.Table, block: int) -> None:
        has_id = rows.num_columns > layout.n_columns and layout.id_column
        ids = pack(rows.select([layout.id_column])[:0]).hex().decode() if has_id else ""
        place = *spill.append(pack(rows, "lz4")), rows.nbytes
        converted.pieces.append((place, len(rows), block, ids))

    with ThreadPoolExecutor(1) as digester, ThreadPoolExecutor(1) as packer:
        for rows, block in _cut(tables(), layout):
            packing.append(packer.submit(add, rows, block))
            if len(packing) > 2:
                packing.popleft().result()
        for last in packing:
            last.result()
    return converted


def _cut(tables: Iterable[pa.Table], layout: Layout) -> Iterator[tuple[pa.Table, int]]:
    """Each shard's rows, and how many make a block."""
    done = 0
    for _, alike in groupby(tables, lambda table: table.schema):
        for table in joined(alike, SHARD_ROWS):
            row_bytes = max(table.nbytes / len(table), layout.least_row_bytes)
            done += len(table)  # the total is not known yet, so shards grow with the rows so far
            cuts = -(-len(table) // shard_rows(done, row_bytes))
            for cut in range(cuts):
                rows = table[len(table) * cut // cuts : len(table) * (cut + 1) // cuts]
                yield rows, block_rows(row_bytes)


def _stamps(parts: list[Part]) -> list[Any]:
    """File stamps that change on any write, even one that restores the modification time."""
    with suppress(OSError):
        found = [os.stat(part.file.path) for part in parts if part.file.is_local]
        return [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in found]
    return []


def _place(parts: list[Part], layout: Layout) -> Path | None:
    """The cache entry, named by a hash of the content: a change may keep the time and size."""
    plain = all(part.size and part.file.is_local and not part.of_images for part in parts)
    if not plain or "image" in layout.kinds or sum(part.size for part in parts) < KEPT_BYTES:
        return None
    told = __version__, pa.__version__, layout, [(p.file.path, p.constants) for p in parts]
    key = hashlib.sha256(repr(told).encode())
    for part in parts:
        with part.file.open_input() as file:
            key.update(_digest(file, file.size()))
    return Path(cache_folder("pools", local=True).path, f"{key.hexdigest()[:32]}.raysl")


def _digest(file: Any, size: int) -> bytes:
    """The hash of a file's first ``size`` bytes, computed with one chunk per thread."""

    def of_chunk(start: int) -> bytes:
        return hashlib.sha256(file.read_at(min(CHUNK_BYTES, size - start), start)).digest()

    with ThreadPoolExecutor(min(pa.cpu_count(), 8)) as threads:
        return hashlib.sha256(b"".join(threads.map(of_chunk, range(0, size, CHUNK_BYTES)))).digest()


@contextmanager
def _draft(kept: Path | None, size: int) -> Iterator[Path | None]:
    """A new file in the cache, if that has ample room. `trim` removes a killed run's in time."""
    draft = None
    with suppress(OSError):
        if kept:
            create(Location.of(kept.parent))
        if kept and shutil.disk_usage(kept.parent).free > GROWTH * size:
            handle, name = tempfile.mkstemp(".raysl", dir=kept.parent)
            os.close(handle)
            draft = Path(name)
    try:
        yield draft
    finally:
        if draft:
            draft.unlink(missing_ok=True)


def _keep(draft: Path, file: Path, spill: Spill, converted: Converted) -> None:
    """Append the shards' description, its length and a checksum to the cached file."""
    text = json.dumps(converted).encode()
    size = sum(spill.append(pa.py_buffer(text + len(text).to_bytes(8, "little"))))
    if size <= most_bytes():
        spill.append(pa.py_buffer(_digest(spill, size)))
        with suppress(OSError):
            draft.replace(file)
            trim(local=True)


def _load(file: Path) -> tuple[Spill, Converted] | None:
    with suppress(OSError):
        spill = Spill(file)
        if (size := file.stat().st_size - 32) > 8 and spill.read_at(32, size) == _digest(
            spill, size
        ):
            length = int.from_bytes(spill.read_at(8, size - 8), "little")
            mark_used(Location.of(file))
            return spill, Converted(*json.loads(spill.read_at(length, size - 8 - length)))
    return None
