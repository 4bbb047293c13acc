"""Where graphs, embeddings and converted pools are kept between runs."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

from raysl.io.locations import Location

MOST_BYTES = 8 * 2**30


def cache_folder(local: bool = False) -> Location:
    """``RAYSL_CACHE`` may be a URI, which is no use to what needs a ``local`` disk."""
    usual = platformdirs.user_cache_dir("raysl")
    chosen = Location.of(os.environ.get("RAYSL_CACHE") or usual)
    return chosen if chosen.is_local or not local else Location.of(usual)


def trim(folder: Path, most_bytes: int = MOST_BYTES) -> None:
    """Remove the files that were used longest ago, until the rest fit."""
    files = {file: file.stat() for file in folder.glob("*.raysl")}
    for file in sorted(files, key=lambda file: -files[file].st_mtime_ns):
        if (most_bytes := most_bytes - files[file].st_size) < 0:
            file.unlink()
