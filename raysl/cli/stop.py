"""``raysl stop``."""

from __future__ import annotations

import click

from raysl.cli import result
from raysl.cli.submission.jobs import about, address_option, connect, job_argument


@click.command("stop")
@job_argument
@address_option
def command(job: str, address: str | None) -> None:
    """Stop a submitted job. It keeps its checkpoint, and resumes when submitted again."""
    jobs = connect(address)
    running = not jobs.info(job).status.is_terminal() and jobs.stop(job)
    info = jobs.follow(job)
    result.tell([info.status.value], **about(info), already_done=not running)
    if not running:
        click.echo("The job had already ended.", err=True)
