"""``raysl report``."""

from __future__ import annotations

import click

from raysl.cli import imports


@click.command("report")
@click.argument("run", metavar="RUN")
def command(run: str) -> None:
    """Write a finished run's report.html again, from the other files in its folder."""
    with imports.quickly():
        from raysl.workflows.report import write_report

    click.echo(f"Wrote {write_report(run)}.")
