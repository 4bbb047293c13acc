"""Table formats, whose folders keep files that no longer belong to the table."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import parse_qsl, unquote

import pyarrow as pa

from raysl.core.errors import InputError
from raysl.io.locations import Location, redact

DELTA_LOG = "_delta_log"
_EXPORT = "which keeps deleted rows in its files. Export its live rows as Parquet or Delta."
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
    try:
        table = DeltaTable(root.root + root.path, storage_options=_storage_options(root))
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise InputError(f"{root} is a Delta table with column mapping. Export it as Parquet.")
        marks_rows = "deletionVectors" in (table.protocol().reader_features or ())
        if marks_rows and pa.table(table.deletion_vectors()).num_rows:
            raise InputError(
                f"{root} is a Delta table with deletion vectors. Apply them first, with "
                "REORG TABLE ... APPLY (PURGE)."
            )
        actions = pa.table(table.get_add_actions(flatten=True))
    except (DeltaError, OSError) as error:
        raise InputError(redact(f"Cannot read the Delta table {root}: {error}")) from None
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


def _storage_options(root: Location) -> dict[str, str]:
    """A URI's options under the names that the Delta library gives them."""
    given = dict(parse_qsl(root.query))
    options = {"region": given["region"]} if "region" in given else {}
    if endpoint := given.get("endpoint_override"):
        url = endpoint if "://" in endpoint else f"{given.get('scheme', 'https')}://{endpoint}"
        options |= {"endpoint_url": url, "allow_http": "true"}
    return options
