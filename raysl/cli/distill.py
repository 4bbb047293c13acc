"""``raysl distill``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import options, result
from raysl.cli.progress import Display


@click.command("distill")
@click.argument("model", metavar="RUN_OR_MODEL")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", metavar="RUN", required=True, help="The student's run folder, or its URI.")
@click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, help="One seed gives one student."
)
@options.id_option
@options.read_option
@options.backend_options
@options.repeat_option
@options.overwrite_option
@options.trust_option
@options.talk_options
def command(model: str, sources: tuple[str, ...], out: str, **flags: Any) -> None:
    """Train a small, fast model that imitates the given one on a pool."""
    from raysl.io.locations import Location
    from raysl.workflows.distill import distill_files

    with Display(flags["quiet"], flags["verbose"]) as display:
        summary = distill_files(
            model, sources, out, listener=display, **options.scan_settings(flags, "seed", "resume")
        )
    verb = "Kept" if summary["already_done"] else "Wrote"
    result.tell(
        [*summary["verdict"], f"{verb} {Location.of(out)}: model.raysl, report.html."],
        **result.of_run(summary, out, "agreement", "rmse_to_teacher", "speedup", "already_done"),
    )
