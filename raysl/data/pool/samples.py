"""Reading some of a pool's rows: by their positions, or a uniform sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from raysl.core.backend import Backend, Poll
from raysl.core.pool import Pool, Sample, Shard, in_tasks
from raysl.core.rows import Ints, Matrix, count_rows, stack_rows, take_rows


def uniform_sample(
    pool: Pool, size: int, rng: np.random.Generator, backend: Backend, poll: Poll | None = None
) -> Sample:
    """``size`` distinct rows, or all if the pool has fewer."""
    ids = uniform_ids(pool.n_rows, min(size, pool.n_rows), rng)
    return Sample(ids, read_rows(pool, ids, backend, poll))


def read_rows(pool: Pool, ids: Ints, backend: Backend, poll: Poll | None = None) -> list[Matrix]:
    """The rows at sorted ``ids`` before preprocessing, one part for each shard that has some."""
    wanted = []
    for shard, first in pool.placed():
        start, end = np.searchsorted(ids, [first, first + shard.n_rows])
        if end > start:
            wanted.append((shard, ids[start:end] - first))
    if all(shard.in_memory for shard, _ in wanted):
        return _take_each(wanted)
    taken = backend.map(_take_each, in_tasks(wanted, backend.cpus), poll)
    return [part for parts in taken for part in parts]


def uniform_ids(n_rows: int, size: int, rng: np.random.Generator) -> Ints:
    """``size`` distinct ids in order, in memory that grows with ``size`` alone."""
    if 2 * size > n_rows:
        return np.sort(rng.permutation(n_rows)[:size])
    ids = np.empty(0, np.int64)
    while len(ids) < size:
        ids = np.sort(np.concatenate([ids, rng.integers(n_rows, size=size - len(ids))]))
        ids = ids[np.diff(ids, prepend=-1) > 0]
    return ids


def _take_each(wanted: Sequence[tuple[Shard, Ints]]) -> list[Matrix]:
    return [stack_rows([*rows_at(shard.blocks(), positions)]) for shard, positions in wanted]


def rows_at(blocks: Iterable[Matrix], positions: Ints) -> Iterator[Matrix]:
    """Each block's rows among sorted ``positions``. No block past the last of them is read."""
    first = 0
    for block in blocks:
        start, end = np.searchsorted(positions, [first, first + count_rows(block)])
        if end > start:
            yield take_rows(block, positions[start:end] - first)
        first += count_rows(block)
        if end == len(positions):
            break
