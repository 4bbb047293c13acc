"""A labeled table beside a folder of images: which column names them, and which files they are."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.data.media.pictures import unreadable
from raysl.io.formats.base import Opened, Source
from raysl.io.listing import is_image, list_parts
from raysl.io.locations import Location
from raysl.schema.cells import is_text
from raysl.schema.names import CHOSEN_BY

SIDE_FOLDER = ".images/"  # after a sheet's name: where it keeps images that were bytes
# Label Studio renames what is uploaded, and serves other files under an address of its own.
_UPLOADED = re.compile(r"(?:.*/)?upload/\d+/(?:[0-9a-f]{8}-)?([^/]+)")
_SERVED = re.compile(r".*/data/local-files/\?d=(.+)")


def naming_images(source: Source, opened: Opened, pool: Sequence[Any]) -> dict[str, bool]:
    """In a sheet, or if the pool is images: the columns of file names, and whether each leads to
    its files."""
    table, found = opened.sample or next(filter(len, opened.batches(())), None), {}
    is_ours = False
    for name, column in zip(opened.names, table.columns if table else (), strict=False):
        first = column[:20].drop_null().to_pylist() if is_text(column.type) else []
        paths = [path.strip() for path in first if path.strip() and "\0" not in path]
        if paths and all(is_image(Location(path)) for path in paths):
            beside = (os.path.join(source.location.parent.path, path) for path in paths)
            is_remote = "://" in paths[0] or _exported_path(paths[0]) is not None
            found[name] = is_remote or any(map(os.path.exists, [*paths, *beside]))
            is_ours |= CHOSEN_BY in opened.names and SIDE_FOLDER in paths[0]
    return found if found and (is_ours or _is_of_images(pool)) else {}


def _is_of_images(pool: Sequence[Any]) -> bool:
    return bool(pool) and list_parts(Location.of(pool[0]))[0].of_images


def _exported_path(cell: Any) -> str | None:
    """What is left of a file's own path in a Label Studio export."""
    found = isinstance(cell, str) and (_SERVED.fullmatch(cell) or _UPLOADED.fullmatch(cell))
    return unquote(found[1]) if found else None


def _as_uploaded(path: str) -> list[str]:
    """The parts of a path, without the characters that an upload loses."""
    return [re.sub(r"[^-\w.]", "", part.strip().replace(" ", "_")) for part in path.split("/")]


def lost_images(column: pa.ChunkedArray, sheet_ids: pa.ChunkedArray | None) -> dict[int, Any]:
    """The rows whose file is elsewhere, each with its id in a sheet or the parts of its path."""
    cells = column.to_pylist()
    ids = [None] * len(cells) if sheet_ids is None else sheet_ids.cast(pa.string()).to_pylist()
    keys = {row: ids[row] or _exported_path(cell) for row, cell in enumerate(cells)}
    rows = [row for row, key in keys.items() if key]
    # A sheet holds no credentials, so the pool, which has them, is asked for what is in a store.
    local = [row for row in rows if "://" not in str(cells[row])[:20]]
    reasons = unreadable(column.take(pa.array(local, pa.int64())))
    at_hand = {row for row, reason in zip(local, reasons, strict=True) if not reason}
    return {row: ids[row] or _as_uploaded(str(keys[row])) for row in rows if row not in at_hand}


def found_in_pool(lost: dict[int, Any], pool: Pool, place: int) -> dict[int, str | bytes]:
    """The pool's own cells, in its column at ``place``, for those `lost_images` that it has."""
    wanted = {key if isinstance(key, str) else key[-1] for key in lost.values()}
    by_id, by_name = defaultdict(list), defaultdict(list)
    shards: Any = pool.shards
    for rows, ids in (block for shard in shards for block in shard.blocks_with_ids()):
        names = [None] * len(rows) if ids is None else ids.cast(pa.string()).to_pylist()
        for name, cell in zip(names, rows.column(place).to_pylist(), strict=True):
            if name in wanted:
                by_id[name].append(cell)
            path = _as_uploaded((cell if isinstance(cell, str) else name or "").partition("?")[0])
            if path[-1] in wanted:
                by_name[path[-1]].append((path, cell))
    found: dict[int, str | bytes] = {}
    for row, key in lost.items():
        if isinstance(key, str):
            cells = by_id[key]
        else:
            shared = [(_shared_end(path, key), cell) for path, cell in by_name[key[-1]]]
            cells = [cell for count, cell in shared if count == max(n for n, _ in shared)]
        if len(set(cells)) > 1:
            name = key if isinstance(key, str) else "/".join(key)
            raise InputError(
                f"{len(cells)} images of the pool could be the labeled image {name!r}. Give each "
                "its path in the labeled file."
            )
        found |= {row: cells[0]} if cells else {}
    return found


def _shared_end(one: list[str], other: list[str]) -> int:
    return len([*takewhile(bool, map(str.__eq__, one[::-1], other[::-1]))])


def as_column(cells: list[str | bytes | None]) -> pa.Array:
    """Paths, unless any image is bytes. `raysl.data.media.pictures` knows a path among bytes."""
    has_bytes = any(isinstance(cell, bytes) for cell in cells)
    return pa.array(cells, pa.large_binary() if has_bytes else pa.string())
