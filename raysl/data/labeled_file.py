"""Reading one labeled file. The first decides the layout, and later ones must match it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.errors import InputError, NoSuchColumn, suggest
from raysl.core.rows import Floats, stack_tables
from raysl.data import roles
from raysl.data.labels.file_rows import FileRows
from raysl.data.labels.image_paths import naming_images
from raysl.data.labels.joined import NamedRows, bare_id, join
from raysl.data.labels.provenance import read_times
from raysl.data.labels.tag_columns import with_tag_columns
from raysl.data.labels.targets import Target
from raysl.data.labels.thinning import thinned
from raysl.data.pool.open import id_type, open_pool
from raysl.io import readers
from raysl.io.formats.base import Opened, Source
from raysl.io.listing import Part, list_parts
from raysl.io.locations import Location
from raysl.schema.cells import MISSING, BadCell, blank_missing, count, is_text
from raysl.schema.columns import is_empty
from raysl.schema.conform import conform
from raysl.schema.layout import Layout
from raysl.schema.names import ASKS_FOR_TAGS, CHOSEN_BY, Finder, name_key
from raysl.schema.read_options import ReadOptions


class FoldColumns(NamedTuple):
    group: str | None = None
    time: str | None = None


def labeled_parts(paths: Any) -> list[Part]:
    given = paths if isinstance(paths, list | tuple) else [paths]
    files = {part.file: part for path in given for part in list_parts(Location.of(path))}
    if not files:
        raise InputError(f"There is no labeled file in {', '.join(map(str, given)) or 'the job'}.")
    return list(files.values())


def has_rows(part: Part, asked: roles.NamedColumns, options: ReadOptions) -> bool:
    return any(map(len, readers.open_file(part, options, asked.names)[1].batches(())))


def with_media(asked: roles.NamedColumns, features: Any) -> roles.NamedColumns:
    """Add the text and image columns of ``features`` to the named columns."""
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
    fold_columns: FoldColumns = FoldColumns(),  # noqa: B008
) -> tuple[Layout, pa.Table]:
    """The columns of unlabeled files, and the first rows, from which they were decided."""
    asked = replace(
        with_media(roles.NamedColumns.of(target, id, drop, *fold_columns), features),
        needs_target=False,
        keeps_target=keep_labels,
    )
    files, options = labeled_parts(paths), ReadOptions.of(read)
    while len(files) > 1 and not has_rows(files[0], asked, options):
        files.pop(0)
    source, opened, layout, tables, _ = _open_first(files[:20], asked, options, features, 1)
    # Class subfolders give the target no name, so the requested name is used.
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
    """Whether the column has values such as 01067, whose leading zeros must be kept."""
    return is_text(column.type) and bool(
        count(pc.match_substring_regex(column.cast(pa.string()), r"^0\d+$"))
    )


def read_first(
    files: list[Part], asked: roles.NamedColumns, options: ReadOptions, features: Any
) -> tuple[Layout, FoldColumns, FileRows]:
    """Read all of the first file, and decide the layout from it."""
    source, opened, layout, tables, fold_columns = _open_first(
        files, asked, options, features, None
    )
    part = _collect(source, opened, layout, tables, fold_columns)
    return layout.having_seen(opened.notation), fold_columns, part


def _open_first(
    files: list[Part],
    asked: roles.NamedColumns,
    options: ReadOptions,
    features: Any,
    most: int | None,
) -> tuple[Source, Opened, Layout, list[pa.Table], FoldColumns]:
    """Decide the layout from at most ``most`` batches of the first file."""
    source, opened = readers.open_file(files[0], options, asked.names)
    opened, named = with_tag_columns(source, opened, asked.target), {*map(name_key, asked.names)}
    if (is_sheet := CHOSEN_BY in opened.names) and asked.pool:
        _type_as_in_pool(opened, asked, options, features)
    unnamed = (asked.pool or is_sheet) and not (opened.images or asked.media)
    pictured = naming_images(source, opened, asked.pool) if unnamed else {}
    if leading := [name for name, leads in pictured.items() if leads]:
        opened.images = leading[-1:]
    elif (
        asked.pool
        and (name := bare_id(opened.names, asked.target, [*asked.fold_columns, *opened.ignored]))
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
    # A folder such as run=3/ that is common to all the files is not a column.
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
            if column := next((chunk for chunk in found if not is_empty(chunk)), None):
                return column
        return None

    plan = roles.assign(source, opened, asked)
    tables = list(islice(filter(len, opened.batches(plan.numbers)), most))
    if not sum(map(len, tables)):
        raise InputError(f"{source} has no labeled rows: it has a header and nothing more.")
    layout, notes = roles.decide_layout(source, opened, plan, tables, elsewhere)
    if leading and not layout.id_column and "id" not in map(name_key, opened.names):
        layout = replace(layout, id_column="id")  # so that predictions name the folder's files
    fold_columns = FoldColumns(
        *(None if at is None else opened.names[at] for at in (plan.group, plan.time))
    )
    opened.remarks = notes
    return source, opened, layout.with_features(features), tables, fold_columns


def _type_as_in_pool(
    opened: Opened, asked: roles.NamedColumns, options: ReadOptions, features: Any
) -> None:
    """Give a sheet's columns the types that they have in the pool.

    A sheet has few rows, so categories can look like numbers, and images or lists like text.
    """
    with suppress(InputError):  # reported later, when the pool is opened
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
    source: Source,
    opened: Opened,
    layout: Layout,
    names: Sequence[str],
    pool: Sequence[Any],
    named: NamedRows | None = None,
) -> Opened:
    """Join the group and time columns that a sheet lacks from the pool, if it has them.

    They are blank for ``named`` rows that are not in the pool.
    """
    finder, id_name = Finder(opened.names, str(source)), layout.find_id(opened.names)
    lacking = [(name, "category", 1) for name in names if finder.find(name) is None]
    if lacking and pool and id_name:
        plain = replace(layout.with_columns(lacking), optional=(), image_shape=(), embed=None)
        with suppress(InputError):
            if id_type(rows := open_pool(list(pool), plain)) is not None:
                blank = named and (
                    pa.table({name: pa.nulls(len(named[1])) for name, *_ in lacking}),
                    named[1],
                )
                return join(source, opened, id_name, rows, blank)
    return opened


def _without(opened: Opened, column: int | None) -> Opened:
    if column is None:
        return opened
    return replace(
        opened,
        names=[name for at, name in enumerate(opened.names) if at != column],
        batches=lambda _: (table.remove_column(column) for table in opened.batches(())),
    )


def read_further(
    part: Part,
    layout: Layout,
    fold_columns: FoldColumns,
    pool: Sequence[Any],
    needs_target: bool = True,
    most: int | None = None,
    named: NamedRows | None = None,
) -> FileRows:
    """Read a file in an existing layout, taking columns that it lacks from the pool by id."""
    source, opened = readers.open_like(part, layout, needs_target, part.constants)
    opened = with_tag_columns(source, opened, layout.target)
    if not needs_target:
        readers.add_constants(opened, {str(layout.target): None})
    if most:
        opened = thinned(opened, Finder(opened.names, str(source)).find(str(layout.target)), most)
    if Finder(opened.names, str(source)).find(str(layout.target)) is None:
        hint = suggest(str(layout.target), opened.names, "It has instead")
        raise InputError(f"{source} lacks the target column {layout.target!r}. {hint}".strip())
    ignored = [*layout.fold_columns, *opened.ignored]
    if most and layout.has_header:  # a weak source may add reasons or confidences
        known = {*map(name_key, [*layout.column_names, layout.id_column, layout.target])}
        ignored += [name for name in opened.names if name_key(name) not in known]
    name = bare_id(opened.names, str(layout.target), [n for n in ignored if n != layout.id_column])
    folded = [*filter(None, fold_columns)]
    if (pool or named) and name and name_key(name) == name_key(layout.id_column):
        if id_type(rows := open_pool(list(pool) or None, layout)) is None and pool:
            raise source.error(f"it has only ids and labels, and the pool has no column {name!r}.")
        opened = join(source, opened, name, rows, named)
        # A weak source's own copy may be spelled or scaled otherwise, which would let it leak.
        for column in folded if most else ():
            bare = _without(opened, Finder(opened.names, str(source)).find(column))
            found = _with_fold_columns(source, bare, layout, [column], pool, named)
            opened = opened if found is bare else found
    opened = _with_fold_columns(source, opened, layout, folded, pool, named)
    numbers = readers.number_places(opened, layout, str(source))
    tables = list(opened.batches(numbers)) or [
        pa.table([pa.nulls(0)] * len(opened.names), names=opened.names)
    ]
    return _collect(source, opened, layout, tables, fold_columns)


def _collect(
    source: Source,
    opened: Opened,
    layout: Layout,
    tables: list[pa.Table],
    fold_columns: FoldColumns,
) -> FileRows:
    """Gather a file's batches into its features, target, ids, groups and times."""
    name = str(layout.target)
    at = Finder(opened.names, str(source)).find(name)
    assert at is not None
    pairs = list(readers.conformed(source, opened, layout, tables))

    def column(key: int | str) -> pa.ChunkedArray:
        return pa.chunked_array([c for table, _ in pairs for c in table.column(key).chunks] or [[]])

    labels = column(at)
    nominal = opened.names[at] in opened.categorical
    coded = opened.class_names.get(opened.names[at], ())
    target = Target(labels, name, str(source), opened.locate, opened.notation, nominal, coded)
    target.is_sheet = CHOSEN_BY in opened.names
    id_name = layout.find_id(opened.names)
    ids = None if id_name is None else readers.read_ids(column(id_name))
    X = stack_tables([features for _, features in pairs])
    strategies = column(CHOSEN_BY).to_pylist() if CHOSEN_BY in opened.names else None
    notes = readers.notes_of(source, opened) + opened.remarks
    finder, groups = Finder(opened.names, str(source)), np.full(len(X), None)
    timed: tuple[Floats, str | None] = np.empty(0), None
    if fold_columns.group and (place := finder.find(fold_columns.group)) is not None:
        words = pc.replace_substring_regex(blank_missing(column(place), MISSING), r"\.0$", "")
        groups = words.to_numpy(zero_copy_only=False)
    elif fold_columns.group:
        notes.append(f"{source} has no column {fold_columns.group!r}, so its rows are in no group.")
    if fold_columns.time:
        if (place := finder.find(fold_columns.time)) is None:
            raise NoSuchColumn(f"{source} has no column {fold_columns.time!r}, which --time names.")
        try:
            if len(X):
                timed = read_times(column(place), fold_columns.time, opened.notation)
        except BadCell as bad:
            where = f"{source}, {opened.locate(bad.args[0])}, column {fold_columns.time!r}"
            raise InputError(f"{where}: {bad.args[1]}") from None
    return FileRows(
        X, target, ids, groups, *timed, strategies, notes, ASKS_FOR_TAGS in opened.names
    )
