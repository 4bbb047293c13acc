"""Open a file of any supported format, and stream its rows in a model's layout."""

from __future__ import annotations

import importlib
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.errors import InputError, RayslWarning
from raysl.core.limits import check_limit
from raysl.io.formats import label_studio, libsvm, lines
from raysl.io.formats.base import Opened, Source
from raysl.io.listing import Part
from raysl.io.locations import Location
from raysl.io.totals import totals_word
from raysl.schema import inputs
from raysl.schema.cells import is_text
from raysl.schema.columns import is_empty
from raysl.schema.conform import conform
from raysl.schema.layout import Layout
from raysl.schema.names import (
    blank_names,
    listing,
    name_key,
    numbered_repeats,
    standard_names,
)
from raysl.schema.read_options import ReadOptions
from raysl.schema.strays import StrayWord, stray_words

_STRAY_BATCHES = 20
_MODULES = {"csv": "delimited", "keel": "arff", "xlsx": "excel", "numpy": "arrays"}
_MAGIC = {
    b"PAR1": "columnar",
    b"ARROW1": "columnar",
    b"\xff\xff\xff\xff": "columnar",
    b"\x93NUMPY": "numpy",
}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file",
    b"SQLite format 3": "an SQLite database",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF document",
    b"FEA1": "a Feather file of version 1",
    b"\x80\x04\x95": "a pickle, whose loading could run code",
    b"\x80\x05\x95": "a pickle, whose loading could run code",
    b"version https://git-lfs": "a Git LFS pointer, not the data",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
}


def open_file(
    path: Any, options: ReadOptions, names: Sequence[str] = (), layout: Layout | None = None
) -> tuple[Source, Opened]:
    """Open a file that should have the columns ``names``. Its content tells its format."""
    part = path if isinstance(path, Part) else Part(Location.of(path), 0, {})
    source = Source(part.file, options, names, layout)
    if source.location.is_dir() and not part.of_images:
        raise InputError(f"{source} is a folder, not a file.")
    kind = "images" if part.of_images else _format_of(source)
    reader = importlib.import_module(f"raysl.io.formats.{_MODULES.get(kind, kind)}")
    opened = reader.read(source)
    if label_studio.is_flat_export(opened.names):
        opened = label_studio.from_flat(source, opened)
    check_limit("columns", len(opened.names) - 2, source)  # beside the target and the id
    opened.names = standard_names(opened.names)
    _number_repeats(source, opened)
    return source, opened


def _number_repeats(source: Source, opened: Opened) -> None:
    """A repeated name stays, to be refused, if it is asked for or stood once in the first file."""
    layout, distinct = source.layout, numbered_repeats(opened.names)
    asked = {*map(name_key, source.names)}
    new = {
        at: name
        for at, (old, name) in enumerate(zip(opened.names, distinct, strict=True))
        if name != old and (name in layout.file_columns if layout else name_key(old) not in asked)
    }
    opened.names = [new.get(at, name) for at, name in enumerate(opened.names)]
    if new:
        opened.notes.append(f"Repeated column names were numbered: {listing([*new.values()])}.")


def add_constants(opened: Opened, constants: Mapping[str, str | None]) -> None:
    """Give a file the columns that it lacks and its place supplies, as in ``year=2024/``."""
    present = {*map(name_key, opened.names)}
    given = {name: text for name, text in constants.items() if name_key(name) not in present}

    def widened(table: pa.Table) -> pa.Table:
        for name, text in given.items():
            table = table.append_column(name, pa.repeat(pa.scalar(text, pa.string()), len(table)))
        return table

    batches = opened.batches
    opened.names = [*opened.names, *given]
    opened.batches = lambda numbers: map(widened, batches(numbers))
    opened.sample = None if opened.sample is None else widened(opened.sample)


def notes_of(source: Source, opened: Opened) -> list[str]:
    """The choices that reading a file took. Some are made only as its rows are read."""
    notes, notation = [*opened.notes, *source.notes], opened.notation
    commas = [name for name, mark in notation.marks.items() if mark == ","]
    if notation.decimal == "," or commas:
        where = "" if notation.decimal == "," else f" in {listing(commas)}"
        notes.append(f"The comma was read as the decimal mark{where}.")
    return [f"{source.location.name}: {note}" for note in notes]


def _format_of(source: Source) -> str:
    head = source.head
    if not head.strip():
        raise source.error("it is empty.")
    for start, kind in _MAGIC.items():
        if head.startswith(start) and not (start.isalnum() and b"\0" not in head):
            return kind
    foreign = next((what for start, what in _FOREIGN.items() if head.startswith(start)), None)
    if head.startswith(b"PK\x03\x04"):
        with source.errors(RuntimeError, ValueError), source.seekable() as file:
            members = zipfile.ZipFile(file).namelist()
        if "mimetype" not in members:
            return "xlsx" if "[Content_Types].xml" in members else "numpy"
        foreign = "an OpenDocument file"
    if foreign:
        raise source.error(f"it is {foreign}. Save the table as CSV, Parquet or xlsx.")
    if source.options.format not in (None, "lines") and source.layout is None:
        return str(source.options.format)
    top = [line.strip() for line in source.head_lines if line.strip()]
    first = next((line for line in top if line[0] not in "%#"), "")
    if re.match(r"@(relation|attribute)\b", first, re.I):
        return "arff"
    if any(re.match(r'\{\s*("|$)|\[\s*(\{|$)', line) for line in top[:2]):
        return "jsonl"
    rows = [libsvm.content(line) for line in top[:20] if line[0] != "#"]
    paired = [row for row in rows if re.match(r"(\S+\s+)?(qid:\d+\s+)?\d+:[^\s:,;]+(\s|$)", row)]
    valid = [bool(libsvm.LINE.fullmatch(row)) for row in rows]
    if paired and valid[0] and (all(valid) or 2 * len(paired) >= len(rows)):
        return "libsvm"
    return "lines" if lines.is_lines(source) else "csv"


def open_like(
    path: Any,
    layout: Layout,
    labeled: bool = False,
    constants: Mapping[str, str | None] | None = None,
) -> tuple[Source, Opened]:
    """Open a further file, with its columns named as in ``layout`` where they go by order."""
    names = [*(layout.names or ()), layout.id_column, layout.target if labeled else None]
    source, opened = open_file(path, layout.read, [name for name in names if name], layout)
    if opened.has_header or not layout.has_header:
        wanted = {name_key(name) for name in [*names, *layout.file_columns * labeled] if name}
        add_constants(opened, {k: v for k, v in (constants or {}).items() if name_key(k) in wanted})
    if layout.names and (not opened.has_header or layout.goes_by_order(opened.names)):
        if layout.has_header:
            message = f"{source} has no header, so its columns are taken in the labeled order."
            warnings.warn(message, RayslWarning, stacklevel=2)
        opened.names = _names_by_order(source, opened, layout)
    return source, opened


def _names_by_order(source: Source, opened: Opened, layout: Layout) -> list[str]:
    """An empty column at the end may be one of the layout's, or a stray delimiter."""
    width = filled = len(opened.names)
    while opened.sample and filled > 1 and is_empty(opened.sample.column(filled - 1)):
        filled -= 1
    readings = []
    for n in range(width, filled - 1, -1):
        with suppress(InputError):
            readings.append(layout.by_order(n, str(source), opened.names) + blank_names(n, width))
    if not readings:
        return layout.by_order(width, str(source))  # which says what was expected
    if any(names[:filled] != readings[0][:filled] for names in readings):
        raise source.error("its last column is empty, so the order is in doubt. Add a header.")
    return readings[0]


def conformed(
    source: Source, opened: Opened, layout: Layout, tables: Iterable[pa.Table]
) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Each of a file's ``tables`` with its columns named, and its features in ``layout``."""
    done, table = 0, None

    def locate(row: int) -> str:
        return opened.locate(done + row)

    for table in tables:
        names = opened.names + table.column_names[len(opened.names) :]
        table = pa.Table.from_arrays(table.columns, names=names)
        features = table
        if layout.names is None:
            features = table.select(layout.unnamed_features(names, opened.target))
        try:
            features = conform(layout, features, str(source), locate, opened.notation)
        except StrayWord as stray:
            raise stray.among(_all_strays(source, opened, layout), layout.read) from None
        inputs.require_finite_cells(features, str(source), locate)
        yield table, features
        done += len(table)
    if opened.sample is not None and table and (word := totals_word(opened, table)):
        raise InputError(f"{source}, {locate(-1)}: {word!r} looks like a row of totals. Remove it.")


def _all_strays(source: Source, opened: Opened, layout: Layout) -> dict[str, list[str]]:
    """The words in each numeric column, from a second reading that only this error pays for."""
    found: dict[str, list[str]] = {}
    places = sorted(number_places(opened, layout, str(source)))
    with suppress(InputError):  # another fault further down can wait
        for table in islice(opened.batches(()), _STRAY_BATCHES):
            for at in places:
                if words := stray_words(table.column(at), opened.notation):
                    found.setdefault(opened.names[at], []).extend(words)
    return found


def number_places(opened: Opened, layout: Layout, source: str) -> set[int]:
    """Where the layout's numeric columns are in a file, which must have all of its columns."""
    if layout.names is None:
        return (
            set(layout.unnamed_features(opened.names, opened.target)) if not layout.kinds else set()
        )
    places = layout.match(opened.names, source)
    return {
        at
        for at, kind in zip(places, layout.kinds, strict=True)
        if kind == "number" and at is not None
    }


def read_ids(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return pc.ascii_trim_whitespace(column.cast(pa.string())) if is_text(column.type) else column


def stream(
    path: Any,
    layout: Layout,
    constants: Mapping[str, str | None] | None = None,
    notes: list[str] | None = None,
) -> Iterator[pa.Table]:
    """A file's rows in ``layout``, a bounded number at a time, followed by its id column.

    ``constants`` are the values of columns that the file may lack, as in a partitioned folder.
    """
    source, opened = open_like(path, layout, constants=constants)
    tables = opened.batches(number_places(opened, layout, str(source)))
    for table, features in conformed(source, opened, layout, tables):
        if (name := layout.find_id(table.column_names)) is not None:
            features = features.append_column(layout.id_column, read_ids(table.column(name)))
        if len(features):
            yield features
    if notes is not None:
        notes += notes_of(source, opened)
