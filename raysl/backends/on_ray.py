"""The Ray backend: members in actors, everything else in tasks."""

from __future__ import annotations

import secrets
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import ray
from ray.exceptions import (
    ActorUnschedulableError,
    ObjectLostError,
    RayActorError,
    RayError,
    TaskUnschedulableError,
)

from raysl.backends import remote, session
from raysl.backends.cache import ShardCache
from raysl.backends.counts import Counts
from raysl.backends.nodes import Nodes, on_node
from raysl.backends.options import RayOptions
from raysl.backends.packing import Packed, pack
from raysl.core.backend import Poll, Readable
from raysl.core.errors import RunError
from raysl.core.rows import Rows

T = TypeVar("T")
R = TypeVar("R")

POLL_SECONDS = 0.1


@cache
def _task(function: Callable[..., Any], returns: int = 1) -> Any:
    return ray.remote(num_cpus=1, max_retries=remote.RETRIES, num_returns=returns)(function)


@dataclass(eq=False)
class _Call:
    launch: Callable[[], Any]  # starts it, or starts it again, and returns its reference
    finish: Callable[[bool], None] | None = None  # told whether it succeeded
    ref: Any = None
    future: futures.Future[remote.Reply] = field(default_factory=futures.Future)
    attempts: int = 0
    actor: Any = None

    def start(self) -> _Call:
        self.attempts += 1
        self.ref = self.launch()
        self.future = self.ref.future()
        return self


class RayBackend:
    """`raysl.core.backend.Backend` on Ray. The connection and the actors outlive it."""

    name = "ray"

    def __init__(self, options: RayOptions | None = None) -> None:
        self._options = options or RayOptions()
        self._counts = Counts()
        self._connect()

    def _connect(self) -> None:
        self._session = session.connect(self._options)
        self._nodes = Nodes(self._session)
        self._surroundings = remote.Surroundings.here(whole=self.embedded)
        self._cache = ShardCache(0)
        self._queued: deque[_Call] = deque()
        self._running: set[_Call] = set()

    def close(self) -> None:
        """Cancel unfinished tasks and free the kept shards."""
        for call in (*self._queued, *self._running):
            self.cancel(call)
        self._cache = ShardCache(0)

    def counts(self) -> dict[str, Any]:
        return self._counts.as_dict()

    @property
    def nodes(self) -> Nodes:
        if not self._session.alive:  # another backend has asked for another Ray meanwhile
            self._connect()
        return self._nodes

    @property
    def embedded(self) -> bool:
        return bool(self._session.embedded_cpus)

    @property
    def cpus(self) -> int:
        total = max(1, self.nodes.total("CPU"))
        return min(total, self._options.cpus or total)

    def _room(self) -> int:
        """Tasks in flight. Spare ones hide latency, and tell an autoscaler to grow."""
        capped = self._options.cpus and not self.embedded
        return min(2 * self.cpus, self._options.cpus or 0) if capped else 2 * self.cpus

    def _pack(self, value: Any) -> Packed:
        packed = pack(value, same_machine=self.embedded)
        self._counts.bytes_from_driver += packed.n_bytes
        return packed

    def _code(self, function: Any) -> Any:
        code = remote.Code(secrets.randbits(63) + 1, self._pack(function), self._surroundings)
        return ray.put(code) if code.function.n_bytes > self._session.inline_bytes else code

    def _any_ended(self, calls: Sequence[_Call], poll: Poll | None) -> None:
        """Wait in Python: ``ray.wait`` would replace the exception of a signal handler."""
        while True:
            if poll:
                poll()
            if not self._session.alive:
                raise RunError("Ray was shut down while raysl was waiting for it.")
            self._advance()
            if any(call.future.done() for call in calls):
                return
            waited = {*calls, *self._running}
            if session.in_worker():  # which gives up its CPU only inside Ray's own wait
                ray.wait([call.ref for call in waited if call.ref], timeout=POLL_SECONDS)
            else:
                futures.wait([c.future for c in waited], POLL_SECONDS, futures.FIRST_COMPLETED)

    def _advance(self) -> None:
        self._running = {call for call in self._running if not call.future.done()}
        while self._queued and len(self._running) < self._room():
            self._running.add(self._queued.popleft().start())
            self._counts.tasks += 1

    def _enqueue(self, call: _Call) -> _Call:
        self._queued.append(call)
        self._advance()
        return call

    def _value(self, call: _Call) -> Any:
        """The result of a call that has ended."""
        reply = None
        try:
            reply = call.future.result()
        except RayError as error:
            raise RunError(
                "Ray lost a piece of work and could not redo it. Workers may be out of memory, "
                f"crashing, or unable to import raysl. Ray said: {error}"
            ) from error
        finally:
            if call.finish:
                call.finish(reply is not None and reply.failure is None)
                call.finish = None
        counts = self._counts
        (counts.actor_pids if call.actor else counts.task_pids).add(reply.pid)
        counts.nodes[reply.node] += 1
        counts.busy_seconds += reply.seconds
        for warning in reply.warnings:
            warnings.warn(warning.rebuild(), stacklevel=1)  # type: ignore[call-overload]
        if reply.failure:
            raise reply.failure.rebuild()
        assert reply.value is not None
        counts.bytes_to_driver += reply.value.n_bytes
        return reply.value.open()

    def fit(self, jobs: Sequence[Callable[[], R]], poll: Poll | None = None) -> list[R]:
        if not jobs:
            return []
        self.nodes.require(1, poll)

        def batch(index: int, code: Any) -> _Call:
            def launch() -> Any:
                self.nodes.require(1, poll)
                self._counts.actor_calls += 1
                call.actor = self.nodes.actor(index)
                return call.actor.fit.remote(code)

            call = _Call(launch)
            return call.start()

        # One call an actor, so that rows which its jobs share travel once.
        count, calls = min(len(jobs), self.cpus), []
        bounds = pairwise(len(jobs) * i // count for i in range(count + 1))
        try:
            for index, (low, high) in enumerate(bounds):
                calls.append(batch(index, self._code(list(jobs[low:high]))))
            while waiting := [call for call in calls if not self._settled(call)]:
                self._any_ended(waiting, poll)
        finally:
            for call in calls:
                if not call.future.done():
                    self._nodes.dismiss(call.actor)  # the only way to stop a running fit
        self._counts.fits += len(jobs)
        return [member for call in calls for member in self._value(call)]

    def _settled(self, call: _Call) -> bool:
        """Whether a call has ended for good. One that lost its actor or shard starts again.

        Ray's own restart of an actor could not move it off a lost node and yet keep it
        off a head without CPUs.
        """
        if not call.future.done() or call.future.cancelled():
            return call.future.cancelled()
        lost = call.future.exception()
        if not isinstance(lost, RayActorError | ActorUnschedulableError | ObjectLostError):
            return True
        if call.actor:
            self._nodes.dismiss(call.actor)
        if call.attempts > remote.RETRIES:
            return True
        if call.finish:
            call.finish(False)
        self.nodes.live(fresh=True)
        call.start()
        return False

    def _in_order(self, calls: Iterable[_Call], poll: Poll | None) -> Generator[Any, None, None]:
        window: deque[_Call] = deque()
        source = iter(calls)
        try:
            while True:
                # Run ahead of a slow task, but hold a bounded number of results.
                self._advance()
                while not window or (
                    len(self._running) < self._room() and len(window) < 8 * self.cpus
                ):
                    if (call := next(source, None)) is None:
                        break
                    window.append(self._enqueue(call))
                if not window:
                    return
                if self._settled(window[0]):
                    if poll:
                        poll()
                    yield self._value(window.popleft())
                else:
                    self._any_ended([window[0], *self._running], poll)
        finally:
            for call in window:
                self.cancel(call)

    def map(
        self, function: Callable[[T], R], items: Iterable[T], poll: Poll | None = None
    ) -> Generator[R, None, None]:
        self.nodes.require(1, poll)
        launch = partial(_task(remote.call).remote, self._code(function))
        yield from self._in_order((_Call(partial(launch, self._pack(i))) for i in items), poll)

    def scan(
        self,
        function: Callable[[Iterable[Rows]], R],
        shards: Iterable[Readable],
        poll: Poll | None = None,
    ) -> Generator[R, None, None]:
        self.nodes.require(1, poll)
        store = self.nodes.total("object_store_memory")
        # A cluster's store may serve other jobs too, and does not fill evenly.
        self._cache.capacity = int(store / (2 if self.embedded else 3))
        shards, code = list(shards), self._code(function)
        current = {shard.key for shard in shards}
        yield from self._in_order((self._scan(code, shard, current) for shard in shards), poll)

    def _scan(self, code: Any, shard: Readable, current: set[str]) -> _Call:
        cache, counts, kept = self._cache, self._counts, None

        def launch() -> Any:
            nonlocal kept
            if (kept := cache.get(shard.key)) is not None:
                counts.shards_reused += 1
                return _task(remote.scan_kept).remote(code, kept)
            counts.shards_read += 1
            counts.bytes_decoded += shard.n_bytes
            small = shard.n_bytes < 2 * self._session.inline_bytes  # the driver would keep it
            if small or not cache.make_room(shard, current):
                return _task(remote.scan).remote(code, self._pack(shard))
            cache.put(shard, None)  # holds its room
            reply, kept = _task(remote.scan_and_keep, 2).remote(code, self._pack(shard))
            return reply

        def finish(succeeded: bool) -> None:
            if succeeded and kept is not None:
                cache.put(shard, kept)
            else:
                cache.drop(shard.key)

        return _Call(launch, finish)

    def on_each_node(self, function: Callable[[], R]) -> dict[str, R]:
        """Results by a name for the node. Nodes that are lost meanwhile are left out."""
        self.nodes.require(int(self._options.cpus or 1))
        code, calls = self._code(function), {}
        for node, about in self.nodes.live().items():
            task = _task(remote.call).options(num_cpus=0, scheduling_strategy=on_node(node))
            name = f"{about['NodeManagerHostname']} (node {node[:8]})"
            calls[name] = _Call(partial(task.remote, code)).start()
        while waiting := [call for call in calls.values() if not call.future.done()]:
            self._any_ended(waiting, None)
        answered = {
            name: call
            for name, call in calls.items()
            if not isinstance(call.future.exception(), TaskUnschedulableError)
        }
        return {name: self._value(call) for name, call in answered.items()}

    def share(self, value: Any) -> Any:
        self.nodes.live()
        return ray.put(self._pack(value))

    def submit(self, function: Callable[..., Any], *args: Any) -> _Call:
        self.nodes.require(1)
        packed = [arg if isinstance(arg, ray.ObjectRef) else self._pack(arg) for arg in args]
        call = _Call(partial(_task(remote.call).remote, self._code(function), *packed))
        return self._enqueue(call)

    def wait(self, handles: Sequence[_Call], poll: Poll | None = None) -> _Call:
        while (ended := next(filter(self._settled, handles), None)) is None:
            self._any_ended(handles, poll)
        self._advance()
        return ended

    def result(self, handle: _Call) -> Any:
        return self._value(self.wait([handle]))

    def cancel(self, handle: _Call) -> None:
        if handle.finish:
            handle.finish(False)
        if handle.future.done():
            return
        with suppress(ValueError):
            self._queued.remove(handle)
        if handle.ref is not None and self._session.alive:
            ray.cancel(handle.ref)
        handle.future = futures.Future()
        handle.future.cancel()
