"""Pieces of a driver's work that go on side by side, each waiting for its own tasks.

Only one runs at a time, and it gives way only when it waits, so they need no locks.
"""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, Generic, TypeVar

from greenlet import getcurrent, greenlet

from raysl.core import clock

R = TypeVar("R")
# Called while waiting. It raises to abandon the work, whose unfinished part is then cancelled.
Poll = Callable[[], None]


class Strand(Generic[R]):
    """A call that has been begun."""

    def __init__(self, strands: Strands, call: Callable[[], R]) -> None:
        self._strands = strands
        self._call: Callable[[], R] | None = call
        self._value: R
        self.error: Exception | None = None
        self.is_done = False
        parent = clock.current().tick()
        self.clock = clock.Clock(parent, parent.path)

    def run(self) -> None:
        call, self._call = self._call, None
        assert call is not None
        try:
            with clock.running(self.clock):
                self._value = call()
        except Exception as error:
            self.error = error
        except BaseException:
            self.error = CancelledError()
            raise
        finally:
            self.is_done = True

    def result(self, poll: Poll | None = None) -> R:
        self._strands.first([self], poll)
        waiter = clock.current().tick()
        waiter.path = max(waiter.path, self.clock.path)
        if self.error is not None:
            raise self.error
        return self._value

    def cancel(self) -> None:
        self._strands.cancel(self)


class Strands:
    """``idle`` blocks until a task ends. Without it, a strand runs when its result is asked for."""

    def __init__(self, idle: Callable[[Poll | None], None] | None = None) -> None:
        self._idle = idle
        self._runners: dict[Strand[Any], greenlet] = {}
        self._waiting: dict[greenlet, Callable[[], bool]] = {}

    def begin(self, call: Callable[[], R]) -> Strand[R]:
        strand = Strand(self, call)
        if self._idle:

            def run() -> None:
                try:
                    strand.run()
                finally:
                    self._runners.pop(strand, None)

            self._runners[strand] = runner = greenlet(run)
            self._waiting[runner] = lambda: True
        return strand

    def first(self, strands: list[Strand[R]], poll: Poll | None = None) -> Strand[R]:
        """One of ``strands`` that has ended."""
        if not self._idle and not any(strand.is_done for strand in strands):
            strands[0].run()
        self.wait(lambda: any(strand.is_done for strand in strands), poll)
        return next(strand for strand in strands if strand.is_done)

    def wait(self, is_ready: Callable[[], bool], poll: Poll | None = None) -> None:
        """Let the others go on until ``is_ready()``."""
        current = getcurrent()
        is_strand = current in self._runners.values()
        while not is_ready():
            if poll:
                poll()
            if is_strand and current.parent is not None:
                self._waiting[current] = is_ready
                with clock.paused():
                    current.parent.switch()
            elif not self._resume() and self._idle:
                self._idle(poll)

    def _resume(self) -> bool:
        """Run each strand that can go on, up to its next wait. False if none could."""
        ready = [runner for runner, is_ready in self._waiting.items() if is_ready()]
        for runner in ready:
            if self._waiting.pop(runner, None):
                runner.parent = getcurrent()
                with clock.paused():
                    runner.switch()
        return bool(ready)

    def cancel(self, strand: Strand[R]) -> None:
        if (runner := self._runners.pop(strand, None)) is not None:
            self._waiting.pop(runner, None)
            runner.parent = getcurrent()
            runner.throw()  # which cancels its tasks on the way out
        if not strand.is_done:
            strand.error, strand.is_done = CancelledError(), True

    def cancel_all(self) -> None:
        while self._runners:
            self.cancel(next(iter(self._runners)))
