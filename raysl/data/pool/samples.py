"""Reading some of a pool's rows: by their positions, or a uniform sample."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.backend import Backend, Poll
from raysl.core.pool import Pool, Sample, Shard, in_tasks
from raysl.core.rows import Ints, Matrix, count_bytes, count_rows, stack_rows, take_rows

SENT_BYTES = 2**19


def uniform_sample(
    pool: Pool, size: int, rng: np.random.Generator, backend: Backend, poll: Poll | None = None
) -> Sample:
    """``size`` distinct rows, or all if the pool has fewer."""
    ids = uniform_ids(pool.n_rows, min(size, pool.n_rows), rng)
    return Sample(ids, read_rows(pool, ids, backend, poll))


def read_rows(pool: Pool, ids: Ints, backend: Backend, poll: Poll | None = None) -> list[Matrix]:
    """The rows at sorted ``ids`` before preprocessing, one part for each shard that has some."""
    wanted = by_shard(pool, ids)
    if all(shard.in_memory for shard, _ in wanted):
        return _take_each(wanted)
    taken = backend.map(_take_each, in_tasks(wanted, backend.cpus), poll)
    return [part for parts in taken for part in parts]


def by_shard(pool: Pool, ids: Ints) -> list[tuple[Shard, Ints]]:
    """Each shard that has some of the sorted ``ids``, and their positions in it."""
    found = []
    for shard, first in pool.placed():
        start, end = np.searchsorted(ids, [first, first + shard.n_rows])
        if end > start:
            found.append((shard, ids[start:end] - first))
    return found


@dataclass(frozen=True, eq=False)
class SomeRows:
    """A `raysl.core.pool.Shard` of some rows of another, which workers pick as they read it."""

    shard: Shard
    positions: NDArray[np.int32]

    @staticmethod
    def of(shard: Shard, positions: Ints) -> SomeRows:
        return SomeRows(shard, positions.astype(np.int32))

    @property
    def n_rows(self) -> int:
        return len(self.positions)

    @property
    def n_bytes(self) -> int:
        return self.shard.n_bytes * self.n_rows // self.shard.n_rows

    @property
    def in_memory(self) -> bool:
        return self.shard.in_memory

    def blocks(self) -> Iterator[Matrix]:
        return rows_at(self.shard.blocks(), self.positions.astype(np.int64))


def encode_in_tasks(
    transform: Callable[[Matrix], Matrix],
    parts: Sequence[Matrix],
    backend: Backend,
    poll: Poll | None = None,
    positions: Ints | None = None,
) -> Matrix:
    """The rows of ``parts``, or those at sorted ``positions``. Few bytes are not worth sending."""
    ends = np.cumsum([count_rows(part) for part in parts])
    wanted: list[Any] = [None] * len(parts)
    if positions is not None:
        each = np.split(positions, np.searchsorted(positions, ends[:-1]))
        wanted = [
            some - end + count_rows(p) for some, end, p in zip(each, ends, parts, strict=True)
        ]
    items = [(p, some) for p, some in zip(parts, wanted, strict=True) if some is None or len(some)]
    encode = partial(_encode, transform)
    if len(items) < 2 or all(n < SENT_BYTES for n in accumulate(map(count_bytes, parts))):
        return stack_rows(list(map(encode, items)))
    return stack_rows(list(backend.map(encode, items, poll)))


def _encode(transform: Callable[[Matrix], Matrix], item: tuple[Matrix, Ints | None]) -> Matrix:
    part, positions = item
    return transform(part if positions is None else take_rows(part, positions))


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
