"""The ``raysl`` program: finds the command, and turns its errors into exit statuses."""

from __future__ import annotations

import errno
import importlib
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from raysl.cli import result
from raysl.core.errors import InputError, Interrupted, RayslWarning, RunError
from raysl.core.version import __version__

CLUSTER_COMMANDS = ("submit", "jobs", "status", "logs", "stop", "fetch")
COMMANDS = (
    *("fit", "predict", "evaluate", "sweep", "sample", "query", "embed", "distill", "calibrate"),
    *("plan", "report", "inspect", "methods"),
    *CLUSTER_COMMANDS,
)


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        command = importlib.import_module(f"raysl.cli.{name}").command
        if result.OPTION not in command.params:
            command.params.append(result.OPTION)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["raysl.words"] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with result.reported(ctx.meta["raysl.words"]):
            return self._invoke(ctx)

    def _invoke(self, ctx: click.Context) -> Any:
        try:
            with _sigterm_interrupts(), _plain_warnings():
                return super().invoke(ctx)
        except InputError as error:
            _fail(f"Error: {error}", error, 2)
        except RunError as error:
            _fail(f"Error: {error}", error, 1)
        except KeyboardInterrupt as error:
            _fail("Stopped.", error, 1)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            _fail(f"Error: the disk is full: {error}", error, 1)


def _fail(message: str, error: BaseException, status: int) -> None:
    from raysl.io.locations import redact

    notes = getattr(error, "__notes__", [])
    click.echo(text := redact("\n".join([message, *notes])), err=True)
    result.tell(error=text.removeprefix("Error: "))
    sys.exit(status)


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    """Every file is written atomically, so it is safe to unwind from wherever the signal lands."""

    def interrupt(*_: Any) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # let the clean-up finish
        raise Interrupted

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    def show(message: Any, *_: Any, **__: Any) -> None:
        result.warn(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", RayslWarning)
        warnings.showwarning = show
        yield


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="raysl")
def program() -> None:
    """Semi-supervised learning with committees, on Ray.

    \b
    raysl fit --labeled few.csv --unlabeled pool/ --target species --out runs/first
    raysl predict runs/first new.csv --out predictions.csv
    """


def main() -> None:
    program(prog_name="raysl")
