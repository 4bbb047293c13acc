"""Where graphs and embeddings are kept between runs."""

from __future__ import annotations

import os

import platformdirs

from raysl.io.locations import Location


def cache_folder(local: bool = False) -> Location:
    """``RAYSL_CACHE`` may be a URI, which is no use to what needs a ``local`` disk."""
    usual = platformdirs.user_cache_dir("raysl")
    chosen = Location.of(os.environ.get("RAYSL_CACHE") or usual)
    return chosen if chosen.is_local or not local else Location.of(usual)
