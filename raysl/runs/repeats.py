"""--resume for a command that has nothing to go on from: it is finished, or it starts again."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from raysl.core.errors import InputError
from raysl.io.listing import list_files
from raysl.io.locations import Location
from raysl.runs.parts import digest_of
from raysl.runs.run_folder import SUMMARY, read_marker
from raysl.storage.checkpoint import refuse_changes


def contents(source: Any) -> str:
    """Names the bytes of ``source`` wherever they lie, since each submitted job has a new copy."""
    digests = []
    for file, _ in list_files(Location.of(source)):
        with file.open_input() as stream, file.reading_errors():
            digests.append(digest_of(stream)[:16])
    return f"digest {' '.join(digests)}"


def refuse_both(resume: bool, overwrite: bool) -> None:
    if resume and overwrite:
        raise InputError("--resume keeps what is at --out and --overwrite discards it: choose one.")


def check_folder(folder: Location, command: str, resume: bool, overwrite: bool) -> None:
    """Refuse a taken folder before any work."""
    refuse_both(resume, overwrite)
    if overwrite or not (marker := read_marker(folder)):
        return
    if not ((is_ours := marker["kind"] == command) and resume):
        raise InputError(
            f"{folder} already holds a run. Pass --overwrite, or choose another --out."
            + " If this same command wrote it, --resume reports it." * is_ours
        )


def finished(folder: Location, identity: dict[str, str]) -> dict[str, Any] | None:
    """The summary of the same command, or None if none has finished into ``folder``."""
    if not (read_marker(folder) and (file := folder / SUMMARY).exists()):
        return None
    summary = None
    with suppress(ValueError, TypeError):
        summary = dict(json.loads(file.read_bytes()))
    if not (summary and isinstance(summary.get("identity"), dict)):
        raise InputError(f"{file} is damaged. Pass --overwrite to start again.")
    refuse_changes(summary["identity"], identity, str(folder))
    return summary | {"already_done": True}
