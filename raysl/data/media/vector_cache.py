"""Vectors that are costly to compute from a text or an image, kept as Parquet parts.

A part is named by the digests of its rows, so a later pass finds it at once. Rows that come in
other company, as in a sample or a fold, are looked up in an index of the latest parts.
"""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from raysl.core.errors import InputError, RunError
from raysl.io.cache_folder import cache_folder
from raysl.io.locations import Location

PART_ROWS = 1024
INDEXED_PARTS, HELD_BYTES = 2048, 2**27
KEY = "S16"
_FAULTS = (InputError, RunError, OSError, KeyError, ValueError)  # a bad cache only costs time


class Source(Protocol):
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


@dataclass
class _Index:
    """One process's knowledge of a folder of parts."""

    folder: Location
    parts: dict[str, NDArray[Any]] = field(default_factory=dict)  # the keys of each
    held: dict[str, NDArray[Any]] = field(default_factory=dict)
    table: tuple[NDArray[Any], ...] | None = None  # sorted keys, with their parts and rows

    def read(self, name: str, column: str) -> NDArray[Any]:
        with (self.folder / name).open_input() as file:
            found = pq.ParquetFile(file, page_checksum_verification=True).read([column], False)
        values = found.column(0).combine_chunks()
        if column == "key":
            return np.array(values.to_pylist(), KEY)
        return values.flatten().to_numpy().reshape(len(values), -1)

    def vectors(self, name: str) -> NDArray[Any]:
        if name not in self.held:
            if sum(own.nbytes for own in self.held.values()) > HELD_BYTES:
                self.held.clear()
            self.held[name] = self.read(name, "embedding")
        return self.held[name]

    def refresh(self) -> None:
        files = [own for own in self.folder.entries() if own[0].name.endswith(".parquet")]
        for file, _ in sorted(files, key=lambda own: own[1].mtime_ns or 0)[-INDEXED_PARTS:]:
            if file.name not in self.parts:
                with suppress(*_FAULTS):
                    self.parts[file.name], self.table = self.read(file.name, "key"), None

    def fill(self, keys: NDArray[Any], out: NDArray[Any], known: NDArray[np.bool_]) -> None:
        if not self.parts:
            return
        if self.table is None:
            sizes, every = (
                list(map(len, self.parts.values())),
                np.concatenate([*self.parts.values()]),
            )
            order, rows = np.argsort(every), np.concatenate(list(map(np.arange, sizes)))
            self.table = every[order], np.repeat(np.arange(len(sizes)), sizes)[order], rows[order]
        (every, parts, rows), names = self.table, list(self.parts)
        at = np.searchsorted(every, keys).clip(max=len(every) - 1)
        hits = (every[at] == keys) & ~known
        for part in np.unique(parts[at[hits]]):
            with suppress(*_FAULTS):
                own = hits & (parts[at] == part)
                out[own], known[own] = self.vectors(names[part])[rows[at[own]]], True

    def write(self, name: str, keys: NDArray[Any], values: NDArray[Any]) -> None:
        lists = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        table = pa.table({"key": pa.array(keys.tolist(), pa.binary()), "embedding": lists})
        with suppress(*_FAULTS), (self.folder / name).writing() as file:
            pq.write_table(table, file, use_dictionary=False, write_page_checksum=True)


_indexes: dict[Location, _Index] = {}


def vectors(source: Source, column: pa.Array) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """A vector for each cell, and whether it has one."""
    folder = cache_folder() / "vectors" / source.key
    index = _indexes.setdefault(folder, _Index(folder))
    out, known = np.zeros((len(column), source.width), source.dtype), np.zeros(len(column), bool)
    for start in range(0, len(column), PART_ROWS):
        part = slice(start, start + PART_ROWS)
        _fill(source, index, column[part].to_pylist(), out[part], known[part])
    return out, known


def _fill(source: Source, index: _Index, cells: list[Any], out: Any, known: Any) -> None:
    filled = np.array([bool(cell and cell.strip()) for cell in cells])
    digests = (hashlib.blake2b(source.identity(cell), digest_size=16).digest() for cell in cells)
    keys = np.array(list(digests), KEY)
    name = f"{hashlib.blake2b(keys.tobytes(), digest_size=16).hexdigest()}.parquet"
    with suppress(*_FAULTS):
        _Index(index.folder, {name: index.read(name, "key")}).fill(keys, out, known)
    for fresh in False, True:
        if (filled & ~known).any():
            with suppress(*_FAULTS):
                index.refresh() if fresh and len(index.parts) < INDEXED_PARTS else None
            index.fill(keys, out, known)
    todo = np.flatnonzero(filled & ~known)
    _, firsts, copies = np.unique(keys[todo], return_index=True, return_inverse=True)
    computed = source.compute([cells[at] for at in todo[firsts]]) if len(todo) else []
    for at, number in zip(todo, copies, strict=True):
        if computed[number] is not None:
            out[at], known[at] = computed[number], True
    if known[todo].any():
        index.write(name, keys[known], out[known])
