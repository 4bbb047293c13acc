"""``raysl calibrate``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import options, result
from raysl.cli.progress import Display

_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
promise_options = options.together(
    options.once_option("--checked", "FILE", "Labeled random rows of the source, not trained on."),
    click.option(
        "--precision",
        type=_SHARE,
        help="Add `accepted`, for the rows that have this precision with 95% confidence.",
    ),
    click.option("--positive", metavar="CLASS", help="With --precision, accept only this class."),
    click.option(
        "--coverage",
        type=_SHARE,
        help="Add `classes`, or `lower` and `upper`, which hold the truth for this share of rows.",
    ),
)


@click.command("calibrate")
@click.argument("model", metavar="RUN_OR_MODEL")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", metavar="RUN", required=True, help="The new run folder, or its URI.")
@promise_options
@options.id_option
@options.read_option
@options.backend_options
@options.repeat_option
@options.overwrite_option
@options.trust_option
@options.talk_options
def command(model: str, sources: tuple[str, ...], out: str, **flags: Any) -> None:
    """Save a model with a rule that keeps a promise, from checked rows of the source."""
    from raysl.io.locations import Location
    from raysl.methods.deciding.promising import trade_lines
    from raysl.workflows.calibrate import calibrate_files

    settings = options.scan_settings(
        flags, "checked", "precision", "positive", "coverage", "resume"
    )
    with Display(flags["quiet"], flags["verbose"]) as display:
        summary = calibrate_files(model, sources, out, listener=display, **settings)
    verb = "Kept" if summary["already_done"] else "Wrote"
    written = f"{verb} {Location.of(out)}: model.raysl, report.html, summary.json."
    promise = {key: value for key, value in summary["promise"].items() if key != "checked_ids"}
    result.tell(
        [*summary["verdict"], *trade_lines(promise), written],
        **result.of_run(summary, out, "already_done")
        | {"counts": {"checked_rows": promise["checked_rows"]}},
        promise=promise | {"covers": promise["is_of_source"], "differs_in": None},
    )
