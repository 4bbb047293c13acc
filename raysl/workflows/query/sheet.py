"""The file of rows to label: a table for a spreadsheet, or tasks for Label Studio."""

from __future__ import annotations

import hashlib
import io
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raysl.core.backend import Backend
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.core.rows import Ints, stack_rows, take_rows
from raysl.data.labels import sheets
from raysl.data.labels.image_paths import SIDE_FOLDER
from raysl.data.pool.open import ids_at, open_pool
from raysl.data.pool.samples import read_rows
from raysl.io import csv_writer
from raysl.io.locations import Location, redact
from raysl.runs.repeats import refuse_both
from raysl.schema.layout import Layout
from raysl.schema.names import ASKS_FOR_TAGS, CHOSEN_BY
from raysl.storage.checkpoint import refuse_changes
from raysl.workflows.predict.run import refuse_replacing
from raysl.workflows.query import label_studio
from raysl.workflows.report.previews import preview_page, previews

TAG_HELP = "write a;b, or [] for none"


@dataclass(frozen=True)
class Written:
    """What a command reports of its sheet. It is recorded, so that a repeat can report it too."""

    rows: int
    beside: list[str] = field(default_factory=list)  # the names of further files
    verdict: list[str] = field(default_factory=list)
    settling: dict[str, Any] | None = None
    already_done: bool = False


def check_out(out: str, sources: list[Location], resume: bool, overwrite: bool) -> Location:
    refuse_both(resume, overwrite)
    file = Location.of(out)
    if not file.name.lower().endswith((".csv", ".parquet", ".json")):
        raise InputError(f"--out must name a .csv, .parquet or .json file, not {file.name!r}.")
    refuse_replacing(sources, file)
    if file.exists() and not (resume or overwrite):
        raise _taken(file)
    return file


def _taken(file: Location) -> InputError:
    return InputError(f"{file} exists and may hold answers. Choose another --out, or --overwrite.")


def written_before(file: Location, identity: dict[str, str]) -> Written | None:
    """What the same command wrote to ``file``, which is not opened, or None if there is none."""
    if not file.exists():
        return None
    records = sheets.records_in(file.parent / sheets.FILE)
    with suppress(IndexError, KeyError, TypeError):
        last = [each for each in records if each.get("file") == file.name][-1]
        written = replace(Written(**last["written"]), already_done=True)
        refuse_changes(last["identity"], identity, f"{file}, which may hold answers")
        return written
    raise _taken(file)


def open_with_all_columns(places: list[Location], layout: Layout) -> Pool:
    """Open the pool with its unused columns too, such as names, which help a person label."""
    if layout.kinds and layout.has_header and layout.fold_columns:  # the next fit needs these
        further = [(name, "category", 1) for name in layout.fold_columns]
        with suppress(InputError):
            return open_pool(places, layout.with_columns(_readable(layout) + further))
    if "unused" in layout.kinds:
        with suppress(InputError):
            return open_pool(
                places, replace(layout, kinds=tuple(k for _, k, _ in _readable(layout)))
            )
    return open_pool(places, layout)


def _readable(layout: Layout) -> list[tuple[str, str, int]]:
    return [(name, "other" if kind == "unused" else kind, n) for name, kind, n in layout.columns()]


def features_at(pool: Pool, rows: Ints, backend: Backend) -> Any:
    order = np.argsort(rows)
    return take_rows(stack_rows(read_rows(pool, rows[order], backend)), np.argsort(order))


def write_sheet(
    file: Location,
    layout: Layout,
    pool: Pool,
    rows: Ints,
    features: Any,
    more: dict[str, Any],
    classes: list[Any] | None,
    written: Written,
    of_tags: bool,
    **recorded: Any,
) -> Written:
    """``more`` are columns named raysl_*, which never become features. Returns ``written`` with
    the files that lie beside the sheet."""
    if isinstance(features, np.ndarray):
        features = pa.table(list(features.reshape(len(rows), -1).T), list(layout.column_names))
    features, columns, target = pa.table(features), {}, layout.target or "target"
    if (ids := ids_at(pool, rows)) is not None:
        columns[layout.id_column] = ids
    columns[target] = pa.nulls(len(rows), pa.string())
    columns |= dict(zip(features.column_names, features.columns, strict=True))
    shown, is_parquet = previews(features, layout), file.name.lower().endswith(".parquet")
    for name in (name for name, kind, _ in layout.columns() if kind == "image"):
        columns[name] = _portable_images(columns[name], file, is_parquet)
    if of_tags:
        more = more | {ASKS_FOR_TAGS: [TAG_HELP] * len(rows)}
    table, beside = _as_typed(pa.table(columns | more | {"raysl_row": rows}), layout), {}
    is_json = file.name.lower().endswith(".json")
    if is_json:
        beside[".xml"] = label_studio.config(layout, target, classes, of_tags)
    elif any(preview.image for preview in shown):
        beside[".html"] = preview_page(shown, rows.tolist() if ids is None else ids.to_pylist())
    for ending, content in beside.items():
        (file.parent / f"{file.name}{ending}").write_bytes(content.encode())
    written = replace(written, beside=[f"{file.name}{ending}" for ending in beside])
    names = [] if ids is None else ids.cast(pa.string()).to_pylist()
    record = sheets.Sheet(more[CHOSEN_BY][0], pool.n_rows, names)
    record.record(file, written=asdict(written), **recorded)
    # The sheet comes last, so that its presence means that the command finished.
    with file.writing() as stream:
        if is_parquet:
            pq.write_table(table, stream)
        elif is_json:
            stream.write(json.dumps(label_studio.tasks(table, target, shown), indent=1).encode())
        else:
            text = csv_writer.to_bytes(table)
            # Without a byte-order mark, Excel reads UTF-8 in the region's old encoding.
            stream.write(text if text.isascii() else b"\xef\xbb\xbf" + text)
    return written


def _portable_images(column: pa.ChunkedArray, sheet: Location, keeps_bytes: bool) -> pa.Array:
    """Paths without credentials. Bytes, which no cell of text can hold, go to files beside it."""
    if keeps_bytes and column.type == pa.large_binary():
        return column
    paths = []
    for cell in column.to_pylist():
        if cell and isinstance(cell, bytes):
            name = hashlib.sha256(cell).hexdigest()[:16] + _ending(cell)
            (file := sheet.parent / f"{sheet.name}{SIDE_FOLDER}{name}").write_bytes(cell)
            # Label Studio's export is saved anywhere, so only a table has the folder beside it.
            is_table = sheet.name.lower().endswith(".csv")
            cell = f"{sheet.name}{SIDE_FOLDER}{name}" if is_table else str(file)
        paths.append(redact(cell) if cell else None)
    return pa.array(paths, pa.string())


def _ending(image: bytes) -> str:
    from PIL import Image

    with suppress(OSError, ValueError, Image.DecompressionBombError):
        return f".{Image.open(io.BytesIO(image)).format}".lower()
    return ".png"


def _as_typed(table: pa.Table, layout: Layout) -> pa.Table:
    """A person should see 1984, True and 2024-05-01, not 1984.0, 1.0 and microseconds."""
    kinds = {name: kind for name, kind, _ in layout.columns()}
    for at, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        for plainer in _plainer_types(column.type, kinds[name]) if name in kinds else ():
            with suppress(pa.ArrowInvalid):  # some have fractions
                if (plain := column.cast(plainer)).cast(column.type).equals(column):
                    table = table.set_column(at, name, plain)
                    break
    return table


def _plainer_types(type: pa.DataType, kind: str) -> list[pa.DataType]:
    if kind == "date":
        return [pa.date32(), pa.timestamp("s")]
    return [pa.bool_() if kind == "boolean" else pa.int64()] if pa.types.is_floating(type) else []
