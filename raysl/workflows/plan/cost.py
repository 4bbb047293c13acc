"""CPU time as a value, how it is measured, and how it grows with rows."""

from __future__ import annotations

import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from raysl.backends.threads import swap_environment
from raysl.core import clock

STEP = 4  # between the sizes of trials
# The share of a trial's time that is taken to grow with its rows, if no other trial shows it,
# and the least that two may show: noise must not flatten a curve that is followed a long way.
USUAL_SHARE, LEAST_SHARE = 0.6, 0.3


@dataclass(frozen=True)
class Cost:
    """CPU seconds: all of them, and those that unlimited cores would leave."""

    work: float = 0.0
    path: float = 0.0

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.work + other.work, self.path + other.path)

    def __sub__(self, other: Cost) -> Cost:
        return Cost(max(self.work - other.work, 0), max(self.path - other.path, 0))

    def __mul__(self, factor: float) -> Cost:
        return Cost(self.work * factor, self.path * factor)

    def __or__(self, other: Cost) -> Cost:
        """Both, side by side."""
        return Cost(self.work + other.work, max(self.path, other.path))

    def copies(self, count: float) -> Cost:
        """So many, side by side."""
        return Cost(self.work * count, self.path * min(count, 1))


@dataclass(frozen=True)
class Estimate:
    likely: Cost = Cost()
    most: Cost = Cost()
    more_bytes: float = 0.0  # than the trials held
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(cost: Cost, more_bytes: float = 0.0) -> Estimate:
        return Estimate(cost, cost, more_bytes)

    def __add__(self, other: Estimate) -> Estimate:
        held, notes = max(self.more_bytes, other.more_bytes), self.notes + other.notes
        return Estimate(self.likely + other.likely, self.most + other.most, held, notes)

    def __or__(self, other: Estimate) -> Estimate:
        both = self + other
        likely, most = self.likely | other.likely, self.most | other.most
        return Estimate(likely, most, both.more_bytes, both.notes)

    def copies(self, count: float, at_most: float | None = None) -> Estimate:
        most = self.most.copies(count if at_most is None else at_most)
        return Estimate(self.likely.copies(count), most, self.more_bytes, self.notes)


@contextmanager
def stopwatch() -> Iterator[Callable[[], Cost]]:
    """Gives a function that returns the cost since its last call."""
    with clock.running(spent := clock.Clock()):
        last = Cost()

        def lap() -> Cost:
            nonlocal last
            before, last = last, Cost(spent.tick().work, spent.totals()["critical_path"])
            return last - before

        yield lap


def timed(call: Callable[[], object]) -> Cost:
    with stopwatch() as lap:
        call()
        return lap()


@dataclass(frozen=True)
class Curve:
    """Costs at some numbers of rows, the fewest first. It goes on straight from the last."""

    points: list[tuple[int, Cost]]

    @staticmethod
    def climb(
        measure: Callable[[int], Cost], first: tuple[int, Cost], most: int, seconds: float
    ) -> Curve:
        """Add trials of ever more rows, for as long as they fit into ``seconds``."""
        curve, end = Curve([first]), time.process_time() + seconds
        while (last := curve.points[-1][0]) < most:
            sizes = (min(last * step, most) for step in (STEP, 2))
            fitting = (n for n in sizes if curve.at(n).work < end - time.process_time())
            if (rows := next(fitting, None)) is None:
                break
            curve.points.append((rows, measure(rows)))
        return curve

    def at(self, rows: float) -> Cost:
        count, cost = self.points[-1]
        share, apart = USUAL_SHARE, [each for each in self.points if 2 * each[0] <= count]
        if apart and cost.work:
            fewer, less = apart[-1]
            share = min(max((1 - less.work / cost.work) / (1 - fewer / count), LEAST_SHARE), 1)
        return cost * (1 + share * (rows / count - 1)) if count else cost


@contextmanager
def scratch_cache() -> Iterator[None]:
    """A trial must neither fill the user's cache nor be sped up by an earlier one."""
    with tempfile.TemporaryDirectory(prefix="raysl-plan-") as folder:
        before = swap_environment({"RAYSL_CACHE": folder})
        try:
            yield
        finally:
            swap_environment(before)


def peak_bytes() -> int:
    """The most memory that this process has held."""
    with suppress(OSError):  # Linux's getrusage counts the peak of the parent too
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{os.getpid()}/status").read_text()):
            return int(found[1]) * 1024
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
