"""A few rows of a pool, read at a cost that does not grow with the pool."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raysl.core.pool import Pool
from raysl.core.rows import Matrix, count_bytes, count_rows, take_rows
from raysl.data.dataset import Dataset
from raysl.data.pool.open import open_pool
from raysl.runs.job import Job
from raysl.workflows.inputs import Inputs, load_inputs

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
        began = time.process_time()
        heads = tuple(Head(*next(shards[at].blocks_with_ids(ids))) for at in places)
        rows = sum(head.n_rows for head in heads)
        return Sampled(pool, heads, (time.process_time() - began) / max(rows, 1))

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


@dataclass(eq=False)
class Loader:
    """A `raysl.workflows.inputs.Load` whose pools are small. It keeps what it left out."""

    loaded: list[tuple[Dataset, Sampled]] = field(default_factory=list)

    def __call__(self, job: Job) -> Inputs:
        inputs = load_inputs(job)
        dataset, pool = inputs.dataset, inputs.pool or Pool()
        if not (is_labeled := dataset.labeled).all():
            pool = open_pool(dataset.X.filter(~is_labeled), dataset.layout) + pool
            dataset = dataset.take(np.flatnonzero(is_labeled))
        self.loaded.append((dataset, sampled := Sampled.of(pool)))
        rows = EMBEDDED_ROWS if dataset.layout.embed else CHECKED_ROWS
        return replace(inputs, dataset=dataset, pool=sampled.part(rows))
