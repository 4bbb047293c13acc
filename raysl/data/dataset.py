"""Labeled files as one table of features and one vector of labels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.data import roles
from raysl.data.labels.classes import read_classes
from raysl.data.labels.corrections import corrected_rows
from raysl.data.labels.image_paths import naming_images
from raysl.data.labels.joined import bare_id, join
from raysl.data.labels.targets import TASKS, Target, choose_task
from raysl.data.pool.open import id_type, open_pool
from raysl.io import readers
from raysl.io.formats.base import Opened, Source
from raysl.io.listing import Part, list_parts
from raysl.io.locations import Location
from raysl.schema.cells import MISSING, blank_missing
from raysl.schema.columns import is_empty
from raysl.schema.layout import Layout
from raysl.schema.names import CHOSEN_BY, Finder, listing, name_key
from raysl.schema.read_options import ReadOptions


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every row of the labeled files, in order."""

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
    groups: Any = None  # each row's value in the group column, or None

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
    groups: Any
    notes: list[str]
    chosen: bool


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
    features: Any = None,
    pool: Sequence[Any] = (),
) -> Dataset:
    """Read files, folders, globs or URIs. The first file decides the columns and their types."""
    if task not in (None, *TASKS):
        raise InputError(f"--task must be classification or regression, not {task!r}.")
    mark = None if missing_label is None else str(missing_label).strip()
    files, asked = _list(paths), _asked(roles.Asked.of(target, id, drop, group), features)
    options = ReadOptions.of(read)
    while len(files) > 1 and not _has_rows(files[0], asked, options):
        files.pop(0)
    layout, grouped, first = _read_first(files, replace(asked, pool=tuple(pool)), options, features)
    parts = [first, *(_read_further(file, layout, grouped, pool) for file in files[1:])]
    dataset = _joined(files, parts, layout, task, mark, ())
    groups = np.concatenate([part.groups for part in parts]) if grouped else None
    return _corrected(replace(dataset, groups=groups))


def _asked(asked: roles.Asked, features: Any) -> roles.Asked:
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
        _asked(roles.Asked.of(target, id, drop, None), features),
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
    return layout, layout.conform(named, str(source), opened.locate, opened.notation)


def _corrected(data: Dataset) -> Dataset:
    if data.ids is None or len(data.files) < 2:
        return data
    if not len(old := corrected_rows(data.X, data.y, data.ids, data.file_index)):
        return data
    named = listing([str(name) for name in data.ids.take(old).to_pylist()], 3)
    kept = np.delete(np.arange(len(data.y)), old)
    return replace(
        data,
        X=data.X.take(kept),
        y=data.y[kept],
        ids=data.ids.take(kept),
        file_index=data.file_index[kept],
        groups=None if data.groups is None else data.groups[kept],
        notes=(*data.notes, f"A later file corrects the label of {len(old):,} rows: {named}."),
    )


def load_like(paths: Any, like: Dataset, pool: Sequence[Any] = ()) -> Dataset:
    """Read files, such as a test file, with the columns, task and classes' spelling of ``like``."""
    files = _list(paths)
    parts = [_read_further(file, like.layout, None, pool) for file in files]
    return _joined(files, parts, like.layout, like.task, like.missing_label, like.classes)


def _joined(
    listed: list[Part],
    parts: list[_Part],
    layout: Layout,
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
    if any(part.chosen for part in parts):
        layout = replace(layout, chosen=True)
        notes.append(
            "raysl chose labeled rows, so they are no fair sample: cross-validation on them "
            "misjudges the error, and their class shares, which guide the model, need not be the "
            "pool's. Check the model on rows from `raysl sample --strategy random`."
        )
    X = pa.concat_tables([part.X for part in parts], promote_options="permissive")
    index = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.X) for part in parts])
    return Dataset(
        X=layout.attach(X),
        y=y,
        ids=_join_ids(parts),
        task=task,
        layout=layout,
        notes=tuple(notes),
        files=tuple(map(str, files)),
        file_index=index,
        classes=tuple(classes),
        missing_label=mark,
    )


def _list(paths: Any) -> list[Part]:
    given = paths if isinstance(paths, list | tuple) else [paths]
    files = {part.file: part for path in given for part in list_parts(Location.of(path))}
    if not files:
        raise InputError(f"There is no labeled file in {', '.join(map(str, given)) or 'the job'}.")
    return list(files.values())


def _has_rows(part: Part, asked: roles.Asked, options: ReadOptions) -> bool:
    return any(map(len, readers.open_file(part, options, asked.names)[1].batches(())))


def _read_first(
    files: list[Part], asked: roles.Asked, options: ReadOptions, features: Any
) -> tuple[Layout, str | None, _Part]:
    """The layout, the name of the group column, and the rows of the first file."""
    source, opened, layout, tables, group = _first_file(files, asked, options, features, None)
    part = _collect(source, opened, layout, tables, group)
    return layout.having_seen(opened.notation), group, part


def _first_file(
    files: list[Part], asked: roles.Asked, options: ReadOptions, features: Any, most: int | None
) -> tuple[Source, Opened, Layout, list[pa.Table], str | None]:
    """Decide the layout from at most ``most`` batches of the first file."""
    source, opened = readers.open_file(files[0], options, asked.names)
    named = {*map(name_key, asked.names)}
    unnamed = asked.pool and not (opened.images or asked.media)
    pictured = naming_images(source, opened, asked.pool) if unnamed else {}
    if leading := [name for name, leads in pictured.items() if leads]:
        opened.images = leading[-1:]
    elif (
        asked.pool
        and (name := bare_id(opened.names, asked.target))
        and (name in pictured or roles.names_rows(name, asked))
    ):
        given: dict[str, Any] = {"target": asked.target, "drop": asked.drop, "read": options}
        layout, _ = layout_of_pool(
            asked.pool, id=name, features=features, keep_labels=False, **given
        )
        opened = join(source, opened, name, open_pool(list(asked.pool), layout))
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
    group = None if plan.group is None else opened.names[plan.group]
    opened.remarks = notes
    return source, opened, layout.with_features(features), tables, group


def _read_further(part: Part, layout: Layout, group: str | None, pool: Sequence[Any] = ()) -> _Part:
    source, opened = readers.open_like(part, layout, True, part.constants)
    name = bare_id(opened.names, layout.target)
    if pool and name and name_key(name) == name_key(layout.id_column):
        if id_type(rows := open_pool(list(pool), layout)) is None:
            raise source.error(f"it has only ids and labels, and the pool has no column {name!r}.")
        opened = join(source, opened, name, rows)
    numbers = readers.number_places(opened, layout, str(source))
    tables = list(opened.batches(numbers)) or [
        pa.table([pa.nulls(0)] * len(opened.names), names=opened.names)
    ]
    return _collect(source, opened, layout, tables, group)


def _collect(
    source: Source, opened: Opened, layout: Layout, tables: list[pa.Table], group: str | None
) -> _Part:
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
    strategies = column(CHOSEN_BY).unique().to_pylist() if CHOSEN_BY in opened.names else []
    chosen = bool({*strategies} - {"random", None, ""})
    groups = np.empty(0, object)
    if group is not None:
        place = Finder(opened.names, str(source)).find(group)
        words = pa.nulls(len(X)) if place is None else column(place)
        groups = blank_missing(words, MISSING).to_numpy(zero_copy_only=False)
    return _Part(X, target, ids, groups, readers.notes_of(source, opened) + opened.remarks, chosen)


def _join_ids(parts: list[_Part]) -> pa.ChunkedArray | None:
    types = {part.ids.type for part in parts if part.ids is not None and len(part.ids)}
    if not types:
        return None
    type = types.pop() if len(types) == 1 else pa.string()
    columns = [pa.chunked_array([pa.nulls(len(p.X))]) if p.ids is None else p.ids for p in parts]
    return pa.chunked_array([chunk.cast(type) for c in columns for chunk in c.chunks], type)
