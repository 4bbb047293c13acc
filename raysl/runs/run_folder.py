"""The folder of one run, on a local disk or at a URI, with one writer at a time."""

from __future__ import annotations

import fnmatch
import json
import math
import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from raysl.core.errors import InputError, RunError
from raysl.io.locations import Location, partial_of
from raysl.runs.locks import Lease, Lock, hold

FORMAT = 1
MARKER = ".raysl-run.json"
LOCK = ".raysl-lock"
HISTORY = "history.jsonl"
# Written last, so removed first: no folder looks finished while it is being emptied.
SUMMARY, SUMMARY_FORMAT = "summary.json", 1
_COMMON = (SUMMARY, "job.yaml", "report.html")
_FIT = (HISTORY, "model.raysl", "checkpoint*.raysl", "pseudo_labels.parquet", "suspect_labels.csv")
_FOLDS = ("folds.csv", "folds.jsonl")
# What each command writes.
FILES = {
    "fit": (*_COMMON, *_FIT),
    "evaluate": (*_COMMON, *_FOLDS),
    "sweep": (*_COMMON, *_FIT, *_FOLDS, "trials.csv", "study.journal", "best.yaml"),
    "calibrate": (*_COMMON, *_FIT),
    "distill": (*_COMMON, *_FIT),
}
UPLOAD_SECONDS = 2.0


class RunFolder:
    """A run's files. `open` it; ``run / name`` is then the place of one."""

    def __init__(self, location: Location, kind: str, lock: Lock | Lease, scratch: Path) -> None:
        self.location = location
        self.kind = kind
        self.resumed = False  # whether an earlier run's files were kept
        self._lock = lock
        self._scratch = scratch
        self._files: list[str] = []  # names and patterns: all that --overwrite may remove
        self._mirrored: dict[str, tuple[int, int] | None] = {}
        self._next_upload = 0.0

    @classmethod
    @contextmanager
    def open(
        cls,
        out: str | os.PathLike[str] | Location,
        *,
        resume: bool = False,
        overwrite: bool = False,
        kind: str = "fit",
    ) -> Iterator[RunFolder]:
        """Take the folder for the command ``kind``.

        A name besides the usual ones becomes the run's own when it is first used, if it is free.
        """
        location = Location.of(out)
        if resume and overwrite:
            raise InputError("--resume keeps a run and --overwrite discards it: choose one.")
        existed = location.exists()
        if existed and not location.is_dir():
            raise InputError(f"{location} is a file, and a run needs a folder.")
        with ExitStack() as stack:
            lock = hold(location / LOCK)
            stack.callback(lock.release)
            scratch = location.path
            if not location.is_local:
                scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="raysl-run-"))
            run = cls(location, kind, lock, Path(scratch))
            run._prepare(resume, overwrite)
            try:
                yield run
            except BaseException:
                with suppress(InputError, RunError):  # the first error is the one to report
                    run.sync()
                raise
            run.sync()

    def _prepare(self, resume: bool, overwrite: bool) -> None:
        names = [file.name for file, info in self.location.entries() if info.is_file]
        usual = FILES[self.kind]
        # `cp run/* elsewhere` leaves the hidden marker behind.
        is_copy = _matching(names, ["checkpoint*.raysl", "folds.jsonl"])
        marker = read_marker(self.location) or {"kind": self.kind, "files": is_copy and usual}
        earlier = _matching(names, marker["files"])
        foreign = [name for name in _matching(names, usual) if name not in earlier]
        if overwrite:
            for name in sorted(earlier + foreign, key=lambda name: name != SUMMARY):
                (self.location / name).delete()
        elif earlier and not resume:
            raise InputError(
                f"{self} already holds a run. Pass --resume to continue it or --overwrite to "
                "replace it, or choose another --out."
            )
        elif earlier and marker["kind"] != self.kind:
            raise InputError(f"{self} holds a run of `raysl {marker['kind']}`, not {self.kind}.")
        elif foreign:
            raise InputError(
                f"{self.location / foreign[0]} exists and is not part of a run. "
                "Choose another --out, or pass --overwrite to replace it."
            )
        self.resumed = resume and bool(earlier)
        self._files = sorted({*usual, *(marker["files"] if self.resumed else ())})
        for name in names:
            if (meant := partial_of(name)) and _matching([meant], [MARKER, *marker["files"]]):
                (self.location / name).delete()
        self._write_marker()

    def _write_marker(self) -> None:
        marker = {"format": FORMAT, "kind": self.kind, "files": self._files}
        (self.location / MARKER).write_bytes(_json(marker, 2))

    def __str__(self) -> str:
        return str(self.location)

    def __truediv__(self, name: str) -> Location:
        self._lock.check()
        file = self.location / name
        if not _matching([name], self._files) and not file.exists():
            self._files.append(name)
            self._write_marker()
        return file

    def write_text(self, name: str, text: str) -> None:
        (self / name).write_bytes(text.encode())

    def write_json(self, name: str, value: Any) -> None:
        if name == SUMMARY:
            self.sync()
        (self / name).write_bytes(_json(value, 2))

    def mirror(self, name: str) -> Path:
        """A local file, for appending, that `sync` and closing copy to ``run / name``.

        It starts as what the run already has under that name. On a local disk it is that file.
        """
        path, file = self._scratch / name, self / name
        if not self.location.is_local and name not in self._mirrored:
            if file.exists():
                Location.of(path).write_bytes(file.read_bytes())
            self._mirrored[name] = _stamp(path)
        return path

    def sync(self) -> None:
        """Upload, whole, the mirrored files that have changed."""
        self._lock.check()
        for name, uploaded in self._mirrored.items():
            if (stamp := _stamp(self._scratch / name)) not in (uploaded, None):
                (self / name).upload(self._scratch / name)
                self._mirrored[name] = stamp
        self._next_upload = time.monotonic() + UPLOAD_SECONDS

    def start_history(self, records: Iterable[dict[str, Any]] = ()) -> None:
        """Begin with the rounds of the checkpoint, dropping any that a killed run got past it."""
        Location.of(self.mirror(HISTORY)).write_bytes(b"".join(map(_json, records)))
        self.sync()

    def append_history(self, record: dict[str, Any]) -> None:
        self.append_line(HISTORY, record)

    def append_line(self, name: str, value: Any) -> None:
        """Add a line of JSON. At a URI it may take until the next line or `sync` to show."""
        path = self.mirror(name)
        with Location.of(path).writing_errors(), path.open("ab") as file:
            file.write(_json(value))
        if time.monotonic() >= self._next_upload:
            self.sync()


def read_marker(folder: Location) -> dict[str, Any] | None:
    """The format, kind and files of the run in ``folder``, or None if it holds no run."""
    file = folder / MARKER
    if not file.exists():
        return None
    data = file.read_bytes()
    try:
        marker = dict(json.loads(data))
        newer = marker["format"] > FORMAT
        sound = newer or (marker["kind"] and all(isinstance(f, str) for f in marker["files"]))
    except (ValueError, KeyError, TypeError):
        sound = False
    if not sound:
        raise InputError(f"{file} is damaged. Delete it, and pass --overwrite to start again.")
    if newer:
        raise InputError(
            f"The run in {folder} has format {marker['format']}, and this raysl reads up to "
            f"{FORMAT}. Upgrade raysl."
        )
    return marker


def _matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    patterns = list(patterns)
    return [name for name in names if any(fnmatch.fnmatchcase(name, p) for p in patterns)]


def _stamp(path: Path) -> tuple[int, int] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def plain(value: Any) -> Any:
    """``value`` in types that strict JSON has: no NumPy, and null for NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _json(value: Any, indent: int | None = None) -> bytes:
    return json.dumps(plain(value), indent=indent, default=str).encode() + b"\n"
