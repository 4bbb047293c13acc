"""Accounts of CPU time: all the work, and the critical path that unlimited cores would leave."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(eq=False)
class Clock:
    """Of one strand of the driver's work, with its tasks. All are CPU seconds."""

    parent: Clock | None = None
    path: float = 0.0
    work: float = 0.0  # with that of the strands that it began
    driver: float = 0.0  # the part of ``work`` outside tasks
    alone: float = 0.0  # the part of ``work`` outside those strands
    _mark: float = field(default_factory=time.process_time)

    def tick(self) -> Clock:
        """Count what this process has done since the last tick or skip."""
        seconds = time.process_time() - self._mark
        self._mark += seconds
        self.path += seconds
        self.add(seconds, in_driver=True)
        return self

    def totals(self) -> dict[str, float]:
        # However many strands it has, the driver is one process.
        return {"work": self.work, "critical_path": max(self.path, self.driver)}

    def skip(self) -> None:
        self._mark = time.process_time()

    def add(self, seconds: float, in_driver: bool = False) -> None:
        self.alone += seconds
        clock: Clock | None = self
        while clock:
            clock.work += seconds
            clock.driver += seconds * in_driver
            clock = clock.parent


_current: ContextVar[Clock] = ContextVar("clock")


def current() -> Clock:
    if (clock := _current.get(None)) is None:
        _current.set(clock := Clock())
    return clock


@contextmanager
def paused() -> Iterator[None]:
    """For a block whose time is counted elsewhere."""
    clock = current().tick()
    try:
        yield
    finally:
        clock.skip()


@contextmanager
def running(clock: Clock) -> Iterator[Clock]:
    with paused():
        token = _current.set(clock)
        clock.skip()
        try:
            yield clock
        finally:
            clock.tick()
            _current.reset(token)


class Stage:
    """Tasks that could all run at once, so that only the longest adds to the path."""

    def __init__(self) -> None:
        self._clock, self._longest = current(), 0.0

    def add(self, seconds: float, parts: int = 1) -> None:
        """With more cores, the task would have been so many ``parts``."""
        self._clock.add(seconds)
        self._clock.path += max(seconds / parts - self._longest, 0)
        self._longest = max(self._longest, seconds / parts)
