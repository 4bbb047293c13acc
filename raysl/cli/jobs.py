"""``raysl jobs``."""

from __future__ import annotations

from datetime import datetime

import click

from raysl.cli import result
from raysl.cli.submission.jobs import PREFIX, about, address_option, connect


@click.command("jobs")
@address_option
def command(address: str | None) -> None:
    """List a cluster's raysl jobs, the oldest first: id, state, start and output."""
    found = [job for job in connect(address).all() if job.submission_id.startswith(PREFIX)]
    for job in found:
        began = f"{datetime.fromtimestamp((job.start_time or 0) / 1000):%Y-%m-%d %H:%M}"
        out = (job.metadata or {}).get("out", "")
        result.tell([f"{job.submission_id:<24} {job.status.value:<10} {began}  {out}".rstrip()])
    result.tell(jobs=list(map(about, found)), counts={"jobs": len(found)})
    if not found:
        click.echo("This cluster has no raysl job.", err=True)
