"""What is costly to compute from a pool and holds no labels, kept on disk between runs."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from raysl.core.errors import InputError
from raysl.core.stored import require
from raysl.io.cache_folder import FAULTS, building, cache_folder, create, mark_used, trim
from raysl.storage.archive import Format

T = TypeVar("T")
FORMAT = Format("cache", 1, zipfile.ZIP_STORED)


def cached(key: str, build: Callable[[], T], deadline: float = math.inf) -> T:
    """``build()``, cached on disk. A damaged, full or read-only cache only costs time."""
    folder = cache_folder("graphs", local=True)
    file = folder / f"{key}.raysl"
    with building(Path(file.path), deadline):  # folds build it once
        with suppress(InputError, OSError), FORMAT.open(file) as contents:
            value: T = contents.read("value")
            mark_used(file)
            return value
        value = build()
        with suppress(*FAULTS):
            create(folder)
            FORMAT.write(file, {"value": value}, lambda _: require(False, "arrays"))
            trim(local=True)
        return value
