"""The unlabeled pool as the engine sees it: shards that workers read for themselves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

from raysl.core.rows import Ints, Matrix
from raysl.core.weak import WeakLabels

T = TypeVar("T")
TASKS_A_PASS, MOST_SHARDS_A_TASK = 2048, 16


def in_tasks(shards: Sequence[T], cpus: int, a_cpu: int = TASKS_A_PASS) -> list[Sequence[T]]:
    """Group consecutive shards into tasks: about ``a_cpu`` per CPU, capped in total."""
    a_cpu = min(a_cpu, max(2, TASKS_A_PASS // cpus))
    a_cpu = max(a_cpu, -(-len(shards) // (MOST_SHARDS_A_TASK * cpus)))
    count = min(len(shards), a_cpu * cpus)
    bounds = (len(shards) * task // max(count, 1) for task in range(count + 1))
    return [shards[start:end] for start, end in pairwise(bounds)]


class Shard(Protocol):
    """A run of consecutive pool rows. Its extent depends on the data, never on the cluster."""

    @property
    def n_rows(self) -> int: ...

    @property
    def n_bytes(self) -> int:
        """Roughly the size of its rows once they are read."""

    @property
    def in_memory(self) -> bool:
        """Whether the driver holds its rows, so that reading them there costs less than a task."""

    def blocks(self) -> Iterator[Matrix]:
        """The feature columns in row order, before preprocessing, a bounded block at a time."""


class Sample(NamedTuple):
    ids: Ints  # sorted positions in the pool
    parts: list[Matrix]  # those rows before preprocessing, a part for each shard that has some


Samples = dict[tuple[int | str, int], Sample]  # by the seed or the purpose, and the size


@dataclass(frozen=True, eq=False)
class Pool:
    """Shards in row order. A row's id is its position across them."""

    shards: tuple[Shard, ...] = ()
    # What a resume compares, by a name fit for a message: {file: "size, rows"} and the like.
    fingerprint: dict[str, str] = field(default_factory=dict)
    # Fits that share a pool share what was read and embedded for them.
    samples: Samples = field(default_factory=dict, repr=False)
    notes: tuple[str, ...] = ()  # notes on choices made while reading
    embedded_by: set[str | None] = field(default_factory=set, repr=False)  # None: decoded images
    weak: WeakLabels | None = field(default=None, repr=False)

    @property
    def n_rows(self) -> int:
        return sum(shard.n_rows for shard in self.shards)

    def placed(self) -> Iterator[tuple[Any, int]]:
        """Each shard with the id of its first row."""
        first = 0
        for shard in self.shards:
            yield shard, first
            first += shard.n_rows

    def __add__(self, other: Pool) -> Pool:
        weak = self.weak or other.weak
        if not (self.shards and other.shards):
            whole = self if self.shards else other
            return whole if whole.weak is weak else replace(whole, weak=weak)
        fingerprint = self.fingerprint | other.fingerprint
        notes = self.notes + other.notes
        return Pool(self.shards + other.shards, fingerprint, notes=notes, weak=weak)

    def tested_on(self, rows: Matrix) -> Pool:
        """Without the weak labels of copies of ``rows``."""
        return replace(self, weak=self.weak.without(rows)) if self.weak else self
