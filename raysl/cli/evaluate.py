"""``raysl evaluate``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from raysl.cli import options, result
from raysl.cli.progress import Display

if TYPE_CHECKING:
    from raysl.runs.job import Job

# The flags of a job's ``evaluate`` section that `raysl sweep` takes too.
FOLD_FLAGS = ("folds", "repeats", "labeled_fraction", "group", "time", "metrics", "fan_out")
fold_options = options.together(
    click.option("--folds", type=int, metavar="K", help="Folds.  [default: 5]"),
    click.option("--repeats", type=int, metavar="N", help="Times to split afresh.  [default: 1]"),
    click.option(
        "--labeled-fraction",
        type=float,
        metavar="F",
        help="Keep this fraction of the training labels, and move the other rows to the pool.",
    ),
    click.option(
        "--also",
        "metrics",
        metavar="METRIC",
        multiple=True,
        help="A further metric to record. Repeatable.",
    ),
    click.option(
        "--fan-out/--no-fan-out",
        default=None,
        help="Spread each fold's own work over the cluster.  [default: if it scans a large pool]",
    ),
)


@click.command("evaluate")
@options.job_options
@click.option(
    "--method",
    "methods",
    metavar="NAME",
    multiple=True,
    help="One of `raysl methods`. Repeatable.  [default: auto]",
)
@click.option(
    "--dataset",
    "datasets",
    metavar="FILE",
    multiple=True,
    help="A table to evaluate on apart from the others, for ranks across them. Repeatable.",
)
@fold_options
@options.resume_option
def command(job_file: str | None, **flags: Any) -> None:
    """Cross-validate methods, and test whether the pool helps them.

    Each method runs beside itself without the pool, and beside the best usual model on the
    labels alone. Flags override the job file.
    """
    job = job_of(job_file, flags)
    from raysl.io.locations import redact
    from raysl.workflows.evaluate.conclusions import evaluation_lines
    from raysl.workflows.evaluate.run import evaluate_job

    with options.resumable(), Display(flags["quiet"], flags["verbose"]) as display:
        switches = {name: flags[name] for name in ("resume", "overwrite", "trust")}
        summary = evaluate_job(job, listener=display, **switches)
    written = f"Wrote {redact(job.out)}: folds.csv, report.html, summary.json."
    result.tell(
        [*evaluation_lines(summary), written],
        **result.of_run(summary, job.out, "datasets", "across"),
    )


def job_of(job_file: str | None, flags: dict[str, Any]) -> Job:
    section = {name: flags[name] for name in (*FOLD_FLAGS, "methods", "datasets")}
    job = options.job_from(job_file, flags, evaluate=section)
    job.need("out")
    return job
