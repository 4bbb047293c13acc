"""A command's result on standard output: lines for a person or, with --json, one object."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TextIO

import click

_START = '{"command": '  # how the object is found in a job's log


@dataclass
class Result:
    keys: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    stream: TextIO | None = None  # with --json, the standard output that is kept for the object


_current: ContextVar[Result | None] = ContextVar("result", default=None)


def is_json() -> bool:
    return (result := _current.get()) is not None and result.stream is not None


def tell(lines: Iterable[str] = (), /, **keys: Any) -> None:
    """Print ``lines`` or, with --json, add ``keys`` to the object."""
    if result := _current.get():
        result.keys |= keys
    for line in () if is_json() else lines:
        click.echo(line)


def warn(message: str) -> None:
    """Show a warning once."""
    result = _current.get() or Result()
    if message not in result.warnings:
        result.warnings.append(message)
        click.echo(f"Warning: {message}", err=True)


def of_run(summary: dict[str, Any], out: Any, *names: str) -> dict[str, Any]:
    """The common keys from a run's summary, and its own ``names``."""
    counted = "labeled_rows", "unlabeled_rows", "pseudo_labeled_rows", "features", "compared_rows"
    return {
        "written": [out],
        "counts": {name: summary[name] for name in counted if name in summary},
        "verdict": summary["verdict"],
        "warnings": summary.get("warnings", []),
        "cut_short": summary.get("termination_condition") == "time_limit",
    } | {name: summary.get(name) for name in names}


def in_log(log: str) -> dict[str, Any] | None:
    """The object that a job printed, if it ran with --json and got that far."""
    for line in reversed(log.split("\n")):
        if _START in line:
            with suppress(ValueError):
                return dict(json.JSONDecoder().raw_decode(line, line.index(_START))[0])
    return None


def _keep_stdout(_: Any = None, __: Any = None, is_given: bool = True) -> None:
    """From here on, whatever else is printed goes to standard error."""
    if not is_given or (result := _current.get()) is None or result.stream is not None:
        return
    result.stream = stdout = sys.stdout
    if sys.stdout is sys.__stdout__:
        # Child processes and C libraries write to the descriptor. It is never given back, since
        # Ray may print until the process ends.
        stdout.flush()
        result.stream = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
    sys.stdout = sys.stderr


OPTION = click.Option(
    ["--json"],
    is_flag=True,
    expose_value=False,
    callback=_keep_stdout,
    help="Print one JSON object, and nothing else, on standard output.",
)


@contextmanager
def reported(words: list[str]) -> Iterator[None]:
    """Around the command line ``words``. Prints the object however the command ends."""
    result, stdout = Result({"command": words[0] if words else None}), sys.stdout
    token, status = _current.set(result), 0
    try:
        yield
    except click.exceptions.Exit:  # --help
        raise
    except BaseException as error:
        _keep_stdout(is_given="--json" in words)  # the parser may have failed before the flag
        status, message = _failure(error)
        result.keys["error"] = result.keys.get("error") or message
        raise
    finally:
        _current.reset(token)
        if result.stream is not None:
            sys.stdout = stdout
            click.echo(_text(result, status), result.stream)


def _failure(error: BaseException) -> tuple[int, str]:
    if isinstance(error, click.ClickException):
        return error.exit_code, error.format_message()
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return error.code, "The command failed. Standard error says why."
    return 1, f"{type(error).__name__}: {error}"


def _text(result: Result, status: int) -> str:
    from raysl.io.locations import Location, redact
    from raysl.runs.run_folder import plain

    empty: dict[str, Any] = {
        "command": None,
        "written": [],
        "counts": {},
        "verdict": [],
        "warnings": [],
    }
    keys: dict[str, Any] = empty | {"cut_short": False} | result.keys | {"exit_status": status}
    keys["written"] = [str(Location.of(path)) for path in keys["written"]]
    keys["verdict"] = list(map(redact, keys["verdict"]))
    keys["warnings"] = list(dict.fromkeys(map(redact, [*keys["warnings"], *result.warnings])))
    keys |= {"error": redact(keys["error"])} if "error" in keys else {}
    return json.dumps(plain(keys), default=str, allow_nan=False)
