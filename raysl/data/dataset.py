"""Labeled files as one table of features and one vector of labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.errors import InputError, NoSuchColumn
from raysl.core.rows import Ints, stack_tables, take_rows
from raysl.data import roles
from raysl.data.features.encoder import Encoder
from raysl.data.labels import sheets
from raysl.data.labels.classes import read_classes
from raysl.data.labels.corrections import superseded
from raysl.data.labels.file_rows import FileRows, with_images
from raysl.data.labels.image_paths import naming_images
from raysl.data.labels.joined import bare_id, join
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.provenance import UNKNOWN, Provenance, group_codes, read_times
from raysl.data.labels.targets import TASKS, Target, choose_task
from raysl.data.pool.open import id_type, open_pool
from raysl.io import readers
from raysl.io.formats.base import Opened, Source
from raysl.io.listing import Part, list_parts
from raysl.io.locations import Location
from raysl.schema.cells import MISSING, BadCell, blank_missing, count, is_text
from raysl.schema.columns import is_empty
from raysl.schema.conform import conform
from raysl.schema.layout import Layout
from raysl.schema.names import CHOSEN_BY, Finder, listing, name_key
from raysl.schema.read_options import ReadOptions


class FoldColumns(NamedTuple):
    group: str | None = None
    time: str | None = None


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
    # (2, rows): where each row stood, counted from 0, in all the files together and in its own.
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
        """Its labeled rows, as ``encoder`` has them."""
        rows = self.take(np.flatnonzero(self.labeled))
        return KnownRows.of(encoder.main.transform(rows.X), rows.ids)

    def refuse_doubtful_minus_one(self, settled: Sequence[Any] = ()) -> None:
        """Stop if -1 could be a class or a mark. It is a class among the ``settled`` classes,
        beside +1 alone, and in a file that marks its unlabeled rows in another way."""
        names = {_spelled(label): label for label in (*settled, *self.classes)}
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
) -> Dataset:
    """Read files, folders, globs or URIs. The first file decides the columns and their types."""
    if task not in (None, *TASKS):
        raise InputError(f"--task must be classification or regression, not {task!r}.")
    mark = None if missing_label is None else str(missing_label).strip()
    files, asked = (
        _list(paths),
        _asked(roles.NamedColumns.of(target, id, drop, group, time), features),
    )
    options = ReadOptions.of(read)
    while len(files) > 1 and not _has_rows(files[0], asked, options):
        files.pop(0)
    layout, folding, first = _read_first(files, replace(asked, pool=tuple(pool)), options, features)
    parts = [first, *(_read_further(file, layout, folding, pool) for file in files[1:])]
    parts = with_images(parts, layout, pool)
    dataset = _joined(files, parts, layout, folding, task, mark, ())
    _require_times(dataset, parts)
    return _once_each(dataset)


def _require_times(data: Dataset, parts: list[FileRows]) -> None:
    times, files = data.provenance.times, data.provenance.files
    if times is not None and (lacking := data.labeled & np.isnan(times)).any():
        assert data.positions is not None
        target, row = parts[files[lacking][0]].target, data.positions[1, lacking][0]
        raise InputError(
            f"{target.source}, {target.locate(row)}: the row has a label and no "
            f"{data.fold_columns.time!r}, which --time needs."
        )


def _asked(asked: roles.NamedColumns, features: Any) -> roles.NamedColumns:
    return replace(asked, media=(*features.text, *features.image)) if features else asked


def layout_of_pool(
    paths: Any,
    *,
    target: str | None,
    id: str | None,
    drop: Sequence[str],
    read: Any,
    features: Any,
    keep_labels: bool,
) -> tuple[Layout, pa.Table]:
    """The columns of unlabeled files, and the first rows, from which they were decided."""
    asked = replace(
        _asked(roles.NamedColumns.of(target, id, drop), features),
        needs_target=False,
        keeps_target=keep_labels,
    )
    files, options = _list(paths), ReadOptions.of(read)
    while len(files) > 1 and not _has_rows(files[0], asked, options):
        files.pop(0)
    source, opened, layout, tables, _ = _first_file(files[:20], asked, options, features, 1)
    # Subfolders have no name of their own, so the one that was asked for holds.
    layout = replace(layout, target=target if opened.images and target else layout.target or target)
    named = pa.Table.from_arrays(tables[0].columns, names=opened.names)[:5000]
    spelled = named if opened.sample is None else opened.sample
    padded = {
        name
        for name, column in zip(opened.names, spelled.columns, strict=False)
        if _is_code(column)
    }
    kinds = [
        "category" if kind == "number" and name in padded else kind
        for name, kind, _ in layout.columns()
    ]
    layout = replace(layout, kinds=tuple(kinds)) if padded else layout
    return layout, conform(layout, named, str(source), opened.locate, opened.notation)


def _is_code(column: pa.ChunkedArray) -> bool:
    """Whether it has cells such as 01067, whose zeros a sheet must keep."""
    return is_text(column.type) and bool(
        count(pc.match_substring_regex(column.cast(pa.string()), r"^0\d+$"))
    )


def _once_each(data: Dataset) -> Dataset:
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


def load_like(paths: Any, like: Dataset, pool: Sequence[Any] = ()) -> Dataset:
    """Read files, such as a test file, with the columns, task and classes' spelling of ``like``."""
    files, folding = _list(paths), like.fold_columns
    try:
        parts = [_read_further(file, like.layout, folding, pool) for file in files]
    except NoSuchColumn:  # only the training rows need a time
        folding = FoldColumns(folding.group)
        parts = [_read_further(file, like.layout, folding, pool) for file in files]
    parts = with_images(parts, like.layout, pool)
    data = _joined(files, parts, like.layout, folding, like.task, like.missing_label, like.classes)
    return _once_each(data)


def load_rows(path: Any, layout: Layout, pool: Sequence[Any]) -> tuple[pa.Table, Any]:
    """The features and ids of files whose labels do not matter, and may be missing."""
    parts = [_read_further(file, layout, FoldColumns(), pool, False) for file in _list(path)]
    parts = with_images(parts, layout, pool)
    return stack_tables([part.X for part in parts]), _join_ids(parts)


def _joined(
    listed: list[Part],
    parts: list[FileRows],
    layout: Layout,
    folding: FoldColumns,
    task: str | None,
    mark: str | None,
    known_classes: tuple[Any, ...],
) -> Dataset:
    files, notes = [each.file for each in listed], [note for part in parts for note in part.notes]
    targets = [part.target for part in parts]
    marks = [note for one in targets for note in one.blank_marks(mark)]
    if all(one.column.null_count == len(one.column) for one in targets):
        rows = sum(len(part.X) for part in parts)
        why = f"{layout.target!r} is unlabeled in all {rows:,} rows" if rows else "it has no rows"
        raise InputError(f"{files[0]} has no labeled rows: {why}. {' '.join(marks)}".strip())
    if task is None:
        task, chosen = choose_task(targets)
        notes += chosen
    classes: list[Any] = []
    if task == "regression":
        y = np.concatenate([one.values() for one in targets])
    else:
        y, classes, merged = read_classes(targets, layout.read.labels == "exact", known_classes)
        notes += marks + merged
    sizes, groups = [len(part.X) for part in parts], np.concatenate([p.groups for p in parts])
    provenance = Provenance(
        np.concatenate([_origins(*pair) for pair in zip(files, parts, strict=True)]),
        np.repeat(np.arange(len(parts), dtype=np.int32), sizes),
        _join_ids(parts),
        group_codes(groups) if folding.group else None,
        np.concatenate([part.times for part in parts]) if folding.time else None,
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
        fold_columns=folding,
        group_names=groups if folding.group else None,
        positions=np.array([np.arange(len(y)), np.concatenate(list(map(np.arange, sizes)))]),
    )
    starts = np.cumsum([0, *sizes[:-1]])
    skipped = [
        start + row for start, part in zip(starts, parts, strict=True) for row in part.skipped
    ]
    return dataset.take(np.delete(np.arange(len(y)), skipped)) if skipped else dataset


def _origins(file: Location, part: FileRows) -> NDArray[np.int8]:
    """By the sheet's own column or, if that was removed, by the records of sheets."""
    if part.strategies is not None:
        return np.array(list(map(sheets.origin_of, part.strategies)), np.int8)
    if part.ids is None or not len(part.ids):
        return np.full(len(part.X), UNKNOWN, np.int8)
    answered = part.ids.filter(part.target.column.is_valid())
    return sheets.origins_of(part.ids, sheets.answered_sheets(file, answered))


def _list(paths: Any) -> list[Part]:
    given = paths if isinstance(paths, list | tuple) else [paths]
    files = {part.file: part for path in given for part in list_parts(Location.of(path))}
    if not files:
        raise InputError(f"There is no labeled file in {', '.join(map(str, given)) or 'the job'}.")
    return list(files.values())


def _has_rows(part: Part, asked: roles.NamedColumns, options: ReadOptions) -> bool:
    return any(map(len, readers.open_file(part, options, asked.names)[1].batches(())))


def _read_first(
    files: list[Part], asked: roles.NamedColumns, options: ReadOptions, features: Any
) -> tuple[Layout, FoldColumns, FileRows]:
    source, opened, layout, tables, folding = _first_file(files, asked, options, features, None)
    part = _collect(source, opened, layout, tables, folding)
    return layout.having_seen(opened.notation), folding, part


def _first_file(
    files: list[Part],
    asked: roles.NamedColumns,
    options: ReadOptions,
    features: Any,
    most: int | None,
) -> tuple[Source, Opened, Layout, list[pa.Table], FoldColumns]:
    """Decide the layout from at most ``most`` batches of the first file."""
    source, opened = readers.open_file(files[0], options, asked.names)
    named = {*map(name_key, asked.names)}
    if (is_sheet := CHOSEN_BY in opened.names) and asked.pool:
        _type_as_in_pool(opened, asked, options, features)
    unnamed = (asked.pool or is_sheet) and not (opened.images or asked.media)
    pictured = naming_images(source, opened, asked.pool) if unnamed else {}
    if leading := [name for name, leads in pictured.items() if leads]:
        opened.images = leading[-1:]
    elif (
        asked.pool
        and (name := bare_id(opened.names, asked.target, asked.fold_columns))
        and (name in pictured or roles.names_rows(name, asked))
    ):
        given: dict[str, Any] = {"target": asked.target, "drop": asked.drop, "read": options}
        layout, _ = layout_of_pool(
            asked.pool, id=name, features=features, keep_labels=False, **given
        )
        folded = {*map(name_key, asked.fold_columns)}
        layout = layout.with_columns([c for c in layout.columns() if name_key(c[0]) not in folded])
        opened = join(source, opened, name, open_pool(list(asked.pool), layout))
        opened = _with_fold_columns(source, opened, layout, asked.fold_columns, asked.pool)
        asked = replace(asked, id=name, drop=())
    # A folder such as run=3/ above all the files is no column of theirs.
    constants = {
        key: value
        for key, value in files[0].constants.items()
        if all(key in part.constants for part in files)
        and (name_key(key) in named or {part.constants[key] for part in files} != {value or ""})
    }
    readers.add_constants(opened, constants)

    @cache
    def later(number: int) -> tuple[list[str], list[pa.Table]]:
        _, other = readers.open_file(files[number], options, asked.names)
        readers.add_constants(other, files[number].constants)
        return other.names, list(islice(filter(len, other.batches(())), most))

    def elsewhere(name: str) -> pa.ChunkedArray | None:
        for names, tables in map(later, range(1, len(files))):
            found = [table.column(names.index(name)) for table in tables if name in names]
            if column := next((own for own in found if not is_empty(own)), None):
                return column
        return None

    plan = roles.assign(source, opened, asked)
    tables = list(islice(filter(len, opened.batches(plan.numbers)), most))
    if not sum(map(len, tables)):
        raise InputError(f"{source} has no labeled rows: it has a header and nothing more.")
    layout, notes = roles.decide_layout(source, opened, plan, tables, elsewhere)
    if leading and not layout.id_column and "id" not in map(name_key, opened.names):
        layout = replace(layout, id_column="id")  # so that predictions name the folder's files
    folding = FoldColumns(
        *(None if at is None else opened.names[at] for at in (plan.group, plan.time))
    )
    opened.remarks = notes
    return source, opened, layout.with_features(features), tables, folding


def _type_as_in_pool(
    opened: Opened, asked: roles.NamedColumns, options: ReadOptions, features: Any
) -> None:
    """A sheet's few cells can pass for numbers where the pool has words, and for words where
    it has images or lists."""
    with suppress(InputError):  # opening the pool will say so
        given: dict[str, Any] = {"target": asked.target, "id": None, "drop": (), "read": options}
        layout, _ = layout_of_pool(asked.pool, features=features, keep_labels=False, **given)
        shared = [(name, kind) for name, kind, _ in layout.columns() if name in opened.names]
        words = [name for name, kind in shared if kind == "category"]
        opened.categorical = [*opened.categorical, *words]
        opened.images = opened.images or [name for name, kind in shared if kind == "image"]
        named = {*map(name_key, [*asked.names, *opened.images])}
        unusable = [
            name for name, kind in shared if kind == "other" and name_key(name) not in named
        ]
        opened.ignored = [*opened.ignored, *unusable]


def _with_fold_columns(
    source: Source, opened: Opened, layout: Layout, names: Sequence[str], pool: Sequence[Any]
) -> Opened:
    """A sheet that lacks the group or the time finds them in the pool by id, if they are there."""
    finder, id_name = Finder(opened.names, str(source)), layout.find_id(opened.names)
    lacking = [(name, "category", 1) for name in names if finder.find(name) is None]
    if lacking and pool and id_name:
        plain = replace(layout.with_columns(lacking), optional=(), image_shape=(), embed=None)
        with suppress(InputError):
            if id_type(rows := open_pool(list(pool), plain)) is not None:
                return join(source, opened, id_name, rows)
    return opened


def _read_further(
    part: Part, layout: Layout, folding: FoldColumns, pool: Sequence[Any], needs_target: bool = True
) -> FileRows:
    source, opened = readers.open_like(part, layout, needs_target, part.constants)
    if not needs_target:
        readers.add_constants(opened, {str(layout.target): None})
    name = bare_id(opened.names, str(layout.target), layout.fold_columns)
    if pool and name and name_key(name) == name_key(layout.id_column):
        if id_type(rows := open_pool(list(pool), layout)) is None:
            raise source.error(f"it has only ids and labels, and the pool has no column {name!r}.")
        opened = join(source, opened, name, rows)
    opened = _with_fold_columns(source, opened, layout, [*filter(None, folding)], pool)
    numbers = readers.number_places(opened, layout, str(source))
    tables = list(opened.batches(numbers)) or [
        pa.table([pa.nulls(0)] * len(opened.names), names=opened.names)
    ]
    return _collect(source, opened, layout, tables, folding)


def _collect(
    source: Source, opened: Opened, layout: Layout, tables: list[pa.Table], folding: FoldColumns
) -> FileRows:
    name = str(layout.target)
    at = Finder(opened.names, str(source)).find(name)
    if at is None:
        raise InputError(f"{source} lacks the target column {name!r}.")
    pairs = list(readers.conformed(source, opened, layout, tables))

    def column(key: int | str) -> pa.ChunkedArray:
        return pa.chunked_array([c for table, _ in pairs for c in table.column(key).chunks] or [[]])

    labels = column(at)
    nominal = opened.names[at] in opened.categorical
    coded = opened.class_names.get(opened.names[at], ())
    target = Target(labels, name, str(source), opened.locate, opened.notation, nominal, coded)
    id_name = layout.find_id(opened.names)
    ids = None if id_name is None else readers.read_ids(column(id_name))
    X = stack_tables([features for _, features in pairs])
    strategies = column(CHOSEN_BY).to_pylist() if CHOSEN_BY in opened.names else None
    notes = readers.notes_of(source, opened) + opened.remarks
    finder, groups, times = Finder(opened.names, str(source)), np.full(len(X), None), np.empty(0)
    if folding.group and (place := finder.find(folding.group)) is not None:
        words = pc.replace_substring_regex(blank_missing(column(place), MISSING), r"\.0$", "")
        groups = words.to_numpy(zero_copy_only=False)
    elif folding.group:
        notes.append(f"{source} has no column {folding.group!r}, so its rows are in no group.")
    if folding.time:
        if (place := finder.find(folding.time)) is None:
            raise NoSuchColumn(f"{source} has no column {folding.time!r}, which --time names.")
        try:
            times = read_times(column(place), folding.time, opened.notation) if len(X) else times
        except BadCell as bad:
            where = f"{source}, {opened.locate(bad.args[0])}, column {folding.time!r}"
            raise InputError(f"{where}: {bad.args[1]}") from None
    return FileRows(X, target, ids, groups, times, strategies, notes)


def _join_ids(parts: list[FileRows]) -> pa.ChunkedArray | None:
    types = {part.ids.type for part in parts if part.ids is not None and len(part.ids)}
    if not types:
        return None
    type = types.pop() if len(types) == 1 else pa.string()
    columns = [pa.chunked_array([pa.nulls(len(p.X))]) if p.ids is None else p.ids for p in parts]
    return pa.chunked_array([chunk.cast(type) for c in columns for chunk in c.chunks], type)
