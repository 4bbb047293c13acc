"""From a path, folder, glob or URI to the data files that it names."""

from __future__ import annotations

import functools
import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from raysl.core.errors import InputError
from raysl.io import tables
from raysl.io.locations import Location
from raysl.io.walking import Entry, glob, is_folder, walk
from raysl.io.walking import is_image as is_image

_WILDCARD = re.compile(r"[*?\[]")
# What commonly lies beside data. Any other file counts as data, so none is lost in silence.
_NOT_DATA = re.compile(
    r"(readme|licen[cs]e)(\..*)?|.*(\.(md|rst|html|log|crc|ya?ml|py|raysl)|_\$folder\$)", re.I
)
METADATA = re.compile(r"metadata\.(csv|jsonl|parquet)|annotations\.xml")
_BESIDE_IMAGES = re.compile(r"thumbs\.db|desktop\.ini|synsets\.txt", re.I)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Part(NamedTuple):
    """A data file of a source."""

    file: Location
    size: int
    constants: tables.Values  # values of columns that the file may lack, as in a partitioned folder
    of_images: bool = False


def list_files(source: Location) -> list[tuple[Location, int]]:
    return [(part.file, part.size) for part in _files(source)[0]]


def list_parts(source: Location) -> list[Part]:
    """The tables under ``source``. Images are together one table, which is ``source`` itself."""
    parts, of_images = _files(source)
    return [Part(source, sum(part.size for part in parts), {}, True)] if of_images else parts


def list_entries(source: Location) -> tuple[Location, list[Entry]]:
    """The folder that ``source`` starts from, and all that it names, in the order of the paths."""
    info, wildcard = source.info(), _WILDCARD.search(source.path)
    if info.is_file:  # a name that exists is taken as it is, wildcards or not
        return source.parent, [Entry(source, info.size)]
    if is_folder(info):
        base, found = source, walk(source)
    elif wildcard:
        fixed = source.path[: wildcard.start()].rpartition("/")[0]
        base = Location(fixed or ("/" if source.is_local else ""), source.root, source.query)
        found = glob(base, source.path[len(fixed) + 1 :].split("/"))
    elif source.exists():
        return source.parent, [Entry(source, 0)]  # a pipe
    else:
        raise InputError(f"{source} does not exist.")
    return base, [entry for _, entry in sorted({e.file.path: e for e in found}.items())]


def sidecars(files: list[Location]) -> set[Location]:
    """The files that are named after an image beside them, as a.xmp and a.jpg.json are."""
    images = {file.path for file in files if is_image(file)}
    images |= {path.rpartition(".")[0] for path in images}
    named = (file for file in files if os.path.splitext(file.path)[0] in images)
    return {file for file in named if not is_image(file)}


def _are_images(files: list[Location]) -> bool:
    if not (count := sum(map(is_image, files))):
        return False
    others = {*files} - sidecars(files)
    known = (METADATA.fullmatch(f.name) or _BESIDE_IMAGES.fullmatch(f.name) for f in others)
    return 2 * count > len(others) - sum(map(bool, known))


def _files(source: Location) -> tuple[list[Part], bool]:
    """The data files under ``source``, and whether they are a folder of images."""
    _, entries = list_entries(source)
    if entries and (only := entries[0]).file == source:
        return [Part(source, only.size or 0, partition_values(source))], is_image(source)
    found = {
        file: size
        for file, size, skipped in entries
        if not skipped and (is_image(file) or not _NOT_DATA.fullmatch(file.name))
    }
    # Spark writes a part without bytes for no rows. A Parquet file always has a footer.
    files = [
        f for f, size in found.items() if size != 0 or f.name[-8:] == ".parquet" or is_image(f)
    ]
    if _are_images(files):
        # An image behind a broken link is still a row.
        files = [file for file in files if found[file] is not None or is_image(file)]
        return [Part(file, found[file] or 0, {}) for file in files], True
    parts = []
    for file in files:
        if is_image(file) and (file.name[0] == "_" or _NOT_DATA.fullmatch(file.name)):
            continue
        if (size := found[file]) is None:
            raise InputError(f"Cannot read {file}: it is a broken link, or not a regular file.")
        parts.append(Part(file, size, partition_values(file)))
    if not (parts := _live(source, parts, set(found))):
        raise InputError(f"There are no data files in {source}.")
    return parts, False


def _live(source: Location, parts: list[Part], found: set[Location]) -> list[Part]:
    """Without the files that a Delta table has removed, also where a link leads into one."""
    real_folder = functools.cache(os.path.realpath)

    def real(file: Location) -> Location:
        return Location(real_folder(file.parent.path)) / file.name if file.is_local else file

    def places(part: Part) -> tuple[Location, Location]:
        return part.file, real(part.file)

    # On a store each look costs a request, and a source's ends show whether it is in a table.
    looked_at = parts if source.is_local else parts[:1] + parts[-1:]
    for root in tables.find_tables(file for part in looked_at for file in places(part)):
        live, inside, kept = tables.live_files(root), f"{root.path}/", []
        if root == source and (gone := live.keys() - found):
            raise InputError(f"The Delta table {root} lacks its file {min(map(str, gone))}.")
        for part in parts:
            file = next((file for file in places(part) if file.path.startswith(inside)), None)
            if file is None or file in live:
                kept.append(part._replace(constants=live[file]) if file else part)
        parts = kept
    return parts


def partition_values(file: Location) -> dict[str, str | None]:
    """The columns that hive-style folders such as ``year=2024/`` give to a file's rows."""
    pairs = (part.split("=", 1) for part in file.path.split("/")[:-1] if "=" in part)
    return {unquote(key): None if text == _HIVE_NULL else unquote(text) for key, text in pairs}
