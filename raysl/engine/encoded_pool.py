"""The pool of one run: preprocessed shards to scan, and a bounded uniform sample to draw from.

One pass reads the sample from every shard, so draws are fair however the files are sorted,
and cost the same however large the pool is.
"""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from raysl.core.backend import Backend, Poll
from raysl.core.method import Derived
from raysl.core.pool import TASKS_A_PASS, Pool, Sample, Shard, in_tasks
from raysl.core.rows import (
    Ints,
    Matrix,
    Rows,
    count_bytes,
    count_columns,
    count_rows,
    take_rows,
)
from raysl.core.seeds import keyed_rng
from raysl.data.pool.samples import (
    SomeRows,
    by_shard,
    encode_in_tasks,
    rows_at,
    uniform_sample,
)

SAMPLE_CELLS = 2**24
SAMPLE_ROWS = (20_000, 200_000)  # bounds on the sample size derived from the cell budget


@dataclass(frozen=True, eq=False)
class EncodedShard:
    """A `raysl.core.backend.Readable`."""

    shard: Shard
    transform: Callable[[Matrix], Matrix]
    first: int
    key: str
    n_bytes: int

    def read(self) -> Iterator[Rows]:
        first = self.first
        for block in self.shard.blocks():
            if count := count_rows(block):
                yield Rows(np.arange(first, first + count), self.transform(block))
                first += count


@dataclass(frozen=True, eq=False)
class ShardGroup:
    """Consecutive shards as one task's `raysl.core.backend.Readable`."""

    shards: tuple[EncodedShard, ...]
    derived: Derived | None

    @property
    def key(self) -> str:
        return f"{self.shards[0].key}+{len(self.shards)}:{self.derived and self.derived.name}"

    @property
    def n_parts(self) -> int:
        """The tasks that it would be on a large cluster."""
        return len(self.shards)

    @property
    def n_bytes(self) -> int:
        if self.derived is None:
            return sum(encoded.n_bytes for encoded in self.shards)
        return sum(encoded.shard.n_rows for encoded in self.shards) * (8 + self.derived.row_bytes)

    def read(self) -> Iterator[Rows]:
        for shard in self.shards:
            for rows in shard.read():
                yield replace(rows, X=self.derived.function(rows.X)) if self.derived else rows


@dataclass(eq=False)
class EncodedPool:
    pool: Pool
    transform: Callable[[Matrix], Matrix]
    like: Matrix  # preprocessed rows, which show the type and width
    seed: int
    survey: Matrix = None  # preprocessed; see `raysl.methods.setup.survey`
    digest: str | None = None  # cache key of the rows and their preprocessing; None if not cached
    # Where encoding is costly: prepares that of some rows in tasks, and only rows in use get it.
    warm: Callable[[Pool, Backend], None] | None = None
    seconds: float = 0.0  # spent on reading samples
    _sizes: set[int] = field(default_factory=set)  # of the samples so far

    def __post_init__(self) -> None:
        self.n_rows = self.pool.n_rows
        self.begun: dict[Hashable, Any] = {}  # the reading and encoding of its samples
        self._key = uuid.uuid4().hex

    def shards(self) -> Iterator[EncodedShard]:
        row_bytes = 8 + count_bytes(self.like) // max(count_rows(self.like), 1)
        varies = not isinstance(self.like, np.ndarray) or self.like.dtype.hasobject
        for shard, first in self.pool.placed():
            key = f"{self._key}-{first}"
            # Texts and sparse rows of the pool may be far longer than the labeled ones.
            n_bytes = max(shard.n_rows * row_bytes, shard.n_bytes * varies)
            yield EncodedShard(shard, self.transform, first, key, n_bytes)

    def groups(
        self, cpus: int, derived: Derived | None = None, a_cpu: int = TASKS_A_PASS
    ) -> list[ShardGroup]:
        runs = in_tasks(list(self.shards()), cpus, a_cpu)
        return [ShardGroup(tuple(shards), derived) for shards in runs]

    def sample_size(self, need: int) -> int:
        """The usual size, doubled until it holds ``need``."""
        # Rounded, so that folds whose categories differ a little still share one sample.
        width = 2 ** count_columns(self.like).bit_length()
        size = int(np.clip(SAMPLE_CELLS // width, *SAMPLE_ROWS))
        while size < need:
            size *= 2
        return min(size, self.n_rows)

    def raw_sample(self, size: int, backend: Backend, poll: Poll) -> Sample:
        """A uniform sample in id order, before preprocessing."""
        if (self.seed, size) not in self.pool.samples:
            began, rng = time.perf_counter(), keyed_rng(self.seed, "sample")
            self.pool.samples[self.seed, size] = uniform_sample(self.pool, size, rng, backend, poll)
            self.seconds += time.perf_counter() - began
        self._sizes.add(size)
        return self.pool.samples[self.seed, size]

    def encoded(
        self, ids: Ints, transform: Callable[[Matrix], Matrix], backend: Backend, poll: Poll
    ) -> Matrix:
        """Rows of one of the samples, in the order of ``ids``."""
        samples = (self.pool.samples[self.seed, size] for size in sorted(self._sizes))
        sampled, parts = next(sample for sample in samples if np.isin(ids, sample[0]).all())
        if not len(ids):
            return take_rows(self.like, ids)
        at = np.searchsorted(sampled, np.sort(ids))
        if self.warm:
            self.warm(Pool(tuple(map(DrawnShard, rows_at(parts, at)))), backend)
        X = encode_in_tasks(
            transform, parts, backend, poll, None if len(at) == len(sampled) else at
        )
        return X if (np.diff(ids) > 0).all() else take_rows(X, np.argsort(np.argsort(ids)))

    def part(self, ids: Ints, name: str) -> EncodedPool:
        """The rows at sorted ``ids``, left where they lie."""
        shards = tuple(SomeRows.of(*pair) for pair in by_shard(self.pool, ids))
        return replace(
            self, pool=Pool(shards), digest=self.digest and f"{self.digest} {name}", _sizes=set()
        )


@dataclass(frozen=True, eq=False)
class DrawnShard:
    """Rows that are already preprocessed, as the pool of a nested run."""

    X: Matrix
    in_memory = True

    @property
    def n_rows(self) -> int:
        return count_rows(self.X)

    @property
    def n_bytes(self) -> int:
        return count_bytes(self.X)

    def blocks(self) -> Iterator[Matrix]:
        yield self.X
