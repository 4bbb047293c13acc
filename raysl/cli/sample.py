"""``raysl sample``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import imports, options
from raysl.cli.progress import Display
from raysl.cli.query import report


@click.command("sample")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--count", type=click.IntRange(1, 100_000), default=50, show_default=True)
@options.once_option("--target", "COLUMN", "The name of the column to fill in.", required=True)
@click.option("--out", metavar="FILE", required=True, help="A .csv, .parquet or .json file.")
@click.option(
    "--strategy",
    metavar="NAME",
    help="coverage, variance (the default for values and short texts), or random (a fair sample).",
)
@click.option(
    "--task",
    type=click.Choice(["classification", "regression", "multilabel"]),
    help="What the labels will be: classes (the default), values or tags.",
)
@click.option(
    "--exclude",
    metavar="FILE",
    multiple=True,
    help="Rows to avoid, such as an earlier sample or the labeled file. Repeatable.",
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Another gives other rows.")
@options.media_options
@options.id_option
@options.drop_option
@options.read_option
@options.backend_options
@options.repeat_option
@options.overwrite_option
@options.talk_options
def command(
    sources: tuple[str, ...], out: str, count: int, strategy: str | None, **flags: Any
) -> None:
    """Write the first rows to label, which cover the pool. No model is needed.

    Fill in the target column, and pass the file to `raysl fit` as --labeled. A .json file is for
    Label Studio.
    """
    with imports.quickly():
        from raysl.workflows.query.run import sample_files

    job = options.job_from(None, flags)
    with Display(flags["quiet"], flags["verbose"]) as display:
        asked = {name: flags[name] for name in ("exclude", "resume", "overwrite")}
        written = sample_files(sources, out, job, count, strategy, listener=display, **asked)
    report(written, count, out)
