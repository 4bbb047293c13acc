"""Progress on standard error: a bar on a terminal, plain lines elsewhere."""

from __future__ import annotations

import re
import sys
import time
from typing import Any, Self

import click

LINE_SECONDS = 1.0  # the least time between plain lines, once there are many steps
FOLD_LINE_SECONDS = 10.0  # the least time between plain lines that count folds
WORTH_TELLING = 5.0  # seconds left
_LINE = re.compile(r"^([a-z][a-z ]* [\d,]+/[\d,]+)(?:: .*?)?(?: \((about [^()]+ left)\))?$", re.M)


def duration(seconds: float) -> str:
    for unit, size in ("days", 86_400), ("h", 3_600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:,.{int(seconds < 10 * size)}f} {unit}"
    return f"{max(seconds, 1):.0f} s"


def stage_in(log: str) -> str | None:
    """The last stage that a job's plain lines tell of, with the time that it had left then."""
    found = _LINE.findall(log)
    return ", ".join(filter(None, found[-1])) if found else None


class Display:
    """A `raysl.runs.listener.Listener`, used in a ``with`` block."""

    def __init__(self, quiet: bool = False, verbose: bool = False) -> None:
        self._quiet, self._verbose = quiet, verbose
        self._bar: Any = None
        self._tasks: dict[str, Any] = {}
        self._began: dict[str, tuple[float, int]] = {}  # a stage's first step that was seen
        self._done: dict[str, int] = {}
        self._next_line = 0.0
        self._next_fold_line = time.monotonic() + FOLD_LINE_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def say(self, line: str) -> None:
        if not self._quiet:
            click.echo(line, file=sys.stderr)

    def advance(self, unit: str, done: int, total: int, detail: str = "") -> None:
        if self._quiet:
            return
        left = self._left(unit, done, total)
        if sys.stderr.isatty() and not self._verbose:
            self._draw(unit, done, total, f"{detail}{left}".strip())
        elif unit == "fold" and not self._verbose:  # one fold's score is noise, so only count
            if done == total or time.monotonic() > self._next_fold_line:
                self._next_fold_line = time.monotonic() + FOLD_LINE_SECONDS
                self.say(f"{unit} {done:,}/{total:,}{left}")
        elif self._verbose or total <= 50 or done == total or time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + LINE_SECONDS
            self.say(f"{unit} {done:,}/{total:,}{': ' if detail else ''}{detail}{left}")

    def _left(self, unit: str, done: int, total: int) -> str:
        """At the pace since the stage's first step here, so that resumed steps do not count."""
        now = time.monotonic()
        if done <= self._done.get(unit, done):  # a stage may come again
            self._began[unit] = now, done
        self._done[unit], (since, first) = done, self._began[unit]
        seconds = (now - since) * (total - done) / (done - first) if done > first else 0.0
        return f" (about {duration(seconds)} left)" if seconds >= WORTH_TELLING else ""

    def _draw(self, unit: str, done: int, total: int, detail: str) -> None:
        from rich import console, progress

        if self._bar is None:
            self._bar = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(bar_width=24),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.fields[detail]}", markup=False),
                console=console.Console(stderr=True),
                redirect_stdout=False,
            )
            self._bar.start()
        if unit not in self._tasks:
            self._tasks[unit] = self._bar.add_task(unit, total=total, detail=detail)
        self._bar.update(self._tasks[unit], completed=done, total=total, detail=detail)
