"""A labeled table beside a folder of images: which of its columns names them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from raysl.io.formats.base import Opened, Source
from raysl.io.listing import is_image, list_parts
from raysl.io.locations import Location
from raysl.schema.cells import is_text


def naming_images(source: Source, opened: Opened, pool: Sequence[Any]) -> dict[str, bool]:
    """If the pool is images, the columns of file names, and whether each leads to its files."""
    table, found = opened.sample or next(filter(len, opened.batches(())), None), {}
    for name, column in zip(opened.names, table.columns if table else (), strict=False):
        first = column[:20].drop_null().to_pylist() if is_text(column.type) else []
        paths = [path.strip() for path in first if path.strip() and "\0" not in path]
        if paths and all(is_image(Location(path)) for path in paths):
            beside = (os.path.join(source.location.parent.path, path) for path in paths)
            found[name] = "://" in paths[0] or any(map(os.path.exists, [*paths, *beside]))
    return found if found and list_parts(Location.of(pool[0]))[0].of_images else {}
