"""``raysl stop``."""

from __future__ import annotations

import click

from raysl.cli.submission.jobs import address_option, connect, job_argument


@click.command("stop")
@job_argument
@address_option
def command(job: str, address: str | None) -> None:
    """Stop a submitted job. It keeps its checkpoint, and resumes when submitted again."""
    jobs = connect(address)
    running = jobs.stop(job)
    click.echo(jobs.follow(job).status.value)
    if not running:
        click.echo("The job had already ended.", err=True)
