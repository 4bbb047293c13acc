"""From a path, folder, glob or URI to the data files that it names."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from raysl.core.errors import InputError
from raysl.io import tables
from raysl.io.locations import Location

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo

    Entry = tuple[Location, FileInfo]

_WILDCARD = re.compile(r"[*?\[]")
# What commonly lies beside data. Any other file counts as data, so none is lost in silence.
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e)(\..*)?|.*(\.(md|rst|html|log|crc|ya?ml|py|raysl)|_\$folder\$)", re.I
)
_IMAGE = re.compile(r"\.(png|jpe?g|jfif|webp|tiff?|bmp|gif|p[bgp]m|avif)$", re.I)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    """A data file of a source."""

    file: Location
    size: int
    constants: tables.Values  # of columns that the file may lack, as in a partitioned folder
    of_images: bool = False


def list_files(source: Location) -> list[tuple[Location, int]]:
    return [(part.file, part.size) for part in _files(source)]


def is_image(file: Location) -> bool:
    return bool(_IMAGE.search(file.name))


def list_parts(source: Location) -> list[Part]:
    """The tables under ``source``. Images are together one table, which is ``source`` itself."""
    parts = _files(source)
    if 2 * sum(is_image(part.file) for part in parts) > len(parts):
        return [Part(source, sum(part.size for part in parts), {}, of_images=True)]
    return parts


def _files(source: Location) -> list[Part]:
    """The data files under ``source``, in the order of their paths."""
    info, wildcard = source.info(), _WILDCARD.search(source.path)
    if info.is_file:  # a name that exists is taken as it is, wildcards or not
        return [Part(source, info.size, partition_values(source))]
    if _is_folder(info):
        found = list(_walk(source))
    elif wildcard:
        fixed = source.path[: wildcard.start()].rpartition("/")[0]
        patterns = source.path[len(fixed) + 1 :].split("/")
        base = Location(fixed or ("/" if source.is_local else ""), source.root, source.query)
        found = list(_glob(base, patterns))
    elif source.exists():
        return [Part(source, 0, {})]  # a pipe
    else:
        raise InputError(f"{source} does not exist.")
    parts = []
    for _, (file, info) in sorted({entry[0].path: entry for entry in found}.items()):
        if (size := info.size) is None:
            raise InputError(f"Cannot read {file}: it is a broken link, or not a regular file.")
        # Spark writes a part without bytes for no rows. A Parquet file always has a footer.
        if size or file.name.endswith(".parquet") or is_image(file):
            parts.append(Part(file, size, partition_values(file)))
    # On a store each look costs a request, and a source's ends show whether it is in a table.
    looked_at = parts if source.is_local else parts[:1] + parts[-1:]
    for root in tables.find_tables(part.file for part in looked_at):
        live, inside = tables.live_files(root), f"{root.path}/"
        if root == source and (gone := live.keys() - {file for file, _ in found}):
            raise InputError(f"The Delta table {root} lacks its file {min(map(str, gone))}.")
        parts = [
            part._replace(constants=live.get(part.file, part.constants))
            for part in parts
            if part.file in live or not part.file.path.startswith(inside)
        ]
    if not parts:
        raise InputError(f"There are no data files in {source}.")
    return parts


def partition_values(file: Location) -> dict[str, str | None]:
    """The columns that hive-style folders such as ``year=2024/`` give to a file's rows."""
    pairs = (part.split("=", 1) for part in file.path.split("/")[:-1] if "=" in part)
    return {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, text in pairs}


def _is_folder(info: FileInfo) -> bool:
    return bool(not info.is_file and info.type.name == "Directory")


def _is_hidden(name: str, folder: bool) -> bool:
    return name.startswith(".") or (name.startswith("_") and not (folder and "=" in name))


def _walk(folder: Location) -> Iterator[Entry]:
    for file, info in folder.entries(recursive=True):
        *folders, name = file.path[len(folder.path) :].strip("/").split("/")
        hidden = _is_hidden(name, False) or any(_is_hidden(part, True) for part in folders)
        if not (hidden or _is_folder(info) or _NOT_DATA.fullmatch(name)):
            yield file, info


def _glob(folder: Location, parts: list[str]) -> Iterator[Entry]:
    """A level at a time, so that folders which cannot match are never listed."""
    pattern, rest = parts[0], parts[1:]
    if pattern == "**":
        yield from _glob(folder, rest) if rest else _walk(folder)
        if not rest:
            return
    for entry, info in folder.entries():
        name, is_folder = entry.name, _is_folder(info)
        if _is_hidden(name, is_folder) and pattern[:1] != name[:1]:
            continue
        if pattern == "**":
            yield from _glob(entry, parts) if is_folder else ()
        elif name == pattern or fnmatch.fnmatchcase(name, pattern):
            if is_folder:
                yield from _glob(entry, rest) if rest else _walk(entry)
            elif not rest and not _NOT_DATA.fullmatch(name):
                yield entry, info
