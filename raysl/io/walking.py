"""Every entry under a folder or matched by a glob, once, whatever links lead to it."""

from __future__ import annotations

import fnmatch
import os
import re
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from raysl.io.locations import Location

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo

HIDDEN, LINKED = "hidden", "a link to a folder that is above or read already"
DANGLING = "a link to nothing"
_IMAGE = re.compile(r"\.(png|jpe?g|jpe|jfif|webp|tiff?|bmp|gif|p[bgpn]m|avif)$", re.I)


class Entry(NamedTuple):
    """A file, or a folder that is skipped as a whole."""

    file: Location
    size: int | None  # None for what is not a regular file
    skipped: str | None = None  # the reason


def is_image(file: Location) -> bool:
    return bool(_IMAGE.search(file.name))


def is_folder(info: FileInfo) -> bool:
    return bool(not info.is_file and info.type.name == "Directory")


def _is_hidden(name: str, folder: bool) -> bool:
    is_data = "=" in name if folder else _IMAGE.search(name)  # cameras write _DSC0001.JPG
    return name.startswith(".") or (name.startswith("_") and not is_data)


def walk(folder: Location) -> Iterator[Entry]:
    if folder.is_local:
        for _, entries in _folders(folder):
            yield from entries
        return
    for file, info in folder.entries(recursive=True):  # one request, not one a folder
        *above, name = file.path[len(folder.path) :].strip("/").split("/")
        hidden = _is_hidden(name, False) or any(_is_hidden(part, True) for part in above)
        if not is_folder(info):
            yield Entry(file, info.size, HIDDEN if hidden else None)


def _folders(top: Location) -> Iterator[tuple[Location | None, list[Entry]]]:
    """Each folder with its files. Links come last, so that a folder keeps its real name."""
    waiting, seen = deque([top]), set[str]()
    while waiting:
        folder = waiting.popleft()
        if folder.is_local:
            real = os.path.join(os.path.realpath(folder.path), "")
            is_link = folder != top and os.path.islink(folder.path)
            above = (os.path.realpath(each.path) for each in (top, folder.parent) if is_link)
            if real in seen or any(path.startswith(real) for path in above):
                yield None, [Entry(folder, None, LINKED)]
                continue
            seen.add(real)
        entries = []
        for entry, info in folder.entries():
            if _is_hidden(entry.name, is_folder(info)):
                entries.append(Entry(entry, info.size, HIDDEN))
            elif not is_folder(info):
                entries.append(Entry(entry, info.size))
            elif entry.is_local and os.path.islink(entry.path):
                waiting.append(entry)
            else:
                waiting.appendleft(entry)
        if folder.is_local:  # Arrow's listing passes over these
            with os.scandir(folder.path) as found:
                links = sorted(entry.name for entry in found if entry.is_symlink())
            dead = (folder / name for name in links if not os.path.exists((folder / name).path))
            entries += (Entry(link, None, DANGLING) for link in dead)
        yield folder, entries


def glob(folder: Location, patterns: list[str]) -> Iterator[Entry]:
    """A level at a time, so that folders which cannot match are never listed."""
    pattern, rest = patterns[0], patterns[1:]
    if pattern == "**" and not rest:
        yield from walk(folder)
    elif pattern == "**":
        for below, _ in _folders(folder):
            yield from glob(below, rest) if below else ()
    else:
        for entry, info in folder.entries():
            name = entry.name
            if not (name == pattern or fnmatch.fnmatchcase(name, pattern)):
                continue
            if _is_hidden(name, is_folder(info)) and pattern[:1] != name[:1]:
                yield from () if rest else [Entry(entry, info.size, HIDDEN)]
            elif is_folder(info):
                yield from glob(entry, rest) if rest else walk(entry)
            elif not rest:
                yield Entry(entry, info.size)
