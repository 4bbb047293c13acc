"""The tags in a file's target: lists, separated text, or lists of 0 and 1."""

from __future__ import annotations

import csv
import json
import re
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
from raysl.data.labels.separators import SEPARATORS, USUAL, evident, moving_share
from raysl.data.labels.tag_columns import OFF, ON
from raysl.data.labels.tag_rows import Tags, are_indicators, as_cells
from raysl.data.labels.tags import are_intervals
from raysl.data.labels.targets import Target
from raysl.io.csv_writer import spell
from raysl.schema.cells import is_text
from raysl.schema.labels import label_key, listed_tags

Lists = dict[str, list[str]]  # the tags in each distinct cell


def _cells(target: Target) -> pa.ChunkedArray:
    if pa.types.is_nested(target.column.type):
        raise InputError(f"{target.source}: the target {target.name!r} holds {target.column.type}.")
    return pc.utf8_trim_whitespace(spell(target.column))


def _distinct(targets: Sequence[Target]) -> list[str]:
    each = (pc.unique(_cells(target)).drop_null().to_pylist() for target in targets)
    return list(dict.fromkeys(cell for cells in each for cell in cells))


def _listed(cell: str) -> list[str] | None:
    """Also a list as people type it, a printed set or tuple, and PostgreSQL's arrays."""
    if (tags := listed_tags(cell)) is not None:
        return tags
    if re.fullmatch(r"\[[\d ]+\]", cell):  # NumPy's
        return cell[1:-1].split()
    if not re.fullmatch(r"\[[^][]*\]|\{[^{}]*\}|\(['\"].*\)", cell):
        return None
    inner = cell[1:-1]
    words = next(
        csv.reader([inner], skipinitialspace=True, quotechar="'" if inner[:1] == "'" else '"')
    )
    is_typed = cell[0] == "[" and not {*inner} & {"'", '"'}  # as in [billing;urgent]
    words = [tag for word in words for tag in word.split(USUAL)] if is_typed else words
    return [*filter(None, map(str.strip, words))]


def _lists(cells: list[str]) -> Lists:
    lists = {cell: tags for cell in cells if (tags := _listed(cell)) is not None}
    with suppress(ValueError, RecursionError):
        rows = [json.loads(cell.lower(), parse_int=str, parse_float=str) for cell in lists]
        rows = [[str(item).lower() for item in row] for row in rows]
        if are_indicators(rows, ON[:3] + OFF[:3]):
            ones = ([str(at) for at, item in enumerate(row) if item in ON] for row in rows)
            return dict(zip(lists, ones, strict=True))
    return lists


def _some_cells(targets: Sequence[Target]) -> tuple[list[str], Lists]:
    """Distinct cells that are plain text, and those that are lists."""
    worded = [target for target in targets if is_text(target.column.type)]
    cells = _distinct([replace(each, column=_cells(each).drop_null()[:100_000]) for each in worded])
    lists = {cell: tags for cell in cells if (tags := _listed(cell)) is not None}
    return [cell for cell in cells if cell not in lists], lists


def cell_of_tags(targets: Sequence[Target]) -> str | None:
    """A cell with several labels, if there is one."""
    plain, lists = _some_cells(targets)
    several = [cell for cell, tags in lists.items() if len(tags) > 1]
    if several and ("[]" in lists or not are_intervals(several)):
        return several[0]
    separators = evident(plain) + [USUAL] * ("[]" in lists)
    return next((cell for cell in plain if any(each in cell for each in separators)), None)


def hints_of_tags(targets: Sequence[Target]) -> list[str]:
    """Notes on classes that may have been meant as tags."""
    plain, lists = _some_cells(targets)
    notes = [
        "An empty list marks an unlabeled row. If it means no tag, pass --task multilabel."
    ] * ("[]" in lists)
    for separator in SEPARATORS:
        joined = next((cell for cell in plain if separator in cell), None)
        if joined and (separator == USUAL or moving_share(plain, separator)):
            notes.append(
                f"{joined[:60]!r} is one class. If it is several tags, pass "
                f"--read tags='{separator}'."
            )
    return notes


def read_tags(
    targets: Sequence[Target], options: Any, mark: str | None, known: Sequence[Any]
) -> tuple[NDArray[Any], list[Any], list[str]]:
    """Each row's `Tags` or None, all the tags, and notes. ``known`` ones keep their spelling."""
    lists = _lists(cells := _distinct(targets))
    listed = {str(tag) for tags in (known, *lists.values()) for tag in tags}
    # A tag may hold a separator. But where its parts are tags too, such a cell means them.
    named, sign = {*map(label_key, [*listed, *cells])}, options.tags or USUAL
    whole = {tag for tag in listed if sign not in tag or {*map(label_key, tag.split(sign))} - named}
    plain = [cell for cell in cells if cell not in lists and cell not in whole]
    found = evident([*plain, *listed])
    # Beside the user's own, a sheet may come back with the usual one.
    separators = [options.tags, *{USUAL}.intersection(found)] if options.tags else [USUAL, *found]
    pattern = re.compile("|".join(map(re.escape, [*separators, "\n"])))
    pieces = [pattern.split(cell) for cell in plain]
    alone = {*map(label_key, [*(word for words in pieces for word in words), *listed])}
    several = [*lists.values(), *(words for words in pieces if len(words) > 1)]
    proven = {str(tag).strip() for tags in (known, *several) for tag in tags} - {""}

    def parts(target: Target, row: int, word: str) -> list[str]:
        if options.tags or not (signs := [each for each in "|," if each in word]):
            return [word]
        if all(label_key(tag) in alone for tag in word.split(signs[0])):
            return word.split(signs[0])
        raise target.error(
            row,
            f"{word[:60]!r} may be one tag or several. Say what separates tags, as in "
            f"--read tags='{signs[0]}'.",
        )

    def split(target: Target, row: int, cell: str | None) -> list[str] | None:
        is_answer = cell == "[]" and target.is_sheet  # which asks for it, whatever marks exports
        is_answer |= mark is None and cell in proven  # such as NA, where NA;EU shows it to be a tag
        if cell is None or (target.is_mark(cell, mark) and not is_answer):
            return None
        if cell in lists:
            return lists[cell]
        if cell in whole:
            return [cell]
        words = (tag for word in pattern.split(cell) for tag in parts(target, row, word))
        return [*filter(None, map(str.strip, words))]

    used = [each for each in dict.fromkeys(separators) if any(each in cell for cell in plain)]
    notes = [f"{each!r} separates the tags." for each in used if each != options.tags]
    rows, flat = list[list[str] | None](), []
    for target in targets:
        each_row = [split(target, *pair) for pair in enumerate(_cells(target).to_pylist())]
        target.column = pc.if_else(
            pa.array([tags is not None for tags in each_row], pa.bool_()), target.column, None
        )
        flat.append(_flattened(target, each_row))
        rows += each_row
    labels, tags, remarks = read_classes(flat, options.labels == "exact", known, "tag")
    check_limit("tags", len(tags))
    each = iter(labels.tolist())
    y = as_cells(row if row is None else Tags(sorted({next(each) for _ in row})) for row in rows)
    return y, tags, notes + remarks + _of_slips(rows, tags, bool(known))


def _flattened(target: Target, found: list[list[str] | None]) -> Target:
    """A target with a row for each tag."""
    owners = np.repeat(np.arange(len(found)), [len(tags or ()) for tags in found])
    words = pa.chunked_array([[tag for tags in found for tag in tags or ()]], pa.string())
    return replace(target, column=words, locate=lambda at: target.locate(int(owners[at])))


def _of_slips(rows: list[list[str] | None], tags: list[Any], is_further: bool) -> list[str]:
    count, n_blank = rows.count([]), rows.count(None)
    if 2 * count > (labeled := len(rows) - n_blank):
        return [
            f"{count:,} of the {labeled:,} labeled rows have an empty list, which means no tag. If "
            "they are unlabeled, pass --missing-label '[]'."
        ]
    notes = [
        f"{tag!r} is read as a tag. For a row without one, write []."
        for tag in tags
        if label_key(str(tag)) in ("none", "no tag", "no tags", "-")
    ]
    keys = {label_key(str(tag)) for tag in tags}
    notes += [
        f"{tag!r} is read as one tag, though each of its parts is a tag too."
        for tag in map(str, tags)
        if len(parts := re.split("[;|,]", tag)) > 1 and {*map(label_key, parts)} <= keys
    ][:3]
    hint = "Blank cells are unlabeled. For a row without a tag, write []."
    return notes + [hint] * (n_blank > 0 and not count and not is_further)
