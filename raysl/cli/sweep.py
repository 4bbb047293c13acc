"""``raysl sweep``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from raysl.cli import options, result
from raysl.cli.evaluate import FOLD_FLAGS, fold_options
from raysl.cli.progress import Display

if TYPE_CHECKING:
    from raysl.runs.job import Job

SWEEP_FLAGS = ("trials", "parallel", "sampler", "pruner", "nested", "storage", "study")


@click.command("sweep")
@options.job_options
@options.method_option
@click.option(
    "--space",
    metavar="NAME=VALUES",
    multiple=True,
    help="What to search: 'estimator=[knn, tree]' or 'growth={low: 1, high: 50}'. Repeatable.  "
    "[default: members for auto, else the method's own space]",
)
@click.option("--trials", type=int, metavar="N", help="Trials in all.  [default: 40, or the grid]")
@click.option(
    "--parallel",
    type=int,
    metavar="N",
    help="Trials that may run at once.  [default: grows with the campaign]",
)
@click.option(
    "--sampler",
    type=click.Choice(["tpe", "random", "grid"]),
    help="[default: random for members, else tpe]",
)
@click.option(
    "--pruner",
    type=click.Choice(["median", "none"]),
    help="Whether to give up on a trial that trails after a few folds.  [default: median]",
)
@click.option("--nested", type=int, metavar="K", help="Also score the search on K outer folds.")
@click.option("--storage", metavar="URL", help="A database for the study, in place of the journal.")
@click.option("--study", metavar="NAME", help="Its name there.  [default: the run folder's]")
@fold_options
@options.resume_option
def command(job_file: str | None, **flags: Any) -> None:
    """Search with Optuna for a better committee, or for a named method's parameters.

    Flags override the job file. To continue a finished campaign, raise --trials and pass --resume.
    """
    job = job_of(job_file, flags)
    from raysl.io.locations import redact
    from raysl.workflows.sweep.conclusions import campaign_lines
    from raysl.workflows.sweep.run import sweep_job

    with options.resumable(), Display(flags["quiet"], flags["verbose"]) as display:
        switches = {name: flags[name] for name in ("resume", "overwrite", "trust")}
        summary = sweep_job(job, listener=display, **switches)
    written = f"Wrote {redact(job.out)}: model.raysl, best.yaml, trials.csv, report.html."
    keys, search = result.of_run(summary, job.out, "method", "outcome", "scores"), summary["search"]
    keys["counts"]["trials"] = search["trials"]
    keys["cut_short"] |= search["termination_condition"] == "time_limit"
    keys |= {name: search[name] for name in ("against_plain", "best", "termination_condition")}
    result.tell([*campaign_lines(summary), written], **keys)


def job_of(job_file: str | None, flags: dict[str, Any]) -> Job:
    search = {name: flags[name] for name in SWEEP_FLAGS}
    folds = {name: flags[name] for name in FOLD_FLAGS}
    job = options.job_from(job_file, flags, evaluate=folds, sweep=search)
    job.need("labeled", "target", "out")
    if space := options.assignments("--space", flags["space"]):
        written = job.sweep.get("space")
        space = (written if isinstance(written, dict) else {}) | space
        job = job.changed(sweep=job.sweep | {"space": space})
    return job
