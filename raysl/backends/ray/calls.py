"""Calls on their way through Ray: queued, awaited, tried again and cancelled."""

from __future__ import annotations

import math
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

import ray
from ray.exceptions import ActorUnschedulableError, ObjectLostError, RayActorError, RayError

from raysl.backends.counts import WorkCounts
from raysl.backends.ray import worker
from raysl.backends.ray.nodes import ClusterNodes
from raysl.backends.ray.session import Session, in_worker
from raysl.core.backend import Poll
from raysl.core.clock import Stage
from raysl.core.errors import RunError
from raysl.core.strands import Strands

# Polling interval: delays a time limit, but each poll takes CPU from the workers.
POLL_SECONDS = 0.25


@dataclass(eq=False)
class Call:
    launch: Callable[[], Any]  # starts it, or starts it again, and returns its reference
    finish: Callable[[bool], None] | None = None  # told whether it succeeded
    stage: Stage = field(default_factory=Stage)  # which it shares with those that run beside it
    parts: int = 1
    ref: Any = None
    future: futures.Future[worker.Reply] = field(default_factory=futures.Future)
    attempts: int = 0
    slot: int | None = None  # the number of its actor, if any free one may take it
    actor: Any = None
    node: str = ""  # the actor's
    value: Any = None  # in a tree of merges, the reference of its result


class Calls:
    """``room`` says how many tasks may be in flight, and ``cpus`` how many can run."""

    def __init__(
        self,
        session: Session,
        nodes: ClusterNodes,
        counts: WorkCounts,
        cpus: Callable[[], int],
        room: Callable[[], int],
        most_cpus: float,
    ) -> None:
        self._session, self._nodes, self._counts = session, nodes, counts
        self._cpus, self._room, self._most_cpus = cpus, room, most_cpus
        self._queued: deque[Call] = deque()
        self._running: dict[futures.Future[Any], Call] = {}
        self._for_actors: deque[Call] = deque()
        self._busy_slots: dict[int, Call] = {}
        self._started: dict[futures.Future[Any], Call] = {}  # tasks and calls of actors
        self.strands = Strands(self._pause)
        # Calls report here, so the driver's cost per task is independent of the tasks in flight.
        self._ended: SimpleQueue[futures.Future[Any]] = SimpleQueue()

    def start(self, call: Call) -> Call:
        """Start it at once, or start it again."""
        call.ref = call.launch()
        call.attempts += 1
        call.future = call.ref.future()
        self._started[call.future] = call
        call.future.add_done_callback(self._ended.put)
        return call

    def any_ended(self, calls: Sequence[Call], poll: Poll | None) -> None:
        self.strands.wait(lambda: any(call.future.done() for call in calls), poll)
        self._check(poll)

    def _check(self, poll: Poll | None) -> None:
        if poll:
            poll()
        if not self._session.alive:
            raise RunError("Ray was shut down while raysl was waiting for it.")
        self.advance()

    def _pause(self, poll: Poll | None) -> None:
        """Until any call ends, or for a moment.

        It waits in Python: ``ray.wait`` would replace the exception of a signal handler.
        """
        if self._ended.empty():
            self._nodes.require(poll)
            if in_worker():  # which gives up its CPU only inside Ray's own wait
                ray.wait([call.ref for call in self._started.values()], timeout=POLL_SECONDS)
            else:
                with suppress(Empty):
                    self._release(self._ended.get(timeout=POLL_SECONDS))
        self._check(poll)

    def _release(self, future: futures.Future[Any]) -> None:
        self._running.pop(future, None)
        if (call := self._started.pop(future, None)) is None or call.slot is None:
            return
        if self._busy_slots.get(call.slot) is call and call.future is future:
            del self._busy_slots[call.slot]
            if not future.done() or future.exception():  # before it is given another call
                self._nodes.dismiss(call.actor)

    def advance(self) -> None:
        while not self._ended.empty():
            self._release(self._ended.get())
        while self._queued and len(self._running) < self._room():
            call = self.start(self._queued.popleft())
            self._running[call.future] = call
            self._counts.tasks += 1
        while self._for_actors and len(self._busy_slots) < self._cpus():
            call = self._for_actors[0]
            call.slot = next(slot for slot in count() if slot not in self._busy_slots)
            self.start(call)  # a wait for a worker may raise, which must cost no slot and no call
            self._busy_slots[call.slot] = self._for_actors.popleft()
        self._nodes.note_backlog(bool(self._for_actors) and self._cpus() < self._most_cpus)

    def for_any_actor(self, call: Call) -> None:
        """Each actor gets one call at a time, so that none waits behind a slow one."""
        self._for_actors.append(call)
        self.advance()

    def enqueue(self, call: Call) -> Call:
        self._queued.append(call)
        self.advance()
        return call

    def value(self, call: Call) -> Any:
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
            call.launch = object  # it may refer to the call, which would then outlive its use
        counts = self._counts
        (counts.actor_pids if call.actor else counts.task_pids).add(reply.pid)
        counts.nodes[reply.node] += 1
        counts.busy_seconds += reply.seconds
        call.stage.add(reply.cpu_seconds, call.parts)
        for warning in reply.warnings:
            warnings.warn(warning.rebuild(), stacklevel=1)  # type: ignore[call-overload]
        if reply.failure:
            raise reply.failure.rebuild()
        assert reply.value is not None
        counts.bytes_to_driver += reply.value.n_bytes
        return reply.value.open()

    def settled(self, call: Call) -> bool:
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
        if isinstance(lost, ActorUnschedulableError) and self._nodes.avoid(call.node):
            call.attempts -= 1  # it never ran
        if call.attempts > worker.RETRIES:
            return True
        if call.finish:
            call.finish(False)
        self._nodes.live(fresh=True)
        if call.slot is None:
            self.start(call)
        else:
            self._release(call.future)
            call.future = futures.Future()
            self._for_actors.appendleft(call)
            self.advance()
        return False

    def in_order(
        self, calls: Iterable[Call], poll: Poll | None, most: float = math.inf
    ) -> Generator[Any, None, None]:
        window: deque[Call] = deque()
        source, has_more, stage = iter(calls), True, Stage()

        def can_start() -> bool:
            # Run ahead of a slow task, but hold a bounded number of results.
            has_room = len(self._running) < min(self._room(), most)
            return has_more and (not window or (has_room and len(window) < 8 * self._cpus()))

        try:
            while True:
                self.advance()
                while can_start():
                    if has_more := (call := next(source, None)) is not None:
                        call.stage = stage
                        window.append(self.enqueue(call))
                if not window:
                    return
                if self.settled(window[0]):
                    if poll:
                        poll()
                    yield self.value(window.popleft())
                else:
                    self.strands.wait(lambda: window[0].future.done() or can_start(), poll)
        finally:
            for call in window:
                self.cancel(call)

    def cancel(self, handle: Call) -> None:
        if handle.finish:
            handle.finish(False)
        if handle.future.done():
            return
        for queue in self._queued, self._for_actors:
            with suppress(ValueError):
                queue.remove(handle)
        if handle.ref is not None and handle.slot is None and self._session.alive:
            ray.cancel(handle.ref)
        self._release(handle.future)  # ending its actor is the only way to stop a running fit
        handle.future = futures.Future()
        handle.future.cancel()

    def cancel_all(self) -> None:
        self.strands.cancel_all()
        for call in (*self._queued, *self._running.values()):
            self.cancel(call)
        self._nodes.note_backlog(False)
