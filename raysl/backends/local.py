"""The backend that runs everything in the calling process."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from raysl.backends.cache import ShardCache
from raysl.backends.counts import WorkCounts
from raysl.backends.heap import keep_freed_memory
from raysl.backends.threads import one_thread
from raysl.core.backend import Poll, Readable, merged
from raysl.core.clock import Clock, Stage, running
from raysl.core.rows import Rows
from raysl.core.strands import Strands

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

CACHE_BYTES = 128 * 2**20


@dataclass(eq=False)
class _Task:
    call: Callable[[], Any] | None  # None once it has ended
    value: Any = None
    error: Exception | None = None


class LocalBackend:
    """`raysl.core.backend.Backend` in process. Nested runs use it inside Ray's tasks too."""

    name = "local"
    cpus = 1

    def __init__(self, cache_bytes: int = CACHE_BYTES) -> None:
        keep_freed_memory()
        self.strands = Strands()
        self._cache = ShardCache(cache_bytes)
        self._counts = WorkCounts(task_pids={os.getpid()})

    def counts(self) -> dict[str, Any]:
        return self._counts.as_dict()

    def _run(self, call: Callable[[], R], poll: Poll | None, stage: Stage, parts: int = 1) -> R:
        if poll:
            poll()
        start, clock = time.perf_counter(), Clock()
        try:
            with one_thread(), running(clock):
                return call()
        finally:
            self._counts.busy_seconds += time.perf_counter() - start
            stage.add(clock.work, parts)

    def train(
        self, function: Callable[[S, T], R], held: S, items: Iterable[T], poll: Poll | None = None
    ) -> list[R]:
        return self.fit([partial(function, held, item) for item in items], poll)

    def fit(self, jobs: Sequence[Callable[[], R]], poll: Poll | None = None) -> list[R]:
        self._counts.fits += len(jobs)
        stage = Stage()
        return [self._run(job, poll, stage) for job in jobs]

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        poll: Poll | None = None,
        accelerated: float = 0.0,
    ) -> Generator[R, None, None]:
        stage = Stage()
        for item in items:
            self._counts.tasks += 1
            yield self._run(partial(function, item), poll, stage, getattr(item, "n_parts", 1))

    def scan(
        self,
        function: Callable[[Iterable[Rows]], R],
        shards: Iterable[Readable],
        poll: Poll | None = None,
    ) -> Generator[R, None, None]:
        shards = list(shards)
        current = {shard.key for shard in shards}
        return self.map(lambda shard: function(iter(self._blocks(shard, current))), shards, poll)

    def reduce(
        self,
        function: Callable[[Iterable[Rows]], R | None],
        merge: Callable[[R, R], R],
        shards: Iterable[Readable],
        poll: Poll | None = None,
    ) -> R | None:
        return merged(merge, self.scan(function, shards, poll))

    def on_each_node(self, function: Callable[[], R]) -> dict[str, R]:
        return {"this machine": function()}

    def _blocks(self, shard: Readable, current: set[str]) -> Iterable[Rows]:
        if (blocks := self._cache.get(shard.key)) is not None:
            self._counts.shards_reused += 1
            return blocks
        self._counts.shards_read += 1
        self._counts.bytes_decoded += shard.n_bytes
        blocks = shard.read()
        if self._cache.make_room(shard, current):
            blocks = list(blocks)
            self._cache.put(shard, blocks)
        return blocks

    def share(self, value: Any) -> Any:
        return value

    def submit(self, function: Callable[..., Any], *args: Any) -> _Task:
        return _Task(partial(function, *args))

    def wait(self, handles: Sequence[_Task], poll: Poll | None = None) -> _Task:
        task = next((handle for handle in handles if handle.call is None), handles[0])
        if task.call is not None:
            if poll:
                poll()
            self._counts.tasks += 1
            try:
                task.value = self._run(task.call, None, Stage())
            except Exception as error:
                task.error = error
            task.call = None
        return task

    def result(self, handle: _Task) -> Any:
        if self.wait([handle]).error is not None:
            raise handle.error  # type: ignore[misc]
        return handle.value

    def cancel(self, handle: _Task) -> None:
        if handle.call is not None:
            handle.call, handle.error = None, CancelledError()
