"""The tags in a file's target: lists, separated text, or lists of 0 and 1."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.data.labels.classes import read_classes
from raysl.data.labels.tag_columns import OFF, ON
from raysl.data.labels.tag_rows import Tags, are_indicators, as_cells
from raysl.data.labels.tags import are_intervals
from raysl.data.labels.targets import Target
from raysl.io.csv_writer import spell
from raysl.schema.cells import is_text, looks_numeric
from raysl.schema.labels import label_key, listed_tags

SEPARATORS = ";|,#"  # doccano's CSV has the last
Lists = dict[str, list[str]]  # the tags in each distinct cell


def _cells(target: Target) -> pa.ChunkedArray:
    if pa.types.is_nested(target.column.type):
        raise InputError(f"{target.source}: the target {target.name!r} holds {target.column.type}.")
    return pc.utf8_trim_whitespace(spell(target.column))


def _distinct(targets: Sequence[Target]) -> list[str]:
    each = (pc.unique(_cells(target)).drop_null().to_pylist() for target in targets)
    return list(dict.fromkeys(cell for cells in each for cell in cells))


def _lists(cells: list[str]) -> Lists:
    lists = {cell: tags for cell in cells if (tags := listed_tags(cell)) is not None}
    with suppress(ValueError, RecursionError):
        rows = [json.loads(cell.lower(), parse_int=str, parse_float=str) for cell in lists]
        rows = [[str(item).lower() for item in row] for row in rows]
        if are_indicators(rows, ON[:3] + OFF[:3]):
            ones = ([str(at) for at, item in enumerate(row) if item in ON] for row in rows)
            return dict(zip(lists, ones, strict=True))
    return lists


def _separator(cells: list[str], lists: Lists, known: Sequence[Any]) -> str | None:
    """One that joins labels which also stand alone."""
    plain = [cell for cell in cells if cell not in lists]
    alone = {label_key(str(tag)) for tags in (plain, known, *lists.values()) for tag in tags}
    for separator in SEPARATORS:
        joined = [cell for cell in plain if separator in cell and cell not in known]
        if separator == "," and pc.all(looks_numeric(pa.array(joined, pa.string()))).as_py():
            continue
        found = [[label_key(tag) in alone for tag in cell.split(separator)] for cell in joined]
        if any(map(all, found)) and 2 * sum(map(any, found)) >= len(found):
            return separator
    return None


def holds_tags(targets: Sequence[Target], separator: str | None) -> bool:
    """Whether some row has several labels."""
    if separator:
        return True
    worded = [target for target in targets if is_text(target.column.type)]
    cells = _distinct([replace(each, column=each.column.drop_null()[:100_000]) for each in worded])
    if not (cells := [cell for cell in cells if cell]):
        return False
    lists = {cell: tags for cell in cells if (tags := listed_tags(cell)) is not None}
    if any(len(tags) > 1 for tags in lists.values()) and not are_intervals(lists):
        return True
    return _separator(cells, lists, ()) is not None


def read_tags(
    targets: Sequence[Target], options: Any, mark: str | None, known: Sequence[Any]
) -> tuple[NDArray[Any], list[Any], list[str]]:
    """Each row's `Tags` or None, all the tags, and notes. ``known`` ones keep their spelling."""
    lists = _lists(cells := _distinct(targets))
    separator = options.tags or _separator(cells, lists, known)
    notes = [f"{separator!r} separates the tags."] * bool(separator and not options.tags)
    listed = {str(tag) for tags in (known, *lists.values()) for tag in tags}

    def split(target: Target, row: int, cell: str | None) -> list[str] | None:
        if cell is None or target.is_mark(cell, mark):
            return None
        if cell in lists:
            return lists[cell]
        if cell in listed:
            return [cell]
        if not options.tags and (
            odd := [s for s in SEPARATORS[:3] if s in cell and s != separator]
        ):
            raise target.error(
                row,
                f"{cell[:60]!r} may be one tag or several. Say what separates tags, as in "
                f"--read tags='{odd[0]}'.",
            )
        return [*filter(None, map(str.strip, cell.split(separator) if separator else [cell]))]

    rows, flat = list[list[str] | None](), []
    for target in targets:
        found = [split(target, *pair) for pair in enumerate(_cells(target).to_pylist())]
        target.column = pc.if_else(
            pa.array([tags is not None for tags in found], pa.bool_()), target.column, None
        )
        flat.append(_flattened(target, found))
        rows += found
    labels, tags, remarks = read_classes(flat, options.labels == "exact", known, "tag")
    check_limit("tags", len(tags))
    each = iter(labels.tolist())
    y = as_cells(row if row is None else Tags(sorted({next(each) for _ in row})) for row in rows)
    return y, tags, notes + remarks + _of_empty_rows(rows)


def _flattened(target: Target, found: list[list[str] | None]) -> Target:
    """A target with a row for each tag."""
    owners = np.repeat(np.arange(len(found)), [len(tags or ()) for tags in found])
    words = pa.chunked_array([[tag for tags in found for tag in tags or ()]], pa.string())
    return replace(target, column=words, locate=lambda at: target.locate(int(owners[at])))


def _of_empty_rows(rows: list[list[str] | None]) -> list[str]:
    count, labeled = rows.count([]), len(rows) - rows.count(None)
    note = (
        f"{count:,} of the {labeled:,} labeled rows have an empty list, which means no tag. If "
        "they are unlabeled, pass --missing-label '[]'."
    )
    return [note] * (2 * count > labeled)
