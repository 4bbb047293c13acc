"""The result of every finished fold, so that none is run twice."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from raysl import migrations
from raysl.core.errors import InputError, RayslWarning
from raysl.io.locations import Location
from raysl.runs.run_folder import RunFolder
from raysl.storage.checkpoint import refuse_changes

FOLD_CACHE_FILE = "folds.jsonl"
FORMAT = 3


def cut_torn_line(path: Path) -> bytes:
    """The whole lines of a file, after cutting off what a killed writer left of the last."""
    data = path.read_bytes() if path.exists() else b""
    whole = data[: data.rfind(b"\n") + 1]
    if whole != data:
        os.truncate(path, len(whole))
    return whole


class FoldCache:
    """JSON values by key, appended to a file of the run. Without a run it is only in memory."""

    def __init__(self, run: RunFolder | None) -> None:
        self._run = run
        self._values: dict[str, Any] = {}
        if run is None:
            return
        try:
            lines = cut_torn_line(run.mirror(FOLD_CACHE_FILE)).splitlines()
            self._values = dict(map(json.loads, lines))
        except (ValueError, TypeError):
            raise InputError(
                f"{run / FOLD_CACHE_FILE} is damaged. Delete it and resume to run its folds again."
            ) from None
        if (found := self.get("format")) is None:
            self.put("format", FORMAT)
        elif found not in range(1, FORMAT + 1):
            raise InputError(
                f"{run / FOLD_CACHE_FILE} has format {found}, and this raysl reads {FORMAT}. "
                "Upgrade raysl."
            )

    def upgrade(self, is_outdated: Callable[[int, str], bool]) -> None:
        """Forget the folds of an older format for which ``is_outdated(format, key)`` holds."""
        if self._run is None or (found := self.get("format")) == FORMAT:
            return
        folds = [key for key, value in self._values.items() if isinstance(value, dict)]
        outdated = [
            key for key in folds if "score" in self._values[key] and is_outdated(found, key)
        ]
        for key in outdated:
            del self._values[key]
        self._values["format"] = FORMAT
        lines = "".join(f"{json.dumps(pair)}\n" for pair in self._values.items())
        Location.of(self._run.mirror(FOLD_CACHE_FILE)).write_bytes(lines.encode())
        if outdated:
            message = (
                f"{migrations.RESTARTED.format(self._run)}, so {len(outdated):,} folds run again."
            )
            warnings.warn(message, RayslWarning, stacklevel=2)

    def get(self, key: str) -> Any:
        return self._values.get(key)

    def put(self, key: str, value: Any) -> None:
        self._values[key] = value
        if self._run is not None:
            self._run.append_line(FOLD_CACHE_FILE, [key, value])

    def require(self, name: str, identity: dict[str, str]) -> None:
        """Store the identity of ``name``, or refuse a resume in which it has changed."""
        if (before := self.get(f"identity of {name}")) is None:
            self.put(f"identity of {name}", identity)
        else:
            refuse_changes(before, identity, str(self._run))
