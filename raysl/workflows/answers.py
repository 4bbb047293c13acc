"""A person's answers to `raysl query` come back as a further labeled file, and leave the pool."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.backends.open import open_backend
from raysl.core.rows import Ints, count_rows, take_rows
from raysl.data.dataset import Dataset
from raysl.data.features.encoder import Encoder
from raysl.data.labels.known_rows import KnownRows
from raysl.methods.base.training import Training


def seen_rows(dataset: Dataset, data: Training) -> Ints:
    """The rows that a person has seen: those with a label, and all of the later files."""
    seen = np.ones(len(dataset.y), bool)
    seen[data.marked] = dataset.file_index[data.marked] > 0
    return np.flatnonzero(seen)


def known_rows(dataset: Dataset, data: Training) -> KnownRows:
    rows = seen_rows(dataset, data)
    ids = None if dataset.ids is None else pa.array(dataset.ids).take(rows)
    return KnownRows.of(data.encoder.transform(take_rows(dataset.X, rows)), ids)


def copies_in_pool(dataset: Dataset, data: Training, known: KnownRows, choice: Any) -> Ints:
    """For each known row, its first copy in the pool, found in one pass.

    A row that was asked for and left blank stays unlabeled, but is in the pool only once.
    """
    if len(dataset.files) < 2 or not data.pool.n_rows:
        return np.empty(0, np.int64)
    themselves = np.flatnonzero(np.isin(data.marked, seen_rows(dataset, data)))
    search = partial(_search, data.encoder, known, themselves)
    found: dict[int, int] = {}
    with open_backend(choice, seconds=1e-8 * data.pool.n_rows * data.encoder.n_outputs) as backend:
        for copies in backend.map(search, list(data.pool.placed())):
            found = copies | found
    return np.array(sorted(found.values()), np.int64)


def _search(
    encoder: Encoder, known: KnownRows, themselves: Ints, item: tuple[Any, int]
) -> dict[int, int]:
    shard, first = item
    copies: dict[int, int] = {}
    for rows, ids in shard.blocks_with_ids():
        which = known.find(encoder.transform(rows), ids, by_id=True)
        places = np.setdiff1d(first + np.flatnonzero(which >= 0), themselves)
        numbers, earliest = np.unique(which[places - first], return_index=True)
        copies = dict(zip(numbers.tolist(), places[earliest].tolist(), strict=True)) | copies
        first += count_rows(rows)
    return copies
