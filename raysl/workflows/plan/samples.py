"""A few rows of a pool, read at a cost that does not grow with the pool."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from raysl.core.pool import Pool
from raysl.core.rows import Matrix, count_bytes, count_rows, take_rows

SHARDS = 3  # far apart, since files are often sorted
CHECKED_ROWS, EMBEDDED_ROWS = 1_000, 32


@dataclass(frozen=True, eq=False)
class Head:
    """A `raysl.core.pool.Shard` of the first rows of another."""

    rows: Matrix
    row_ids: Any = None
    in_memory = True

    @property
    def n_rows(self) -> int:
        return count_rows(self.rows)

    @property
    def n_bytes(self) -> int:
        return count_bytes(self.rows)

    def blocks(self) -> Iterator[Matrix]:
        yield self.rows

    def blocks_with_ids(self, ids: bool = True) -> Iterator[tuple[Matrix, Any]]:
        yield self.rows, self.row_ids

    def first(self, count: int) -> Head:
        ids = None if self.row_ids is None else self.row_ids[:count]
        return Head(take_rows(self.rows, slice(0, count)), ids)


@dataclass(frozen=True, eq=False)
class Sampled:
    """A pool, and the first block of a few of its shards."""

    pool: Pool = field(default_factory=Pool)
    heads: tuple[Head, ...] = ()
    read_seconds: float = 0.0  # a row

    @staticmethod
    def of(pool: Pool, ids: bool = False, count: int = SHARDS) -> Sampled:
        shards: Any = [shard for shard in pool.shards if shard.n_rows]
        if pool.n_rows <= 16 * CHECKED_ROWS:  # whose shards may be tiny
            count = 16 * count
        places = np.linspace(0, len(shards) - 1, min(count, len(shards))).astype(int)
        if not shards:
            return Sampled(pool)
        # The first block pays for opening the file, so the next shows the pace of a pass.
        blocks = (block for shard in shards for block in shard.blocks_with_ids(ids))
        first, began = Head(*next(blocks)), time.process_time()
        rows = sum(count_rows(block) for block, _ in islice(blocks, 1))
        seconds = (time.process_time() - began) / max(rows, 1)
        others = (Head(*next(shards[at].blocks_with_ids(ids))) for at in places[1:])
        return Sampled(pool, (first, *others), seconds)

    @property
    def n_rows(self) -> int:
        """Of the heads."""
        return sum(head.n_rows for head in self.heads)

    @property
    def row_bytes(self) -> float:
        return sum(head.n_bytes for head in self.heads) / max(self.n_rows, 1)

    def part(self, count: int) -> Pool:
        """At least ``count`` rows, if the heads have them."""
        total = self.n_rows
        return Pool(tuple(h.first(-(-count * h.n_rows // total)) for h in self.heads if count))
