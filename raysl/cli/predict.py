"""``raysl predict``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import imports, options, result
from raysl.cli.calibrate import promise_options
from raysl.cli.progress import Display


@click.command("predict")
@click.argument("model", metavar="RUN_OR_MODEL")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="FILE_OR_FOLDER",
    required=True,
    help="A .csv, .csv.gz or .parquet file, or a folder of parts; a path or a URI.",
)
@click.option("--probabilities", is_flag=True, help="Add a column for each class.")
@click.option(
    "--format",
    type=click.Choice(["parquet", "csv", "csv.gz"]),
    help="The format of a folder's parts.  [default: parquet]",
)
@click.option("--explain", is_flag=True, help="Add `reasons` and `similar` labeled rows.")
@promise_options
@options.prior_option
@options.id_option
@options.read_option
@options.backend_options
@options.resume_option
@options.overwrite_option
@options.trust_option
@options.talk_options
def command(model: str, sources: tuple[str, ...], out: str, **flags: Any) -> None:
    """Predict every row of files, folders, globs or URIs, in order.

    The columns are the id (or the row number), the prediction, and its confidence or spread.
    """
    with imports.quickly():
        from raysl.workflows.predict.run import predict_files
    imports.spare_pandas()

    settings = settings_of(flags)
    with options.resumable(), Display(flags["quiet"], flags["verbose"]) as display:
        done = predict_files(model, sources, out, listener=display, **settings)
    written = f"Wrote {done['rows'] - done['skipped']:,} predictions to {done['out']}."
    result.tell(
        [*done["lines"], written],
        written=[out],
        counts={name: done[name] for name in ("rows", "skipped")},
        verdict=done["lines"],
        promise=done["promise"],
    )


def settings_of(flags: dict[str, Any]) -> dict[str, Any]:
    deciding = "prior", "checked", "precision", "positive", "coverage"
    return options.scan_settings(flags, "probabilities", "format", "resume", "explain", *deciding)
