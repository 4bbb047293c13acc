"""A target such as ``urgent,billing`` that names a column of 0 and 1 for each tag."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from raysl.io.csv_writer import spell
from raysl.io.formats.base import Opened, Source
from raysl.schema.cells import MISSING
from raysl.schema.names import Finder, listing

ON, OFF = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")


def with_tag_columns(source: Source, opened: Opened, target: Any) -> Opened:
    """The first of those columns becomes the target, and holds lists. The others are ignored."""
    finder, tags = (
        Finder(opened.names, str(source)),
        [tag.strip() for tag in str(target).split(",")],
    )
    if len(tags) < 2 or finder.find(str(target)) is not None:
        return opened
    places: list[Any] = [finder.find(tag) for tag in tags]
    lacking = [tag for tag, at in zip(tags, places, strict=True) if at is None]
    if 0 < len(lacking) < len(tags):
        raise source.error(f"it has no column for the tag {listing(list(map(repr, lacking)))}.")
    if lacking:
        return opened

    def cell(row: int, words: tuple[str | None, ...]) -> str | None:
        given = [(word or "").strip().lower() for word in words]
        if all(not word or word in MISSING for word in given):
            return None
        for tag, word in zip(tags, given, strict=True):
            if word not in ON + OFF:
                raise source.error(
                    f"{opened.locate(row)}, column {tag!r}, holds {word!r}. Write 0 or 1 for every "
                    "tag, or leave all blank if the row is unlabeled."
                )
        return json.dumps([tag for tag, word in zip(tags, given, strict=True) if word in ON])

    def joined(table: pa.Table, first: int) -> pa.Table:
        rows = zip(*(spell(table.column(at)).to_pylist() for at in places), strict=True)
        cells = pa.array([cell(*pair) for pair in enumerate(rows, first)], pa.string())
        return table.set_column(places[0], str(target), cells)

    def batches(numbers: Collection[int]) -> Iterator[pa.Table]:
        first = 0
        for table in opened.batches({*numbers} - {*places}):
            yield joined(table, first)
            first += len(table)

    return replace(
        opened,
        names=[str(target) if at == places[0] else name for at, name in enumerate(opened.names)],
        batches=batches,
        sample=None if opened.sample is None else joined(opened.sample, 0),
        ignored=[*opened.ignored, *(opened.names[at] for at in places[1:])],
    )
