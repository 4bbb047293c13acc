"""The Ray backend: members in actors, everything else in tasks."""

from __future__ import annotations

import math
import pickle
import secrets
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import ray
from ray.exceptions import TaskUnschedulableError

from raysl.backends.cache import ShardCache
from raysl.backends.counts import WorkCounts
from raysl.backends.heap import keep_freed_memory
from raysl.backends.options import RayOptions
from raysl.backends.ray import session, worker
from raysl.backends.ray.calls import Call, Calls
from raysl.backends.ray.nodes import ClusterNodes, on_node
from raysl.backends.ray.packing import Common, Packed, pack
from raysl.backends.ray.tree import merge_tree
from raysl.core.backend import Poll, Readable
from raysl.core.clock import Stage
from raysl.core.errors import InputError
from raysl.core.rows import Rows
from raysl.core.strands import Strands

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")
MANY_TASKS = 16  # from this many tasks, it pays to send shared objects once


@cache
def _task(function: Callable[..., Any], returns: int = 1, gpus: float = 0) -> Any:
    # Unless told, Ray ends a worker after each task on a GPU, and its model with it.
    kept = {"num_gpus": gpus, "max_calls": 0} if gpus else {}
    return ray.remote(num_cpus=1, max_retries=worker.RETRIES, num_returns=returns, **kept)(function)


def _same(value: T) -> T:
    return value


class RayBackend:
    """`raysl.core.backend.Backend` on Ray. The connection and the actors outlive it."""

    name = "ray"

    def __init__(self, options: RayOptions | None = None) -> None:
        self._options = options or RayOptions()
        self._counts = WorkCounts()
        keep_freed_memory()
        self._connect()

    def _connect(self) -> None:
        self._session = session.connect(self._options)
        self._session.users.add(self)
        self._nodes = ClusterNodes(self._session, self._options.wait_seconds)
        self._cache = ShardCache(0)
        self._held: WeakKeyDictionary[Any, tuple[int, Any]] = WeakKeyDictionary()
        most = self._session.embedded_cpus or self._options.cpus or math.inf
        self._calls = Calls(
            self._session, self._nodes, self._counts, lambda: self.cpus, self._room, most
        )

    def close(self) -> None:
        """Cancel unfinished tasks, free the kept shards, and soon the actors."""
        self._calls.cancel_all()
        if self._counts.actor_calls and self._session.alive:
            for actor in self._session.actors.values():
                actor.forget.remote()
        self._held.clear()
        self._session.leave(self, self._options.idle_seconds)
        self._cache = ShardCache(0)

    def counts(self) -> dict[str, Any]:
        return self._counts.as_dict()

    @property
    def nodes(self) -> ClusterNodes:
        if not self._session.alive:  # another backend has asked for another Ray meanwhile
            self._connect()
        return self._nodes

    @property
    def strands(self) -> Strands:
        self.nodes.live()
        return self._calls.strands

    @property
    def embedded(self) -> bool:
        return bool(self._session.embedded_cpus)

    @property
    def cpus(self) -> int:
        total = max(1, self.nodes.total("CPU"))
        return min(total, self._options.cpus or total)

    def _room(self) -> int:
        """The most tasks in flight. Extra ones hide latency and signal an autoscaler to grow."""
        capped = self._options.cpus and not self.embedded
        return min(2 * self.cpus, self._options.cpus or 0) if capped else 2 * self.cpus

    def _pack(self, value: Any, without: Common | None = None) -> Packed:
        packed = pack(value, same_machine=self.embedded, without=without)
        self._counts.bytes_from_driver += packed.n_bytes
        return packed

    def _code(self, function: Any, common: Common | None = None) -> Any:
        packed = self._pack((function, common.values if common else []))
        # Taken anew, since listing a folder of images can add a store's credentials to it.
        environment = pickle.dumps(worker.Environment.here(whole=self.embedded))
        code = worker.Code(secrets.randbits(63) + 1, packed, environment)
        return ray.put(code) if packed.n_bytes > self._session.inline_bytes else code

    def _for_pass(self, function: Any, items: Iterable[T]) -> tuple[Any, Callable[[T], Packed]]:
        """The code, and how to pack an item for it."""
        common = None
        if isinstance(items, Sequence) and len(items) >= MANY_TASKS:
            common = Common([items[0], items[-1]])
        return self._code(function, common), partial(self._pack, without=common)

    def train(
        self, function: Callable[[S, T], R], held: S, items: Iterable[T], poll: Poll | None = None
    ) -> list[R]:
        self.nodes.require(poll)
        if held not in self._held:
            self._held[held] = secrets.randbits(63), ray.put(self._pack(held))
        code, shared, stage = self._code(function), self._held[held], Stage()

        def training(item: Packed) -> Call:
            def launch() -> Any:
                self.nodes.require(poll)
                self._counts.actor_calls += 1
                call.node, call.actor = self.nodes.actor(call.slot or 0)
                return call.actor.train.remote(code, *shared, item)

            call = Call(launch, stage=stage)
            return call

        calls: list[Call] = []
        try:
            for item in items:
                calls.append(training(self._pack(item)))
                self._calls.for_any_actor(calls[-1])
            while waiting := [call for call in calls if not self._calls.settled(call)]:
                self._calls.any_ended(waiting, poll)
        finally:
            for call in reversed(calls):
                self._calls.cancel(call)
        self._counts.fits += len(calls)
        return [self._calls.value(call) for call in calls]

    def fit(self, jobs: Sequence[Callable[[], R]], poll: Poll | None = None) -> list[R]:
        if not jobs:
            return []
        self.nodes.require(poll)

        stage = Stage()

        def batch(index: int, code: Any) -> Call:
            def launch() -> Any:
                self.nodes.require(poll)
                self._counts.actor_calls += 1
                call.node, call.actor = self.nodes.actor(index)
                return call.actor.fit.remote(code)

            call = Call(launch, stage=stage)
            return self._calls.start(call)

        # One call an actor, so that rows which its jobs share travel once.
        count, calls = min(len(jobs), self.cpus), []
        bounds = pairwise(len(jobs) * i // count for i in range(count + 1))
        try:
            for index, (low, high) in enumerate(bounds):
                calls.append(batch(index, self._code(list(jobs[low:high]))))
            while waiting := [call for call in calls if not self._calls.settled(call)]:
                self._calls.any_ended(waiting, poll)
        finally:
            for call in calls:
                if not call.future.done():
                    self._nodes.dismiss(call.actor)  # the only way to stop a running fit
        self._counts.fits += len(jobs)
        return [member for call in calls for member in self._calls.value(call)]

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        poll: Poll | None = None,
        accelerated: float = 0.0,
    ) -> Generator[R, None, None]:
        cards, most = self._options.gpus, math.inf
        wanted = accelerated and (self.nodes.total("GPU") if cards is None else cards)
        share = float(accelerated) if wanted else 0.0
        if share and self.embedded and not self.nodes.total("GPU"):
            raise InputError(f"--gpus {cards}: this machine has no NVIDIA GPU.")
        if share:
            most = cards / share if cards else most
            poll = partial(self._await_gpu, poll)
            poll()
        self.nodes.require(poll)
        code, packed = self._for_pass(function, items)
        launch = partial(_task(worker.call_on_gpu if share else worker.call, 1, share).remote, code)
        calls = (Call(partial(launch, packed(item))) for item in items)
        yield from self._calls.in_order(calls, poll, most)

    def _await_gpu(self, poll: Poll | None) -> None:
        if poll:
            poll()
        self.nodes.require(poll, "GPU")

    def scan(
        self,
        function: Callable[[Iterable[Rows]], R],
        shards: Iterable[Readable],
        poll: Poll | None = None,
    ) -> Generator[R, None, None]:
        yield from self._calls.in_order(self._scans(function, shards, poll, in_tree=False), poll)

    def reduce(
        self,
        function: Callable[[Iterable[Rows]], R | None],
        merge: Callable[[R, R], R],
        shards: Iterable[Readable],
        poll: Poll | None = None,
    ) -> R | None:
        self.nodes.require(poll)
        started: deque[Call] = deque()
        code, merging = self._code(merge), Stage()
        merges: dict[Call, list[Call]] = {}  # per merge, the children not yet seen to finish
        blocked: dict[Call, list[Call]] = {}  # per unstarted merge, the merges below it

        def leaves() -> Generator[Call, None, None]:
            for call in self._scans(function, shards, poll, in_tree=True):
                started.append(call)
                yield call

        def branch(children: list[Call]) -> Call:
            def launch() -> Any:
                values = [child.value for child in children]
                reply, call.value = _task(worker.branch, 2).remote(code, *values)
                return reply

            call = Call(launch, stage=merging)
            blocked[call] = [child for child in children if child in merges]
            merges[call] = children
            release()
            return call

        def release() -> None:
            """A merge waits for those below it, whose values move if they start again."""
            for call, below in list(blocked.items()):
                while below and self._calls.settled(below[-1]):
                    merges.pop(below[-1]).clear()  # which frees the values that it merged
                    self._calls.value(below.pop())
                if not below:
                    del blocked[call]
                    self._calls.enqueue(call)

        ended = (started.popleft() for _ in self._calls.in_order(leaves(), poll))
        if (root := merge_tree(ended, branch)) is None:
            return None
        while blocked:
            self._calls.any_ended([below[-1] for below in blocked.values()], poll)
            release()
        self._calls.value(self.wait([root], poll))
        fetch = Call(partial(_task(worker.call).remote, self._code(_same), root.value))
        return self._calls.value(self.wait([self._calls.enqueue(fetch)], poll))

    def _scans(
        self, function: Any, shards: Iterable[Readable], poll: Poll | None, in_tree: bool
    ) -> Generator[Call, None, None]:
        self.nodes.require(poll)
        store = self.nodes.total("object_store_memory")
        # A cluster's store may serve other jobs too, and does not fill evenly.
        self._cache.capacity = int(store / (2 if self.embedded else 3))
        shards = list(shards)
        code, packed = self._for_pass(function, shards)
        current = {shard.key for shard in shards}
        return (self._scan(code, packed, shard, current, in_tree) for shard in shards)

    def _scan(
        self,
        code: Any,
        packed: Callable[[Readable], Packed],
        shard: Readable,
        current: set[str],
        in_tree: bool,
    ) -> Call:
        cache, counts, kept = self._cache, self._counts, None

        def launch() -> Any:
            nonlocal kept
            kept, keep = cache.get(shard.key), False
            if kept is not None:
                counts.shards_reused += 1
            else:
                counts.shards_read += 1
                counts.bytes_decoded += shard.n_bytes
                small = shard.n_bytes < 2 * self._session.inline_bytes  # the driver would keep it
                if keep := not small and cache.make_room(shard, current):
                    cache.put(shard, None)  # holds its room
            source = packed(shard) if kept is None else kept
            if in_tree:
                reply, call.value, blocks = _task(worker.leaf, 3).remote(code, source, keep)
            elif keep:
                reply, blocks = _task(worker.scan_and_keep, 2).remote(code, source)
            else:
                return _task(worker.scan if kept is None else worker.scan_kept).remote(code, source)
            kept = blocks if keep else kept
            return reply

        def finish(succeeded: bool) -> None:
            if succeeded and kept is not None:
                cache.put(shard, kept)
            else:
                cache.drop(shard.key)

        call = Call(launch, finish, parts=getattr(shard, "n_parts", 1))
        return call

    def on_each_node(self, function: Callable[[], R]) -> dict[str, R]:
        """Results by a name for the node. Nodes that are lost meanwhile are left out."""
        self.nodes.require()
        code, calls = self._code(function), {}
        for node, about in self.nodes.live().items():
            task = _task(worker.call).options(num_cpus=0, scheduling_strategy=on_node(node))
            name = f"{about['NodeManagerHostname']} (node {node[:8]})"
            calls[name] = self._calls.start(Call(partial(task.remote, code)))
        while waiting := [call for call in calls.values() if not call.future.done()]:
            self._calls.any_ended(waiting, None)
        answered = {
            name: call
            for name, call in calls.items()
            if not isinstance(call.future.exception(), TaskUnschedulableError)
        }
        return {name: self._calls.value(call) for name, call in answered.items()}

    def share(self, value: Any) -> Any:
        self.nodes.live()
        return ray.put(self._pack(value))

    def submit(self, function: Callable[..., Any], *args: Any) -> Call:
        self.nodes.require()
        packed = [arg if isinstance(arg, ray.ObjectRef) else self._pack(arg) for arg in args]
        call = Call(partial(_task(worker.call).remote, self._code(function), *packed))
        return self._calls.enqueue(call)

    def wait(self, handles: Sequence[Call], poll: Poll | None = None) -> Call:
        while (ended := next(filter(self._calls.settled, handles), None)) is None:
            self._calls.any_ended(handles, poll)
        self._calls.advance()
        return ended

    def result(self, handle: Call) -> Any:
        return self._calls.value(self.wait([handle]))

    def cancel(self, handle: Call) -> None:
        self._calls.cancel(handle)
