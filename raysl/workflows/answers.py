"""Finds labeled rows in a pool, to exclude answered rows and to verify checked ones."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.backends.open import open_backend
from raysl.core.pool import Pool
from raysl.core.rows import Ints, count_rows, take_rows
from raysl.data.features.encoder import Encoder
from raysl.data.labels.known_rows import KnownRows

if TYPE_CHECKING:  # it imports scikit-learn, which predicting does without
    from raysl.methods.setup.training import Training


def answered_in_pool(data: Training, choice: Any) -> Ints:
    """For a fit on several labeled files, the first copy in the pool of each row in them.

    A row that was asked for and left blank stays unlabeled, but is in the pool only once.
    """
    labeled = data.labeled
    if not (labeled.table_provenance.files.any() and data.pool.n_rows):
        return np.empty(0, np.int64)
    themselves = np.flatnonzero(np.isin(data.marked, labeled.seen))
    known = labeled.known(data.encoder)
    found = find_in_pool(data.pool, data.encoder, known, choice, themselves)
    return np.array(sorted(found.values()), np.int64)


def find_in_pool(
    pool: Pool, encoder: Encoder, known: KnownRows, choice: Any, passed_over: Ints | None = None
) -> dict[int, int]:
    """For each known row that the pool has, its first place there, found in one pass."""
    skipped = np.empty(0, np.int64) if passed_over is None else passed_over
    found: dict[int, int] = {}
    with open_backend(choice, seconds=1e-8 * pool.n_rows * encoder.n_outputs) as backend:
        for copies in backend.map(partial(_search, encoder.main, known, skipped), [*pool.placed()]):
            found = copies | found
    return found


def _search(
    encoder: Encoder, known: KnownRows, skipped: Ints, item: tuple[Any, int]
) -> dict[int, int]:
    shard, first = item
    copies: dict[int, int] = {}
    for rows, ids in shard.blocks_with_ids():
        places, first = first + np.arange(count_rows(rows)), first + count_rows(rows)
        wanted = ~np.isin(places, skipped)
        if ids is not None and known.is_named:  # only these are worth preprocessing
            named = pc.is_in(ids.cast(pa.string()), pa.array(known.ids, pa.string()))
            wanted &= named.to_numpy(zero_copy_only=False)
        if wanted.any():
            X = encoder.transform(take_rows(rows, wanted))
            which = known.find(X, None if ids is None else ids.filter(wanted), by_id=True)
            numbers, earliest = np.unique(which[which >= 0], return_index=True)
            places = places[wanted][which >= 0][earliest]
            copies = dict(zip(numbers.tolist(), places.tolist(), strict=True)) | copies
    return copies
