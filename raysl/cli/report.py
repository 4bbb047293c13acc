"""``raysl report``."""

from __future__ import annotations

import click

from raysl.cli import imports, result


@click.command("report")
@click.argument("run", metavar="RUN")
def command(run: str) -> None:
    """Write a finished run's report.html again, from the other files in its folder."""
    with imports.quickly():
        from raysl.workflows.report import write_report

    file = write_report(run)
    result.tell([f"Wrote {file}."], written=[file])
