"""``raysl status``."""

from __future__ import annotations

import time
from datetime import timedelta

import click

from raysl.cli import result
from raysl.cli.progress import stage_in
from raysl.cli.submission.jobs import about, address_option, connect, job_argument, why_failed
from raysl.runs.uploads import with_original_paths


@click.command("status")
@job_argument
@address_option
def command(job: str, address: str | None) -> None:
    """Print a submitted job's state: PENDING, RUNNING, SUCCEEDED, FAILED or STOPPED.

    The stage of a running job, and the time that it has left, go to standard error.
    """
    jobs = connect(address)
    info = jobs.info(job)
    result.tell([info.status.value], **about(info), stage=None, result=None)
    if result.is_json() and info.status.is_terminal():
        result.tell(result=result.in_log(with_original_paths(jobs.logs(job))))
    if info.status == "FAILED":
        result.tell(verdict=[why_failed(info)])
    if info.start_time:
        seconds = ((info.end_time or time.time() * 1000) - info.start_time) // 1000
        took = f"{'Took' if info.end_time else 'So far'} {timedelta(seconds=max(seconds, 0))}."
        click.echo(f"{took} {why_failed(info)}" if info.status == "FAILED" else took, err=True)
    if info.status == "RUNNING" and (stage := stage_in(jobs.logs(job))):
        result.tell(stage=stage)
        click.echo(f"Stage: {stage}.", err=True)
