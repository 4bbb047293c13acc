"""Labeled files as one table of features and one vector of labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError, NoSuchColumn
from raysl.core.rows import Ints, stack_tables, take_rows
from raysl.data import roles
from raysl.data.features.encoder import Encoder
from raysl.data.labeled_file import (
    FoldColumns,
    has_rows,
    labeled_parts,
    layout_of_pool,
    read_first,
    read_further,
    with_media,
)
from raysl.data.labels import sheets
from raysl.data.labels.classes import read_classes
from raysl.data.labels.corrections import superseded
from raysl.data.labels.file_rows import FileRows, with_images
from raysl.data.labels.joined import NamedRows
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.provenance import (
    UNKNOWN,
    Provenance,
    group_codes,
    group_key,
    require_one_clock,
)
from raysl.data.labels.split import NoLabels
from raysl.data.labels.tag_cells import cell_of_tags, hints_of_tags, read_tags
from raysl.data.labels.targets import TASKS, choose_task
from raysl.io.listing import Part
from raysl.io.locations import Location
from raysl.schema.layout import Layout
from raysl.schema.names import listing
from raysl.schema.read_options import ReadOptions

__all__ = ["Dataset", "FoldColumns", "layout_of_pool", "load_dataset", "load_like", "load_rows"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every row of the labeled files, in order."""

    X: pa.Table  # the feature columns
    y: NDArray[Any]  # None or NaN where a row is unlabeled
    task: str
    layout: Layout
    provenance: Provenance
    files: tuple[str, ...] = ("X",)
    notes: tuple[str, ...] = ()
    classes: tuple[Any, ...] = ()
    missing_label: str | None = None
    fold_columns: FoldColumns = FoldColumns()  # noqa: RUF009
    group_names: NDArray[Any] | None = None
    # (2, rows): each row's zero-based position across all files, and within its file.
    positions: Ints | None = None

    @property
    def labeled(self) -> NDArray[np.bool_]:
        return np.not_equal(self.y, None) if self.y.dtype == object else self.y == self.y  # type: ignore[call-overload]

    @property
    def ids(self) -> pa.ChunkedArray | None:
        return self.provenance.ids

    def take(self, rows: Ints) -> Dataset:
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y[rows],
            provenance=self.provenance.take(rows),
            group_names=None if self.group_names is None else self.group_names[rows],
            positions=None if self.positions is None else self.positions[:, rows],
        )

    def known(self, encoder: Encoder) -> KnownRows:
        """The labeled rows, preprocessed by ``encoder``, for recognising them in other data."""
        rows = self.take(np.flatnonzero(self.labeled))
        return KnownRows.of(encoder.main.transform(rows.X), rows.ids)

    def refuse_doubtful_minus_one(self, settled: Sequence[Any] = ()) -> None:
        """Raise if -1 could be either a class or the mark of unlabeled rows.

        It is taken as a class if it is in ``settled``, if the only other class is +1, or if its
        file marks unlabeled rows in another way.
        """
        names = {_spelled(label): label for label in (*settled, *self.classes)}
        if self.task == "multilabel":
            return
        if "-1" not in names or names.keys() == {"-1", "1"} or self.missing_label is not None:
            return
        files = self.provenance.files
        holding = set(files[self.y == names["-1"]].tolist())
        if "-1" not in map(_spelled, settled) and not holding & {*files[~self.labeled].tolist()}:
            raise InputError(
                f"{self.files[min(holding)]}: the target {self.layout.target!r} holds -1, which "
                "could be a class or a mark. If -1 marks the unlabeled rows, pass "
                "--missing-label=-1. If it is a class, pass --missing-label ''."
            )


def _spelled(label: Any) -> str:
    return str(label).removesuffix(".0").lstrip("+")


def load_dataset(
    paths: Any,
    *,
    target: str | int | None,
    task: str | None = None,
    id: str | int | None = None,
    drop: Sequence[str | int] = (),
    missing_label: Any = None,
    read: Mapping[str, Any] | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    features: Any = None,
    pool: Sequence[Any] = (),
    is_implied: bool = False,
) -> Dataset:
    """Read files, folders, globs or URIs. The first file decides the columns and their types.

    A ``task`` that only ``is_implied`` by the method does not turn tags into classes.
    """
    if task not in (None, *TASKS):
        raise InputError(f"--task must be classification, regression or multilabel, not {task!r}.")
    mark = None if missing_label is None else str(missing_label).strip()
    files = labeled_parts(paths)
    asked = with_media(roles.NamedColumns.of(target, id, drop, group, time), features)
    options = ReadOptions.of(read)
    while len(files) > 1 and not has_rows(files[0], asked, options):
        files.pop(0)
    layout, fold_columns, first = read_first(
        files, replace(asked, pool=tuple(pool)), options, features
    )
    parts = [first, *(read_further(file, layout, fold_columns, pool) for file in files[1:])]
    parts = with_images(parts, layout, pool)
    dataset = _joined(files, parts, layout, fold_columns, task, mark, (), is_implied)
    _require_times(dataset, parts)
    return _without_repeats(dataset)


def _require_times(data: Dataset, parts: list[FileRows]) -> None:
    times, files = data.provenance.times, data.provenance.files
    if times is not None and (lacking := data.labeled & np.isnan(times)).any():
        assert data.positions is not None
        target, row = parts[files[lacking][0]].target, data.positions[1, lacking][0]
        raise InputError(
            f"{target.source}, {target.locate(row)}: the row has a label and no "
            f"{data.fold_columns.time!r}, which --time needs."
        )


def _without_repeats(data: Dataset) -> Dataset:
    """Drop rows that a later file corrects, and rows that repeat an earlier one."""
    if data.ids is None:
        return data
    old, repeats = superseded(data.X, data.y, np.flatnonzero(data.labeled), data.provenance)
    names = data.ids.cast(pa.string())
    found = {
        f"A later file corrects the label of {len(old):,} rows": old,
        f"{len(repeats):,} rows repeat another's id and values, and count once": repeats,
    }
    notes = [
        f"{what}: {listing(names.take(rows).to_pylist(), 3)}."
        for what, rows in found.items()
        if len(rows)
    ]
    kept = np.delete(np.arange(len(data.y)), np.r_[old, repeats])
    return replace(data.take(kept), notes=(*data.notes, *notes)) if notes else data


def load_like(
    paths: Any,
    like: Dataset,
    pool: Sequence[Any] = (),
    most: int | None = None,
    named: NamedRows | None = None,
) -> Dataset:
    """Read files, such as a test file, with the columns, task and classes' spelling of ``like``.

    With ``most``, a uniform sample of about so many labeled rows stands for larger files. Ids that
    the pool lacks may be those of the ``named`` rows.
    """
    files, fold_columns = labeled_parts(paths), like.fold_columns
    most = most and -(-most // len(files))
    try:
        parts = [
            read_further(file, like.layout, fold_columns, pool, True, most, named) for file in files
        ]
    except NoSuchColumn:  # only the training rows need a time
        fold_columns = FoldColumns(fold_columns.group)
        parts = [
            read_further(file, like.layout, fold_columns, pool, True, most, named) for file in files
        ]
    parts = with_images(parts, like.layout, pool)
    data = _joined(
        files, parts, like.layout, fold_columns, like.task, like.missing_label, like.classes
    )
    require_one_clock(
        {"the labeled rows": like.provenance.time_kind, data.files[0]: data.provenance.time_kind}
    )
    return _without_repeats(data)


def load_rows(path: Any, layout: Layout, pool: Sequence[Any]) -> tuple[pa.Table, Any]:
    """The features and ids of files whose labels do not matter, and may be missing."""
    parts = [read_further(file, layout, FoldColumns(), pool, False) for file in labeled_parts(path)]
    parts = with_images(parts, layout, pool)
    return stack_tables([part.X for part in parts]), _join_ids(parts)


def _joined(
    listed: list[Part],
    parts: list[FileRows],
    layout: Layout,
    fold_columns: FoldColumns,
    task: str | None,
    mark: str | None,
    known_classes: tuple[Any, ...],
    is_implied: bool = False,
) -> Dataset:
    files, notes = [each.file for each in listed], [note for part in parts for note in part.notes]
    targets = [part.target for part in parts]
    is_open = task is None or (is_implied and task == "classification")
    is_asked = layout.read.tags or any(part.asks_for_tags for part in parts)
    if is_open and is_asked:
        task = "multilabel"
    elif is_open and (cell := cell_of_tags(targets)):
        task = "multilabel"
        why = f"{layout.target!r} holds several tags a row, as in {cell[:60]!r}"
        why += ", so the task is multilabel."
        notes.append(why + " If that is one class, pass --task classification." * (cell[0] != "["))
    elif is_open:
        notes += hints_of_tags(targets)
    if task == "multilabel":
        y, classes, marks = read_tags(targets, layout.read, mark, known_classes)
    elif layout.read.tags:
        raise InputError(f"--read tags is for --task multilabel with auto, and this is {task}.")
    else:
        classes, marks = [], [note for one in targets for note in one.blank_marks(mark)]
    if all(one.column.null_count == len(one.column) for one in targets):
        rows = sum(len(part.X) for part in parts)
        why = f"{layout.target!r} is unlabeled in all {rows:,} rows" if rows else "it has no rows"
        raise NoLabels(f"{files[0]} has no labeled rows: {why}. {' '.join(marks)}".strip())
    if task is None:
        task, chosen = choose_task(targets)
        notes += chosen
    if task == "multilabel":
        notes += marks
    elif task == "regression":
        y = np.concatenate([one.values() for one in targets])
    else:
        y, classes, merged = read_classes(targets, layout.read.labels == "exact", known_classes)
        notes += marks + merged
    sizes, groups = [len(part.X) for part in parts], np.concatenate([p.groups for p in parts])
    require_one_clock({str(file): part.time_kind for file, part in zip(files, parts, strict=True)})
    provenance = Provenance(
        np.concatenate([_origins(*pair) for pair in zip(files, parts, strict=True)]),
        np.repeat(np.arange(len(parts), dtype=np.int32), sizes),
        _join_ids(parts),
        group_codes(map(group_key, groups) if parts[1:] else groups)
        if fold_columns.group
        else None,
        np.concatenate([part.times for part in parts]) if fold_columns.time else None,
        next(filter(None, (part.time_kind for part in parts)), None),
    )
    dataset = Dataset(
        X=stack_tables([part.X for part in parts]),
        y=y,
        task=task,
        layout=layout,
        provenance=provenance,
        files=tuple(map(str, files)),
        notes=tuple(notes),
        classes=tuple(classes),
        missing_label=mark,
        fold_columns=fold_columns,
        group_names=groups if fold_columns.group else None,
        positions=np.array([np.arange(len(y)), np.concatenate(list(map(np.arange, sizes)))]),
    )
    starts = np.cumsum([0, *sizes[:-1]])
    skipped = [
        start + row for start, part in zip(starts, parts, strict=True) for row in part.skipped
    ]
    return dataset.take(np.delete(np.arange(len(y)), skipped)) if skipped else dataset


def _origins(file: Location, part: FileRows) -> NDArray[np.int8]:
    """How each row was chosen, from the sheet's column or else from the records of sheets."""
    if part.strategies is not None:
        return np.array(list(map(sheets.origin_of, part.strategies)), np.int8)
    if part.ids is None or not len(part.ids):
        return np.full(len(part.X), UNKNOWN, np.int8)
    answered = part.ids.filter(part.target.column.is_valid())
    return sheets.origins_of(part.ids, sheets.answered_sheets(file, answered))


def _join_ids(parts: list[FileRows]) -> pa.ChunkedArray | None:
    types = {part.ids.type for part in parts if part.ids is not None and len(part.ids)}
    if not types:
        return None
    type = types.pop() if len(types) == 1 else pa.string()
    columns = [pa.chunked_array([pa.nulls(len(p.X))]) if p.ids is None else p.ids for p in parts]
    return pa.chunked_array([chunk.cast(type) for c in columns for chunk in c.chunks], type)
