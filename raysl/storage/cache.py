"""What is costly to compute from a pool and holds no labels, kept on disk between runs."""

from __future__ import annotations

import zipfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

import filelock

from raysl.core.errors import InputError, RunError
from raysl.core.stored import require
from raysl.io.cache_folder import MOST_BYTES, cache_folder, trim
from raysl.io.locations import Location
from raysl.storage.archive import Format

T = TypeVar("T")
FORMAT = Format("cache", 1, zipfile.ZIP_STORED)


def cached(key: str, build: Callable[[], T], most_bytes: int = MOST_BYTES) -> T:
    """A cache that is damaged, full or read-only costs time and changes no result."""
    file = Path(cache_folder(local=True).path, "graphs", f"{key}.raysl")
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            file.parent.mkdir(0o700, parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(file.with_suffix(".lock")))  # folds build it once
        with suppress(InputError, OSError), FORMAT.open(Location.of(file)) as contents:
            value: T = contents.read("value")
            with suppress(OSError):
                file.touch()
            return value
        value = build()
        with suppress(InputError, RunError, OSError):
            FORMAT.write(Location.of(file), {"value": value}, lambda _: require(False, "arrays"))
            trim(file.parent, most_bytes)
        return value
