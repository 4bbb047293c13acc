"""Table formats, whose folders keep files that no longer belong to the table."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from raysl.core.errors import InputError
from raysl.io.locations import Location, redact

DELTA_LOG = "_delta_log"
_EXPORT = "which keeps deleted rows in its files. Export its live rows as Parquet or Delta."
_REQUESTS = 16
Values = dict[str, str | None]


def find_tables(files: Iterable[Location]) -> set[Location]:
    """The Delta tables that hold ``files``. Iceberg and Hudi tables are refused."""
    roots, seen = set(), set()
    for below in {file.path.rpartition("/")[0]: file for file in files}.values():  # one a folder
        while (folder := below.parent) != below and below not in seen:
            seen.add(below)
            if "=" not in folder.name:
                with suppress(_Unreadable):
                    roots |= {folder} if _is_delta(folder, below.name) else set()
            below = folder
    return roots


class _Unreadable(Exception):
    """A store may deny access to the folders above the data."""


def _is_delta(folder: Location, child: str) -> bool:
    try:
        hudi, delta = ((folder / name).is_dir() for name in (".hoodie", DELTA_LOG))
        metadata = folder / "metadata"
        listed = metadata.entries() if child in ("data", "metadata") and metadata.is_dir() else []
    except InputError:
        raise _Unreadable from None
    if hudi and not delta:
        raise InputError(f"{folder} is a Hudi table, {_EXPORT}")
    if not delta and any(".metadata.json" in file.name for file, _ in listed):
        raise InputError(f"{folder} is an Iceberg table, {_EXPORT}")
    return delta


def live_files(root: Location) -> dict[Location, Values]:
    """The files of the latest version, each with the values of the columns that it may lack."""
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(f"{root} is a Delta table: pip install 'raysl[delta]'") from None
    with _local_log(root) as folder:
        try:
            table = DeltaTable(folder)
            _require_plain_files(root, table)
            actions = pa.table(table.get_add_actions(flatten=True))
        except (DeltaError, OSError) as error:
            reason = str(error).replace(folder, str(root))
            raise InputError(redact(f"Cannot read the Delta table {root}: {reason}")) from None
    if not len(actions):
        return {}
    # Files that are older than a column hold no values of it.
    absent: Values = dict.fromkeys(field.name for field in table.schema().fields)
    keys = table.metadata().partition_columns
    values = {key: actions[f"partition.{key}"].cast(pa.string()).to_pylist() for key in keys}
    return {
        root / unquote(path): absent | {key: values[key][at] for key in keys}
        for at, path in enumerate(actions["path"].to_pylist())
    }


def _require_plain_files(root: Location, table: Any) -> None:
    if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        raise InputError(f"{root} is a Delta table with column mapping. Export it as Parquet.")
    if "deletionVectors" not in (table.protocol().reader_features or ()):
        return
    try:
        marks_rows = bool(pa.table(table.deletion_vectors()).num_rows)
    except Exception:
        if root.is_local:
            raise
        marks_rows = True  # the log was read, so it looked for a vector's file beside the copy
    if marks_rows:
        raise InputError(
            f"{root} is a Delta table with deletion vectors. Apply them first, with "
            "REORG TABLE ... APPLY (PURGE)."
        )


@contextmanager
def _local_log(root: Location) -> Iterator[str]:
    """A folder with the table's log. The Delta library would reach a store with settings of its
    own, so it gets a copy of what the latest version needs."""
    if root.is_local:
        yield root.path
        return
    log = root / DELTA_LOG
    files = [file for file, info in log.entries(recursive=True) if info.is_file]
    pointer, first = log / "_last_checkpoint", ""
    if pointer in files:
        with suppress(KeyError, TypeError, json.JSONDecodeError):  # then the whole log will do
            first = f"{json.loads(pointer.read_bytes())['version']:020}"
    with tempfile.TemporaryDirectory(prefix="raysl-") as folder:

        def copy(file: Location) -> None:
            inside = file.path[len(root.path) + 1 :]
            if ".." not in inside.split("/"):
                (Location(folder) / inside).write_bytes(file.read_bytes())

        needed = [file for file in files if file.parent != log or file.name >= first]
        with ThreadPoolExecutor(_REQUESTS) as threads:
            list(threads.map(copy, needed))
        yield folder
