"""The flags that commands share, and the job that they make."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from raysl.core.errors import InputError

if TYPE_CHECKING:
    from raysl.runs.job import Job

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _option(flag: str, metavar: str, help: str, *name: str, **more: Any) -> Decorator:
    return click.option(flag, *name, metavar=metavar, help=help, **more)


def once_option(flag: str, metavar: str, help: str, **more: Any) -> Decorator:
    """A flag that refuses a second value, where click would silently keep the last."""

    def only(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> str | None:
        if len(set(values)) > 1:
            raise InputError(
                f"{flag} takes one value, and was given {' and '.join(map(repr, values))}."
                + " Fit one model for each target, and --drop the others." * (flag == "--target")
            )
        return values[0] if values else None

    return _option(flag, metavar, help, multiple=True, callback=only, **more)


def _many(flag: str, metavar: str, help: str, *name: str) -> Decorator:
    return _option(flag, metavar, f"{help} Repeatable.", *name, multiple=True)


read_option = _many("--read", "NAME=VALUE", "Settle how files are read, as in decimal=','.")
id_option = once_option("--id", "COLUMN", "The column that names rows; never a feature.")
positive_option = _option(
    "--positive", "CLASS", "The class that f1 and its like score.  [default: yes, 1, or the rarer]"
)
prior_option = _option(
    "--prior", "SHARES", "The class shares to predict for: labels, pool, or as in fraud=0.01."
)
method_option = _option("--method", "NAME", "One of `raysl methods`.  [default: auto]")
resume_option = click.option("--resume", is_flag=True, help="Go on from where --out stopped.")
repeat_option = click.option(
    "--resume", is_flag=True, help="If the same command has written --out, keep and report that."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what is at --out.")
trust_option = click.option(
    "--trust", is_flag=True, help="Allow pickled members and a job's own classes; both run code."
)
talk_options = together(
    click.option("-q", "--quiet", is_flag=True, help="Print only results, warnings and errors."),
    click.option("-v", "--verbose", is_flag=True, help="Print every step, and timings."),
)
backend_options = together(
    click.option(
        "--backend",
        type=click.Choice(["auto", "local", "ray"]),
        help="Where work runs; results do not depend on it.  [default: auto]",
    ),
    _option("--address", "HOST:PORT", "The Ray cluster that this machine is a node of, or auto."),
    _option("--cpus", "N", "The most CPUs to use.", type=click.IntRange(1)),
    _option(
        "--gpus",
        "N",
        "The most GPUs to embed on; a cluster is asked for them.",
        type=click.IntRange(0),
    ),
)
media_options = together(
    _many("--text", "COLUMN", "A column of free text; most are recognised without it."),
    _many("--image", "COLUMN", "A column of paths, URIs or bytes of images."),
    _option("--image-shape", "28x28", "The numeric columns are pixels, row by row."),
    _option("--embed", "MODEL", "A pretrained model for text or images: a hub name or a folder."),
)
drop_option = _many("--drop", "COLUMN", "A column to leave out.")
# All of a job but --method, which `evaluate` takes several times.
job_options = together(
    click.argument("job_file", metavar="[JOB.yaml]", required=False),
    _many("--labeled", "FILE", "The labeled table; it may hold unlabeled rows too."),
    _many("--unlabeled", "SOURCE", "The pool: a file, folder, glob or URI."),
    _many("--weak", "FILE", "One source of labels that may be wrong, shaped like --labeled."),
    once_option("--class-names", "FILE", "Names or keywords, in the columns class and text."),
    once_option("--target", "COLUMN", "The column to predict, by name or by number from 1."),
    _option("--out", "RUN", "The run folder, or its URI."),
    once_option("--test", "FILE", "Labeled rows to score on; never trained on."),
    _many("--set", "NAME=VALUE", "A parameter of the method; the value is YAML.", "params"),
    click.option(
        "--task",
        type=click.Choice(["classification", "regression", "multilabel"]),
        help="By default it follows the method or the target.",
    ),
    id_option,
    once_option("--group", "COLUMN", "Rows that share its value share a fold."),
    once_option("--time", "COLUMN", "Held-out rows are later than those trained on."),
    drop_option,
    media_options,
    _option("--missing-label", "TEXT", "The mark of an unlabeled row, in place of the usual ones."),
    read_option,
    _option("--metric", "NAME", "A scikit-learn metric, such as balanced_accuracy."),
    positive_option,
    _option("--seed", "N", "One seed gives one model.  [default: 0]", type=int),
    backend_options,
    _option("--time-limit", "TIME", "End with what is finished by then: 90, 90s, 15m or 2h."),
    overwrite_option,
    trust_option,
    talk_options,
)


def assignments(flag: str, pairs: Iterable[str], literal: bool = False) -> dict[str, Any]:
    """``NAME=VALUE`` pairs. The values are YAML or, with ``literal``, plain text."""
    from raysl.runs.yaml_text import parse_yaml

    values = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not (name.strip() and equals):
            raise InputError(f"{flag} takes NAME=VALUE, not {pair!r}.")
        values[name.strip()] = text if literal else parse_yaml(text, f"{flag} {pair}")
    return values


def job_from(job_file: str | None, flags: dict[str, Any], **sections: dict[str, Any]) -> Job:
    """The job file under the flags that were given. ``sections`` holds a command's own flags."""
    from raysl.runs.job import Job, read_job

    def given(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if value not in (None, (), {})}

    flags = {name: value for name, value in flags.items() if name in Job.model_fields}
    flags["params"] = assignments("--set", flags.get("params", ()))
    flags["read"] = assignments("--read", flags.get("read", ()), literal=True)
    return read_job(job_file, given(flags | {k: given(v) for k, v in sections.items()}))


def scan_settings(flags: dict[str, Any], *names: str) -> dict[str, Any]:
    """For a command that takes a model over files: its backend, how to read them, and ``names``."""
    from raysl.runs.backend_choice import backend_choice

    return {
        "backend": backend_choice(
            flags["backend"] or "auto", flags["address"], flags["cpus"], flags["gpus"]
        ),
        "read": assignments("--read", flags["read"], literal=True),
        **{name: flags[name] for name in ("id", "overwrite", "trust", *names)},
    }


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as stop:
        stop.add_note("What was finished is kept: run the same command with --resume to go on.")
        raise
