"""The pool of one run: preprocessed shards to scan, and a bounded uniform sample to draw from.

One pass reads the sample from every shard, so draws are fair however the files are sorted,
and cost the same however large the pool is.
"""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from raysl.core.backend import Backend, Poll
from raysl.core.method import Derived
from raysl.core.pool import TASKS_A_PASS, Pool, Shard, in_tasks
from raysl.core.rows import (
    Ints,
    Matrix,
    Rows,
    count_bytes,
    count_columns,
    count_rows,
    stack_rows,
    take_rows,
)
from raysl.core.seeds import keyed_rng
from raysl.data.pool.samples import rows_at, uniform_sample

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
    seconds: float = 0.0  # spent on reading samples
    _samples: dict[int, Rows] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.n_rows = self.pool.n_rows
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

    def sample(self, need: int, backend: Backend, poll: Poll) -> Rows:
        """A uniform sample in id order: of the usual size, doubled until it holds ``need``."""
        # Rounded, so that folds whose categories differ a little still share one sample.
        width = 2 ** count_columns(self.like).bit_length()
        size = int(np.clip(SAMPLE_CELLS // width, *SAMPLE_ROWS))
        while size < need:
            size *= 2
        size = min(size, self.n_rows)
        if size not in self._samples:
            began = time.perf_counter()
            if (self.seed, size) not in self.pool.samples:
                rng = keyed_rng(self.seed, "sample")
                self.pool.samples[self.seed, size] = uniform_sample(
                    self.pool, size, rng, backend, poll
                )
            ids, parts = self.pool.samples[self.seed, size]
            encoded = [self.transform(part) for part in parts]
            self._samples[size] = Rows(ids, stack_rows(encoded or [take_rows(self.like, ids)]))
            self.seconds += time.perf_counter() - began
        return self._samples[size]

    def again(self, ids: Ints, transform: Callable[[Matrix], Matrix]) -> Matrix:
        """Rows of one of the samples, in the order of ``ids``, under another ``transform``."""
        samples = (self.pool.samples[self.seed, size] for size in self._samples)
        sampled, parts = next(sample for sample in samples if np.isin(ids, sample[0]).all())
        found = list(map(transform, rows_at(parts, np.searchsorted(sampled, np.sort(ids)))))
        return take_rows(stack_rows(found), np.argsort(np.argsort(ids))) if found else None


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
