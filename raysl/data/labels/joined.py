"""A labeled file of ids and labels alone takes its features from the pool."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.pool import Pool
from raysl.core.rows import Ints, evenly_spaced, stack_tables, take_rows
from raysl.io import readers
from raysl.io.formats.base import Opened, Source
from raysl.schema.names import RESERVED_PREFIX, ROW_NAME, listing, name_key

NamedRows = tuple[pa.Table, pa.ChunkedArray]  # features and ids
COMPARED_PAIRS = 100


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


def same_records(X: pa.Table, ids: Any, known: pa.Table, known_ids: Any) -> Ints:
    """The known row that has each row's id, or -1. The two may differ, as a shortened text does.

    Files that each number their own rows share ids by accident, so such pairs must be more alike
    than others are.
    """
    if ids is None or known_ids is None:
        return np.full(len(X), -1)
    names = known_ids.cast(pa.string()).combine_chunks()
    at = pc.index_in(ids.cast(pa.string()), names, skip_nulls=True).fill_null(-1).to_numpy()
    rows = np.flatnonzero(at >= 0)
    rows = rows[evenly_spaced(len(rows), COMPARED_PAIRS)]
    own, partners = _words(X, rows), _words(known, at[rows])
    others = [*partners[1:], *partners[:1]]
    leads = [len(a & b) - len(a & c) for a, b, c in zip(own, partners, others, strict=True)]
    is_alike = sum(lead > 0 for lead in leads) > 4 * sum(lead < 0 for lead in leads)
    return at if is_alike or own == partners else np.full(len(X), -1)


def _words(X: pa.Table, rows: Ints) -> list[set[tuple[str, str]]]:
    return [
        {(name, word) for name, cell in row.items() for word in str(cell)[:1000].lower().split()}
        for row in take_rows(X, rows).to_pylist()
    ]
