"""``raysl logs``."""

from __future__ import annotations

import click

from raysl.cli import result
from raysl.cli.submission import jobs
from raysl.runs.uploads import with_original_paths


@click.command("logs")
@jobs.job_argument
@jobs.address_option
@click.option("-f", "--follow", is_flag=True, help="Wait for the end, and exit as the job did.")
def command(job: str, address: str | None, follow: bool) -> None:
    """Print a submitted job's log."""
    cluster = jobs.connect(address)
    if follow:
        jobs.follow(cluster, job, with_log=True)
        return
    info, log = cluster.info(job), with_original_paths(cluster.logs(job))
    result.tell(**jobs.about(info), log=log)
    if not result.is_json():
        click.echo(log, nl=False)
