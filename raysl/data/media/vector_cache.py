"""Vectors that are costly to compute from a text or an image, kept as Parquet parts.

A part is named by the digests of its rows, so a later pass finds it at once. Rows that come in
other company, as in a sample or a fold, are looked up in an index of the latest parts.
"""

from __future__ import annotations

import hashlib
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from raysl.io.cache_folder import FAULTS, cache_folder, create, mark_used, most_bytes, trim
from raysl.io.locations import Location

PART_ROWS = 1024
INDEXED_PARTS, HELD_BYTES = 2048, 2**27
REQUEST_ROWS = 64
LISTED_SECONDS = 60.0  # a request must not pay for a listing of the folder each time
TRIMS = 64  # a process trims whenever it has written this part of the cache's size
KEY = "S16"
_FAULTS = (*FAULTS, KeyError, ValueError)


class VectorSource(Protocol):
    @property
    def key(self) -> str:
        """Changes with whatever changes the vectors."""

    @property
    def width(self) -> int: ...

    @property
    def dtype(self) -> Any: ...

    def identity(self, cell: Any) -> bytes: ...

    def compute(self, cells: list[Any]) -> list[Any]:
        """A vector for each cell, or None where it cannot be read."""


class _KeyTable:
    """The keys of some parts, sorted, with the part and the row of each."""

    def __init__(self, parts: dict[str, NDArray[Any]]) -> None:
        sizes, keys = list(map(len, parts.values())), np.concatenate([*parts.values()])
        order, rows = np.argsort(keys), np.concatenate(list(map(np.arange, sizes)))
        self.names, self.keys, self.rows = list(parts), keys[order], rows[order]
        self.parts = np.repeat(np.arange(len(sizes)), sizes)[order]


@dataclass
class _Index:
    """One process's knowledge of a folder of parts."""

    folder: Location
    parts: dict[str, NDArray[Any]] = field(default_factory=dict)  # the keys of each
    held: dict[str, NDArray[Any]] = field(default_factory=dict)
    recent: dict[bytes, NDArray[Any]] = field(default_factory=dict)  # too few to be written
    table: _KeyTable | None = None
    listed: float = -math.inf
    untrimmed: float = math.inf  # bytes written since the last trim

    def read(self, name: str, column: str) -> NDArray[Any]:
        with (self.folder / name).open_input() as file:
            found = pq.ParquetFile(file, page_checksum_verification=True).read([column], False)
        values = found.column(0).combine_chunks()
        if column == "key":
            return np.array(values.to_pylist(), KEY)
        return values.flatten().to_numpy().reshape(len(values), -1)

    def vectors(self, name: str) -> NDArray[Any]:
        if name not in self.held:
            if sum(part.nbytes for part in list(self.held.values())) > HELD_BYTES:
                self.held.clear()
            self.held[name] = self.read(name, "embedding")
        return self.held[name]

    def refresh(self) -> None:
        self.listed, parts = time.monotonic(), {}
        files = [entry for entry in self.folder.entries() if entry[0].name.endswith(".parquet")]
        for file, _ in sorted(files, key=lambda entry: entry[1].mtime_ns or 0)[-INDEXED_PARTS:]:
            with suppress(*_FAULTS):
                keys = self.parts.get(file.name)
                parts[file.name] = self.read(file.name, "key") if keys is None else keys
        if parts.keys() != self.parts.keys():
            self.parts, self.table = parts, None

    def fill(self, keys: NDArray[Any], out: Any, known: NDArray[np.bool_], mark: bool) -> None:
        if not self.parts:
            return
        table = self.table = self.table or _KeyTable(self.parts)
        at = np.searchsorted(table.keys, keys).clip(max=len(table.keys) - 1)
        hits = (table.keys[at] == keys) & ~known
        for part in np.unique(table.parts[at[hits]]):
            with suppress(*_FAULTS):
                found, name = hits & (table.parts[at] == part), table.names[part]
                out[found], known[found] = self.vectors(name)[table.rows[at[found]]], True
                if mark:
                    mark_used(self.folder / name)

    def write(self, name: str, keys: NDArray[Any], values: NDArray[Any]) -> None:
        lists = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        table = pa.table({"key": pa.array(keys.tolist(), pa.binary()), "embedding": lists})
        with suppress(*_FAULTS):
            create(self.folder.parent)
            with (self.folder / name).writing() as file:
                pq.write_table(table, file, use_dictionary=False, write_page_checksum=True)
        if len(self.parts) < INDEXED_PARTS:
            self.listed = -math.inf
        self.untrimmed += values.nbytes
        if self.untrimmed > most_bytes() / TRIMS:
            self.untrimmed = 0
            trim()


_indexes: dict[Location, _Index] = {}


def vectors(
    source: VectorSource, column: pa.Array, keep: bool = False
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """A vector for each cell, and whether it has one.

    Unless told to ``keep`` them, a few cells are taken for a server's request: nothing is written.
    """
    folder = cache_folder("vectors") / source.key
    index = _indexes.setdefault(folder, _Index(folder))
    out, known = np.zeros((len(column), source.width), source.dtype), np.zeros(len(column), bool)
    keep = keep or len(column) > REQUEST_ROWS
    for start in range(0, len(column), PART_ROWS):
        part = slice(start, start + PART_ROWS)
        _fill(source, index, column[part].to_pylist(), out[part], known[part], keep)
    return out, known


def _fill(
    source: VectorSource, index: _Index, cells: list[Any], out: Any, known: Any, keep: bool
) -> None:
    filled = np.array([bool(cell.strip() if isinstance(cell, str) else cell) for cell in cells])
    digests = (hashlib.blake2b(source.identity(cell), digest_size=16).digest() for cell in cells)
    keys = np.array(list(digests), KEY)
    name = f"{hashlib.blake2b(keys.tobytes(), digest_size=16).hexdigest()}.parquet"
    if keep:
        with suppress(*_FAULTS):
            _Index(index.folder, {name: index.read(name, "key")}).fill(keys, out, known, keep)
    if (filled & ~known).any():
        index.fill(keys, out, known, keep)
    may_list = keep and len(index.parts) < INDEXED_PARTS
    if (filled & ~known).any() and (may_list or time.monotonic() > index.listed + LISTED_SECONDS):
        with suppress(*_FAULTS):
            index.refresh()
        index.fill(keys, out, known, keep)
    unwritten = np.flatnonzero(filled & ~known)
    for at in unwritten:
        if (vector := index.recent.get(keys[at])) is not None:
            out[at], known[at] = vector, True
    todo = np.flatnonzero(filled & ~known)
    _, firsts, copies = np.unique(keys[todo], return_index=True, return_inverse=True)
    computed = source.compute([cells[at] for at in todo[firsts]]) if len(todo) else []
    for at, number in zip(todo, copies, strict=True):
        if computed[number] is not None:
            out[at], known[at] = computed[number], True
    if not keep:
        if len(index.recent) > PART_ROWS:
            index.recent.clear()
        index.recent.update({keys[at]: out[at].copy() for at in todo[known[todo]]})
    elif known[unwritten].any():
        index.write(name, keys[known], out[known])
