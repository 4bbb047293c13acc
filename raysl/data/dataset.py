"""Labelled files as one table of features and one vector of labels."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.data import readers, roles
from raysl.data.cells import is_text
from raysl.data.files import Location
from raysl.data.formats.base import Opened, Source
from raysl.data.layout import Finder, Layout
from raysl.data.options import ReadOptions
from raysl.data.sources import list_files
from raysl.data.targets import TASKS, Target, choose_task, read_classes

_TOTALS = re.compile(r"\s*(grand |sub)?(totals?|sum|summe|gesamt|average)\s*:?\s*", re.I)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every row of the labelled files, in order."""

    X: pa.Table  # the feature columns, carrying the layout
    y: NDArray[Any]  # None or NaN where a row is unlabeled
    ids: pa.ChunkedArray | None
    task: str
    layout: Layout
    notes: tuple[str, ...]
    files: tuple[str, ...]
    file_index: NDArray[np.int32]  # each row's place in ``files``
    classes: tuple[Any, ...] = ()
    missing_label: str | None = None

    @property
    def labeled(self) -> NDArray[np.bool_]:
        return np.not_equal(self.y, None) if self.y.dtype == object else self.y == self.y  # type: ignore[call-overload]

    def refuse_doubtful_minus_one(self) -> None:
        """For a fit with no pool: stop if -1, a class in files, was likely meant as a mark."""
        names = {str(label).removesuffix(".0").lstrip("+") for label in self.classes}
        doubtful = "-1" in names and names != {"-1", "1"} and self.missing_label is None
        if doubtful and self.labeled.all():
            raise InputError(
                f"{self.files[0]}: the target {self.layout.target!r} holds -1, and no row is "
                "unlabeled. If -1 marks the unlabeled rows, pass --missing-label=-1. If it is a "
                "class, pass --missing-label ''."
            )


@dataclass
class _Part:
    """One file's share of a data set."""

    X: pa.Table
    target: Target
    ids: pa.ChunkedArray | None
    notes: list[str]


def load_dataset(
    paths: Any,
    *,
    target: str | int | None,
    task: str | None = None,
    id: str | int | None = None,
    drop: Sequence[str | int] = (),
    missing_label: Any = None,
    read: Mapping[str, Any] | None = None,
    like: Dataset | None = None,
) -> Dataset:
    """Read files, folders, globs or URIs. The first file decides the columns and their types.

    With ``like``, as for a test file, the columns, the task and the classes' spelling are its.
    """
    task = like.task if like else task
    if task not in (None, *TASKS):
        raise InputError(f"--task must be classification or regression, not {task!r}.")
    mark = None if missing_label is None else str(missing_label).strip()
    mark = like.missing_label if like and mark is None else mark
    files = _list(paths)
    if like:
        layout, parts = like.layout, []
    else:
        asked = roles.Asked.of(target, id, drop)
        layout, part = _read_first(files[0], asked, ReadOptions.of(read))
        parts = [part]
    parts += [_read_further(file, layout) for file in files[len(parts) :]]
    notes = [note for part in parts for note in part.notes]
    targets = [part.target for part in parts]
    marks = [note for one in targets for note in one.blank_marks(mark)]
    if all(one.column.null_count == len(one.column) for one in targets):
        rows = sum(len(part.X) for part in parts)
        why = f"{layout.target!r} is unlabeled in all {rows:,} rows" if rows else "it has no rows"
        raise InputError(f"{files[0]} has no labelled rows: {why}. {' '.join(marks)}".strip())
    if task is None:
        task, chosen = choose_task(targets)
        notes += chosen
    classes: list[Any] = []
    if task == "regression":
        y = np.concatenate([one.values() for one in targets])
    else:
        exact, known = layout.read.labels == "exact", like.classes if like else ()
        y, classes, merged = read_classes(targets, exact, known)
        notes += marks + merged
    X = pa.concat_tables([part.X for part in parts], promote_options="permissive")
    index = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.X) for part in parts])
    names = tuple(map(str, files))
    ids = _join_ids(parts)
    return Dataset(
        layout.attach(X), y, ids, task, layout, tuple(notes), names, index, tuple(classes), mark
    )


def _list(paths: Any) -> list[Location]:
    given = paths if isinstance(paths, list | tuple) else [paths]
    files = [file for path in given for file, _ in list_files(Location.of(path))]
    if not files:
        raise InputError(f"There is no labelled file in {', '.join(map(str, given)) or 'the job'}.")
    return list(dict.fromkeys(files))


def _read_first(file: Location, asked: roles.Asked, options: ReadOptions) -> tuple[Layout, _Part]:
    source, opened = readers.open_file(file, options, asked.names)
    plan = roles.assign(source, opened, asked)
    tables = list(opened.batches(plan.numbers))
    if not sum(map(len, tables)):
        raise InputError(f"{source} has no labelled rows: it has a header and nothing more.")
    _refuse_totals(source, opened, tables)
    layout, notes = roles.decide_layout(source, opened, plan, tables)
    part = _collect(source, opened, layout, iter(tables))
    return layout, replace(part, notes=part.notes + notes)


def _read_further(file: Location, layout: Layout) -> _Part:
    source, opened = readers.open_like(file, layout, labelled=True)
    numbers = readers.number_places(opened, layout, str(source))
    tables = list(opened.batches(numbers)) or [
        pa.table([pa.nulls(0)] * len(opened.names), names=opened.names)
    ]
    _refuse_totals(source, opened, tables)
    return _collect(source, opened, layout, iter(tables))


def _collect(source: Source, opened: Opened, layout: Layout, tables: Iterator[pa.Table]) -> _Part:
    name = str(layout.target)
    at = Finder(opened.names, str(source)).find(name)
    if at is None:
        raise InputError(f"{source} lacks the target column {name!r}.")
    pairs = list(readers.conformed(source, opened, layout, tables))

    def column(key: int | str) -> pa.ChunkedArray:
        return pa.chunked_array([c for table, _ in pairs for c in table.column(key).chunks] or [[]])

    labels = column(at)
    nominal = opened.names[at] in opened.categorical
    target = Target(labels, name, str(source), opened.locate, opened.notation, nominal)
    id_name = layout.find_id(opened.names)
    ids = None if id_name is None else readers.read_ids(column(id_name))
    X = pa.concat_tables([features for _, features in pairs], promote_options="permissive")
    return _Part(X, target, ids, [f"{source.location.name}: {note}" for note in opened.notes])


def _refuse_totals(source: Source, opened: Opened, tables: list[pa.Table]) -> None:
    """A spreadsheet's last row of sums would pass for a very large example."""
    rows = sum(map(len, tables))
    if opened.sample is None or not rows:
        return
    last = next(table for table in reversed(tables) if len(table))
    for column in last.columns[:2]:
        cell = column[-1].as_py() if is_text(column.type) else None
        if cell and _TOTALS.fullmatch(cell) and column.index(cell).as_py() == len(column) - 1:
            where = opened.locate(rows - 1)
            raise InputError(f"{source}, {where}: {cell!r} looks like a row of totals. Remove it.")


def _join_ids(parts: list[_Part]) -> pa.ChunkedArray | None:
    types = {part.ids.type for part in parts if part.ids is not None and len(part.ids)}
    if not types:
        return None
    type = types.pop() if len(types) == 1 else pa.string()
    columns = [pa.chunked_array([pa.nulls(len(p.X))]) if p.ids is None else p.ids for p in parts]
    return pa.chunked_array([chunk.cast(type) for c in columns for chunk in c.chunks], type)
