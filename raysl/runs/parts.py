"""Output that is made a part at a time out of sight, and shown only when it is whole."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from raysl import migrations
from raysl.core.errors import InputError, RunError
from raysl.core.identity import changes
from raysl.data.pool.shards import pack, unpack
from raysl.io import csv_writer
from raysl.io.locations import Location, partial_of
from raysl.runs.locks import hold
from raysl.storage.checkpoint import refuse_changes

FORMAT = 1
FORMATS = ("parquet", "csv", "csv.gz")
_OTHER_FORMATS = re.compile(r".*\.(tsv|txt|jsonl?|xlsx?|arrow|feather|np[yz]|zip|gz|bz2|zst|xz)")
WORK = ".raysl-parts"
PLAN = "plan.json"
MARKER = ".raysl-predictions.json"
SUCCESS = "_SUCCESS"
# A store cannot rename a folder. While parts move in, this file makes every reader fail.
UNFINISHED = "part-UNFINISHED"
_PART = re.compile(rf"part-(\d+|UNFINISHED)\.({'|'.join(FORMATS)})")


def encode(tables: Iterable[pa.Table], format: str, header: bool) -> pa.Buffer:
    """One part's bytes. All of ``tables`` share a schema, and there is at least one."""
    if format == "arrow":  # for the parts of one Parquet file, which is encoded as they are joined
        return pack(pa.concat_tables(tables))
    sink = pa.BufferOutputStream()
    if format == "parquet":
        _write_parquet(iter([pa.concat_tables(tables)]), sink)
        return sink.getvalue()
    for number, table in enumerate(tables):
        text = csv_writer.to_bytes(table, header=header and not number)
        sink.write(gzip.compress(text, 3, mtime=0) if format == "csv.gz" else text)
    return sink.getvalue()


def _decode(part: bytes) -> pa.Table:
    if migrations.is_parquet_part(part):
        return pq.ParquetFile(pa.BufferReader(part)).read(use_threads=False)
    return unpack(part)


def _write_parquet(tables: Iterator[pa.Table], sink: Any) -> None:
    first = next(tables)
    repeated = ["prediction"] if "confidence" in first.column_names else []
    # Computed numbers do not compress, and lie all over their range in every row group.
    others = [field.name for field in first.schema if not pa.types.is_floating(field.type)]
    with pq.ParquetWriter(
        sink,
        first.schema,
        use_dictionary=repeated,
        compression=dict.fromkeys(others, "snappy"),
        write_statistics=others,
        write_batch_size=2**14,
    ) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


@dataclass(frozen=True)
class Destination:
    """The file or folder that the user named."""

    location: Location
    format: str
    is_folder: bool

    @staticmethod
    def of(out: Any, format: str | None = None) -> Destination:
        location = Location.of(out)
        name = location.name.lower()
        named = next((f for f in FORMATS if name.endswith(f".{f}")), None)
        named = "parquet" if name.endswith(".pq") else named
        if format not in (None, *FORMATS):
            raise InputError(f"The format must be one of {', '.join(FORMATS)}, not {format!r}.")
        if location.is_dir():
            return Destination(location, format or "parquet", True)
        slash = isinstance(out, str) and out.partition("?")[0].endswith("/")
        if named and not slash:
            if format not in (None, named):
                raise InputError(f"{location} is named as {named}, but the format is {format}.")
            return Destination(location, named, False)
        if location.exists() or name == "-" or (_OTHER_FORMATS.fullmatch(name) and not slash):
            raise InputError(
                f"Cannot write predictions to {location.name!r}: name a .csv, .csv.gz or "
                ".parquet file, or a folder."
            )
        return Destination(location, format or "parquet", True)

    @property
    def work(self) -> Location:
        """The hidden folder of the parts, on the same disk or store."""
        if self.is_folder:
            return self.location / WORK
        return self.location.parent / f".{self.location.name[:200]}{WORK}"

    def visible(self) -> list[Location]:
        if not self.is_folder:
            return [self.location] if self.location.exists() else []
        return [file for file, _ in self.location.entries() if not file.name.startswith(".")]


class Parts:
    """The parts of one output. ``missing`` lists those still to make, and `publish` ends it."""

    def __init__(self, target: Destination, count: int, identity: dict[str, str]) -> None:
        self.target, self.count, self.work = target, count, target.work
        self.missing = list(range(count))
        self._identity = identity | {"the format": target.format}
        self._replace = self._published = False
        self._is_new = not target.location.exists()
        self._lock = hold(self.work / "lock")

    @classmethod
    @contextmanager
    def open(
        cls,
        target: Destination,
        count: int,
        identity: dict[str, str],
        resume: bool,
        overwrite: bool,
    ) -> Iterator[Parts]:
        """``identity`` is all that the parts depend on, by names fit for a message."""
        parts = cls(target, count, identity)
        try:
            parts._prepare(resume, overwrite)
            yield parts
        finally:
            with suppress(InputError, RunError, OSError):
                parts._close()

    def place(self, number: int) -> Location:
        return self.work / f"{number}.part"

    def check(self) -> None:
        self._lock.check()

    def _final(self, number: int | str) -> Location:
        digits = max(5, len(str(self.count - 1)))
        name = number if isinstance(number, str) else f"part-{number:0{digits}}"
        return self.target.location / f"{name}.{self.target.format}"

    def _prepare(self, resume: bool, overwrite: bool) -> None:
        target, plan = self.target, _read(self.work / PLAN)
        finished = target.is_folder and (target.location / SUCCESS).exists()
        earlier = plan or (_read(target.location / MARKER) if finished else {})
        before = earlier.get("identity", {})
        same = bool(earlier) and not changes(before, self._identity)
        if resume and earlier and (plan or not overwrite):
            refuse_changes(before, self._identity, str(target.location))
        if (
            resume
            and same
            and not plan
            and set(map(self._final, self.missing)) <= {*target.visible()}
        ):
            self.missing, self._published = [], True
            return
        goes_on = bool(plan) and same and (resume or not overwrite)
        self._replace = overwrite or (goes_on and resume and plan.get("replace", False))
        moving = goes_on and plan.get("moving", False)
        # A resumed file may be the finished one. Only making it again can show that.
        if not (moving or (resume and not target.is_folder)):
            self._require_free()
        if not goes_on:
            self._clear()
        self._write_plan(moving)
        have = {file for file, _ in self.work.entries()}
        have |= set(target.visible() if moving else ())
        self.missing = [n for n in self.missing if not have & {self.place(n), self._final(n)}]

    def _require_free(self) -> None:
        target = self.target
        if not (found := [f for f in target.visible() if not f.name.startswith(UNFINISHED)]):
            return
        if not self._replace:
            what = "is not empty" if target.is_folder else "exists"
            raise InputError(f"{target.location} {what}. Pass --overwrite to replace it.")
        ours = target.is_folder and (target.location / MARKER).exists()
        for file in found if target.is_folder else ():
            if not (ours and (file.name == SUCCESS or _PART.fullmatch(file.name))):
                raise InputError(
                    f"{file} is not one of raysl's predictions, so --overwrite leaves it alone. "
                    "Choose a folder that holds nothing else."
                )

    def _write_plan(self, moving: bool) -> None:
        plan = {"format": FORMAT, "identity": self._identity, "replace": self._replace}
        (self.work / PLAN).write_bytes(json.dumps(plan | {"moving": moving}).encode())

    def publish(self) -> None:
        self.check()
        if not self._published:
            self._move_parts() if self.target.is_folder else self._join_parts()
            self._published = True

    def _move_parts(self) -> None:
        folder, unfinished = self.target.location, self._final(UNFINISHED)
        marker = {"format": FORMAT, "identity": self._identity}
        if not _read(self.work / PLAN).get("moving"):
            self._require_free()
            (folder / SUCCESS).delete()
            (folder / MARKER).write_bytes(json.dumps(marker).encode())
            unfinished.write_bytes(b'"These predictions are not whole. Run again with --resume.\n')
            for file in self.target.visible():
                if file != unfinished:
                    file.delete()
            self._write_plan(moving=True)
        waiting = {file for file, _ in self.work.entries()}
        for number in range(self.count):
            if self.place(number) in waiting:
                self.place(number).move(self._final(number))
        unfinished.delete()
        (folder / SUCCESS).write_bytes(b"")

    def _join_parts(self) -> None:
        file = self.target.location
        for leftover, _ in file.parent.entries() if file.is_local else ():
            if partial_of(leftover.name) == file.name:
                leftover.delete()
        if self._replace or not file.exists():
            with file.writing() as sink:
                self._join(sink)
            return
        with file.writing_errors(), tempfile.TemporaryFile() as again:
            self._join(again)
            again.seek(0)
            with file.open_input() as there:
                if digest_of(again) != digest_of(there):
                    self._require_free()

    def _join(self, sink: BinaryIO) -> None:
        parts = (self.place(number).read_bytes() for number in range(self.count))
        if self.target.format != "parquet":
            sink.writelines(parts)
            return
        _write_parquet(map(_decode, parts), sink)

    def _clear(self) -> None:
        # The plan goes first: parts without one are never taken up again.
        (self.work / PLAN).delete()
        for file, _ in self.work.entries():
            if file.name != "lock":
                file.delete()

    def _close(self) -> None:
        try:
            names = [file.name for file, _ in self.work.entries()]
            is_worthless = not any(name.endswith(".part") for name in names)
            if self._published or (is_worthless and not _read(self.work / PLAN).get("moving")):
                self.check()
                self._clear()
        finally:
            self._lock.release()
        if self.work.is_local:
            os.rmdir(self.work.path)  # each only if it is empty
            if self._is_new and self.target.is_folder:
                os.rmdir(self.target.location.path)
        elif self.work.is_dir() and not self.work.entries():
            system, path = self.work.arrow()
            system.delete_dir(path)


def _read(file: Location) -> dict[str, Any]:
    """A plan or marker, or nothing where it is absent or of another version."""
    data = file.read_bytes() if file.exists() else b""
    with suppress(ValueError, KeyError, TypeError):
        found = dict(json.loads(data))
        if found["format"] == FORMAT and isinstance(found["identity"], dict):
            return found
    return {}


def digest_of(stream: Any) -> str:
    digest = hashlib.sha256()
    while data := stream.read(2**22):
        digest.update(data)
    return digest.hexdigest()
