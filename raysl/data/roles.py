"""Which column of the first labeled file is the target, the id, a feature, or left out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.errors import InputError, NoSuchColumn, suggest
from raysl.core.limits import check_limit
from raysl.io.formats.base import Opened, Source
from raysl.schema import columns
from raysl.schema.cells import count, is_text, looks_numeric
from raysl.schema.layout import Layout
from raysl.schema.names import RESERVED_PREFIX, ROW_NAME, UNNAMED, Finder, blank_names, name_key

_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|uuid|rowid)|.*[a-z]I[dD]")
_ID_ROWS = 200


@dataclass(frozen=True)
class NamedColumns:
    """The columns that the user named."""

    target: str | None
    id: str | None
    drop: tuple[str, ...]
    group: str | None
    time: str | None
    media: tuple[str, ...] = ()  # text and images, which are features whatever they look like
    needs_target: bool = True
    keeps_target: bool = False  # as a column like any other
    pool: tuple[Any, ...] = ()  # where a file of ids and labels alone finds its rows

    @staticmethod
    def of(
        target: str | int | None,
        id: str | int | None,
        drop: Sequence[str | int],
        group: str | int | None = None,
        time: str | int | None = None,
    ) -> NamedColumns:
        given = target, id, group, time
        target, id, group, time = (None if name is None else str(name) for name in given)
        dropped = [drop] if isinstance(drop, str | int) else drop
        return NamedColumns(target, id, tuple(map(str, dropped)), group, time)

    @property
    def names(self) -> list[str]:
        named = self.target, self.id, *self.fold_columns, *self.drop, *self.media
        return [name for name in named if name]

    @property
    def fold_columns(self) -> list[str]:
        return [name for name in (self.group, self.time) if name]


@dataclass(frozen=True)
class Plan:
    """The positions in the file of the columns with each role."""

    target: int | None
    id: int | None
    group: int | None
    time: int | None
    candidates: list[int]  # for features
    categorical: set[int]
    numbers: set[int]  # columns whose first cells are all plain numbers


def assign(source: Source, opened: Opened, asked: NamedColumns) -> Plan:
    names, finder = opened.names, Finder(opened.names, str(source))

    def place(name: str, flag: str) -> int:
        at = finder.find(name or ROW_NAME)
        if at is None and name.strip().isdecimal() and 1 <= int(name) <= len(names):
            at = int(name) - 1
        if at is None and flag == "--target" and opened.images and opened.target:
            at = names.index(str(opened.target))  # the subfolders have no name, so any will do
        if at is None and flag == "--id" and opened.images and opened.target:
            at = 0  # nor have the paths
        if at is None and flag == "--target" and opened.first_index is not None:
            at = 0  # a libsvm file's label has no name, so any will do
        if at is None and opened.has_header:
            raise NoSuchColumn(f"{source} has no column {name!r} ({flag}). {suggest(name, names)}")
        if at is None:
            raise NoSuchColumn(
                f"{source} has no column {name!r} ({flag}). It seems to have no header: give a "
                f"number from 1 to {len(names)}, or pass --read header=yes."
            )
        return at

    wanted = asked.target if asked.target is not None else opened.target
    if wanted is None and asked.needs_target:
        raise InputError(f"Name the target column of {source} with --target.")
    absent = not asked.needs_target and not opened.target and finder.find(wanted or "\0") is None
    target = None if wanted is None or absent or asked.keeps_target else place(wanted, "--target")
    id = None if asked.id is None else place(asked.id, "--id")
    group = None if asked.group is None else place(asked.group, "--group")
    time = None if asked.time is None else place(asked.time, "--time")
    dropped = {id, group, time, *(place(name, "--drop") for name in asked.drop)}
    if target is not None and target in dropped:
        raise InputError(
            f"The target {names[target]!r} cannot also be --id, --group, --time or --drop."
        )
    categorical = {place(name, "--read categorical") for name in source.options.categorical}
    categorical |= {at for at, name in enumerate(names) if name in opened.categorical}
    categorical |= {at for at in map(finder.find, (*asked.media, *opened.images)) if at is not None}
    candidates = [
        at
        for at, name in enumerate(names)
        if at not in dropped
        and at != target
        and name not in opened.ignored
        and not name_key(name).startswith(RESERVED_PREFIX)
    ]
    check_limit("columns", sum(not _named_id(names[at]) for at in candidates), source)
    numbers = set()
    if opened.sample is not None:  # ids must keep their spelling, so they are read as text
        plain = [at for at in candidates if at not in categorical and not _named_id(names[at])]
        numbers = {at for at in plain if _all_numbers(opened.sample.column(at), opened)}
    return Plan(target, id, group, time, candidates, categorical, numbers)


def names_rows(name: str, asked: NamedColumns) -> bool:
    return name_key(name) == name_key(asked.id) if asked.id else _named_id(name)


def _named_id(name: str) -> bool:
    return name == ROW_NAME or bool(_ID_NAME.fullmatch(name))


def _all_numbers(text: pa.ChunkedArray, opened: Opened) -> bool:
    try:
        return bool(len(text.cast(pa.float64())))
    except pa.ArrowInvalid:
        cells = opened.notation.clean(text).drop_null()
        return count(looks_numeric(cells)) == len(cells) > 0


def decide_layout(
    source: Source,
    opened: Opened,
    plan: Plan,
    tables: list[pa.Table],
    elsewhere: Callable[[str], pa.ChunkedArray | None],
) -> tuple[Layout, list[str]]:
    """``elsewhere`` gives a column that is empty here from a later file that has values."""
    names, id, notes = opened.names, plan.id, []
    features: list[tuple[str, str, int]] = []
    blank = set()
    for at in plan.candidates:
        name, column = names[at], _column(tables, at)
        numbered = not opened.has_header or name.startswith(UNNAMED) or name == ROW_NAME
        if numbered and columns.is_empty(column):
            blank.add(at)
        elif at not in plan.categorical and _named_id(name) and _is_id(column, name):
            what = "The unnamed first column" if name == ROW_NAME else f"Column {name!r}"
            done = "taken as the id (--id names another)" if id is None else "left out"
            notes.append(f"{what} identifies the rows, so it is {done}.")
            id = at if id is None else id
        else:
            if columns.is_empty(column) and (later := elsewhere(name)) is not None:
                column = later
            kind, width = columns.kind_of(column, name, opened.notation)
            kind = (
                "image" if name in opened.images else "category" if at in plan.categorical else kind
            )
            features.append((name, kind, 1 if at in plan.categorical else width))
            notes += _doubts(column, name, features[-1][1], at in plan.categorical)
    if not features:
        beside = "" if plan.target is None else f", beside {names[plan.target]!r}"
        raise InputError(f"{source} has no column left to learn from{beside}.")
    finder = Finder(names, str(source))
    for name, _, _ in features:
        finder.find(name)  # refuses a name that two columns share
    end = max(set(range(len(names))) - blank) + 1
    opened.names = [*names[:end], *blank_names(end, len(names))]
    chosen, kinds, widths = zip(*features, strict=True)
    layout = Layout(
        "table",
        len(features),
        chosen,
        kinds,
        widths,
        id_column=None if id is None else names[id],
        target=None if plan.target is None else names[plan.target],
        read=source.options,
        file_columns=tuple(names[:end]),
        has_header=opened.has_header,
        first_index=opened.first_index,
        optional=tuple(name for name, kind, _ in features if kind == "other"),
        fold_columns=tuple(names[at] for at in (plan.group, plan.time) if at not in (None, id)),
    )
    return layout, notes


def _column(tables: list[pa.Table], at: int) -> pa.ChunkedArray:
    """A column's blocks that were read in the same type as its first."""
    type = tables[0].field(at).type
    alike = (table.column(at) for table in tables if table.field(at).type == type)
    return pa.chunked_array([chunk for column in alike for chunk in column.chunks], type)


def _is_id(column: pa.ChunkedArray, name: str) -> bool:
    """Whether a column that is named like an id holds distinct words or whole numbers."""
    if pa.types.is_nested(column.type):
        return False
    cells = column[:_ID_ROWS].cast(pa.string()).to_pylist()
    fractional = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell or "") for cell in cells)
    if name == ROW_NAME or name_key(name) == "id":
        return not fractional
    return not fractional and len(set(cells)) == len(cells) >= 12


def _doubts(column: pa.ChunkedArray, name: str, kind: str, asked: bool) -> list[str]:
    head = column[:1000]
    if kind == "category" and is_text(column.type) and not asked:
        cells = pc.unique(pc.utf8_trim_whitespace(head.cast(pa.string()))).drop_null()
        numeric = looks_numeric(cells)
        words = [word for word in cells.filter(pc.invert(numeric)).to_pylist() if word]
        if words and count(numeric) > len(words):
            return [
                f"Column {name!r} mixes numbers with words such as {words[0][:40]!r}, so it is "
                "read as categories. If they mark missing values, list them in --read missing."
            ]
    if kind == "number" and len(head) >= 20:
        try:
            steps = np.diff(head.cast(pa.float64()).to_numpy())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # text, durations and times
            return []
        if (steps == 1).all():
            return [f"Column {name!r} counts the rows, yet is a feature. See --id and --drop."]
    return []
