"""A labeled file of ids and labels alone takes its features from the pool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.pool import Pool
from raysl.core.rows import stack_tables
from raysl.io import readers
from raysl.io.formats.base import Opened, Source
from raysl.schema.names import RESERVED_PREFIX, ROW_NAME, listing, name_key

NamedRows = tuple[pa.Table, pa.ChunkedArray]  # features and ids


def bare_id(names: Sequence[str], target: str | None, ignored: Sequence[str] = ()) -> str | None:
    """The only column of a file beside the target and the ``ignored``, if there is just one."""
    passed_over = {*map(name_key, [target, *ignored])}
    others = [
        name
        for name in names
        if name_key(name) not in passed_over and not name.startswith(RESERVED_PREFIX)
    ]
    if len(others) == 2 and ROW_NAME in others:  # the index that pandas writes
        others.remove(ROW_NAME)
    return (
        others[0]
        if len(others) == 1 and target and name_key(target) in map(name_key, names)
        else None
    )


def join(
    source: Source, opened: Opened, id_name: str, pool: Pool, others: NamedRows | None = None
) -> Opened:
    """The file with the pool's columns beside its own. Only the rows that it names are kept.

    An id that the pool lacks may be among ``others``.
    """
    table = pa.concat_tables(opened.batches(())).rename_columns(opened.names)
    wanted = readers.read_ids(table[id_name]).cast(pa.string()).combine_chunks()
    rows, names = [], []
    shards: Any = pool.shards
    for features, ids in (block for shard in shards for block in shard.blocks_with_ids()):
        ids = ids.cast(pa.string())
        if pc.any(named := pc.is_in(ids, wanted)).as_py():
            rows.append(features.filter(named))
            names += ids.filter(named).to_pylist()
    if others:
        lacking = pc.unique(
            wanted.filter(pc.invert(pc.is_in(wanted, pa.array(names, pa.string()))))
        )
        if (
            at := pc.index_in(lacking, others[1].cast(pa.string()).combine_chunks())
        ).null_count < len(at):
            rows.append(others[0].take(at.drop_null()))
            names += lacking.filter(at.is_valid()).to_pylist()
    places = pc.index_in(wanted, pa.array(names, pa.string()))
    if places.null_count:
        lost = listing([repr(name) for name in wanted.filter(places.is_null()).to_pylist()], 3)
        raise source.error(f"it has only ids and labels, and the pool has no {id_name} {lost}.")
    if len(set(names)) < len(names):
        counts = Counter(names)
        twice = next(name for name in names if counts[name] > 1)
        raise source.error(
            f"it has only ids and labels, and the pool has {id_name} {twice!r} twice."
        )
    found = stack_tables(rows).take(places)
    whole = pa.table([*table.columns, *found.columns], [*table.column_names, *found.column_names])
    images = [name for s in shards[:1] for name, kind, _ in s.layout.columns() if kind == "image"]
    notes = [*opened.notes, f"Its rows were found in the pool by {id_name!r}."]
    images, notes = [*opened.images, *images], list(dict.fromkeys(notes))
    return replace(
        opened,
        names=whole.column_names,
        batches=lambda _: iter([whole]),
        sample=None,
        images=images,
        notes=notes,
    )
