"""The one cache: graphs, vectors and converted pools, kept between runs and private to a user."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock
import platformdirs

from raysl.core.errors import InputError, RunError
from raysl.io.locations import Location, partial_of

FAULTS = (InputError, RunError, OSError)  # a cache that fails only costs time
PATIENCE_SECONDS = 600.0
LITTER_SECONDS = 86_400  # an older lock or partial file was left by a killed run
_ENTRY = re.compile(r"([0-9a-f]{32}|tmp\w{8})\.(raysl|parquet)")


def most_bytes() -> int:
    text = os.environ.get("RAYSL_CACHE_GB") or "8"
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 2**30)
    raise InputError(f"RAYSL_CACHE_GB must be a number of gigabytes, not {text!r}.")


def _root(local: bool) -> Location:
    usual = platformdirs.user_cache_dir("raysl")
    chosen = Location.of(os.environ.get("RAYSL_CACHE") or usual)
    return chosen if chosen.is_local or not local else Location.of(usual)


def cache_folder(kind: str, local: bool = False) -> Location:
    """Where entries of a ``kind`` go. A URI is no use to what needs a ``local`` disk."""
    most_bytes()  # report a wrong setting here, where no caller suppresses the error
    folder = _root(local) / kind
    if folder.is_local and hasattr(os, "getuid"):
        try:
            if os.stat(folder.path).st_mode & 0o077 or not os.access(folder.path, os.W_OK):
                os.chmod(folder.path, 0o700)
        except PermissionError:  # another user's
            return folder.parent / f"{kind}-{os.getuid()}"
        except OSError:
            pass
    return folder


def create(folder: Location) -> None:
    """Create a `cache_folder` that other users cannot read, since it holds copies of rows."""
    if folder.is_local:
        os.makedirs(folder.path, 0o700, exist_ok=True)
        if os.stat(folder.path).st_mode & 0o077:
            os.chmod(folder.path, 0o700)


def mark_used(file: Location) -> None:
    if file.is_local:
        with suppress(OSError):
            os.utime(file.path)


def trim(local: bool = False) -> None:
    """Remove the entries that were used longest ago, until the rest fit. Nothing else goes."""
    room, found = most_bytes(), []
    for kind in "graphs", "pools", "vectors":
        with suppress(*FAULTS):
            found += cache_folder(kind, local).entries(recursive=True)
    for file, info in sorted(found, key=lambda entry: -(entry[1].mtime_ns or 0)):
        if _ENTRY.fullmatch(file.name):
            room -= info.size or 0
            goes = room < 0
        else:
            is_litter = re.fullmatch(r"[0-9a-f]{32}\.lock", file.name) or partial_of(file.name)
            goes = bool(is_litter) and (info.mtime_ns or 0) / 1e9 < time.time() - LITTER_SECONDS
        if goes:
            with suppress(*FAULTS):
                file.delete()


@contextmanager
def building(file: Path, deadline: float = math.inf) -> Iterator[None]:
    """Wait for a run that is building the same entry.

    That run may be suspended, so half of the time before ``deadline`` is kept to build it here.
    """
    seconds = min(PATIENCE_SECONDS, max(deadline - time.monotonic(), 0) / 2)
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # a time-out among them
            create(Location.of(file.parent))
            stack.enter_context(filelock.FileLock(file.with_suffix(".lock"), timeout=seconds))
        yield
