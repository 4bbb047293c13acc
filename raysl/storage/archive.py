"""The container of model files and checkpoints: a zip of ``manifest.json`` and ``.npy`` arrays."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.stored import require
from raysl.io.locations import Location, blame_store
from raysl.storage.allowance import (
    TEXT_COST,
    Allowance,
    Refused,
    array_cost,
    bytes_to_allow,
    nodes_cost,
)
from raysl.storage.codec import Hook, Reader, Writer


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    compression: int
    # Tasks return copies of what one process would share. A method may change its state's arrays.
    merges_equal_arrays: bool = False

    def write(self, location: Location, content: dict[str, Any], opaque: Hook) -> None:
        """Write atomically. The same content gives the same bytes."""
        writer = Writer(opaque, self.merges_equal_arrays)
        tree = {name: writer.write(value) for name, value in content.items()}
        manifest = {"format": f"raysl {self.name}", "version": self.version, "content": tree}
        check_limit("model_bytes", sum(array.nbytes for array in writer.arrays))
        text = json.dumps(manifest).encode()
        check_limit("manifest_bytes", len(text))
        with (
            location.writing() as file,
            zipfile.ZipFile(file, "w", self.compression, compresslevel=1) as archive,
        ):
            with archive.open("manifest.json", "w") as entry:
                entry.write(text)
            for number, array in enumerate(writer.arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=array.nbytes > 2**30) as entry:
                    np.save(entry, array, allow_pickle=False)
            # What packs unusually well, such as many equal members, must still open.
            needed = bytes_to_allow(TEXT_COST * len(text) + nodes_cost(text) + writer.cost)
            if (short := needed - sum(entry.compress_size for entry in archive.infolist())) > 0:
                archive.writestr(zipfile.ZipInfo("padding"), bytes(short))

    @contextmanager
    def open(self, location: Location, trust: bool = True) -> Iterator[Contents]:
        """Read the file. Whatever goes wrong inside the block is reported as damage.

        Without ``trust``, it may take only an `Allowance` of memory.
        """
        if not location.exists():
            raise InputError(f"There is no {self.name} at {location}.")
        with location.open_input() as file:
            try:
                allowance = Allowance(location) if trust else Allowance.of(location, file.size())
                yield self._contents(zipfile.ZipFile(file), location, allowance)
            except Refused:
                raise
            except Exception as error:
                blame_store(error, location)
                cause = str(error) or type(error).__name__
                raise InputError(
                    f"{location} is damaged or is not a raysl {self.name}: {cause}"
                ) from error

    def _contents(
        self, archive: zipfile.ZipFile, location: Location, allowance: Allowance
    ) -> Contents:
        try:
            check_limit("model_bytes", sum(entry.file_size for entry in archive.infolist()))
            check_limit("manifest_bytes", archive.getinfo("manifest.json").file_size)
        except InputError as error:
            raise Refused(f"{location}: {error}") from None
        # zipfile unpacks the other kinds without a bound.
        kinds = {entry.compress_type for entry in archive.infolist()}
        require(kinds <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}, "deflated or plain entries")
        allowance.spend(TEXT_COST * (size := archive.getinfo("manifest.json").file_size))
        with archive.open("manifest.json") as stream:
            text = stream.read(size)
        allowance.spend(nodes_cost(text))
        manifest = json.loads(text)
        require(manifest["format"] == f"raysl {self.name}", f"a {self.name}")
        if manifest["version"] > self.version:
            raise Refused(
                f"{location} has {self.name} format {manifest['version']}, and this raysl reads "
                f"up to format {self.version}. Upgrade raysl."
            )
        return Contents(manifest["version"], manifest["content"], archive, allowance)


@dataclass(frozen=True)
class Contents:
    version: int
    tree: dict[str, Any]
    archive: zipfile.ZipFile
    allowance: Allowance
    unpacked: dict[int, NDArray[Any]] = field(default_factory=dict)  # only what the tree names

    def read(
        self, name: str, opaque: Hook = lambda _: require(False, "plain data"), tables: bool = True
    ) -> Any:
        return Reader(self._array, opaque, tables).read(self.tree[name])

    def _array(self, number: int) -> NDArray[Any]:
        if (array := self.unpacked.get(number)) is None:
            array = self.unpacked[number] = self._unpack(self.archive.getinfo(f"{number}.npy"))
        else:  # each part that names it may make its own copy
            self.allowance.spend(array_cost(array.shape, array.itemsize))
        return array

    def _unpack(self, entry: zipfile.ZipInfo) -> NDArray[Any]:
        with self.archive.open(entry) as stream:
            # NumPy allocates what the header promises before it reads, so look at the header first.
            require(np.lib.format.read_magic(stream) == (1, 0), "arrays in .npy format 1.0")
            shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
            size = math.prod(shape) * dtype.itemsize
            require(size == entry.file_size - stream.tell(), "an array as long as its header says")
            self.allowance.spend(array_cost(shape, dtype.itemsize))
            stream.seek(0)
            return np.lib.format.read_array(stream, allow_pickle=False)
