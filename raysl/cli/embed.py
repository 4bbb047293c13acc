"""``raysl embed``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import options, result
from raysl.cli.progress import Display


@click.command("embed")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--out", metavar="FOLDER", required=True, help="For Parquet parts; a path or a URI.")
@options.media_options
@options.id_option
@options.drop_option
@options.read_option
@options.backend_options
@options.resume_option
@options.overwrite_option
@options.talk_options
def command(sources: tuple[str, ...], out: str, **flags: Any) -> None:
    """Write a source with its text or images as the vectors of a pretrained model.

    The output has the other columns, and `embedding`.
    """
    job = options.job_from(None, flags)
    job.need("embed")

    from raysl.io.locations import redact
    from raysl.workflows.embed import embed_files

    with options.resumable(), Display(flags["quiet"], flags["verbose"]) as display:
        rows = embed_files(sources, out, job, flags["resume"], flags["overwrite"], display)
    line = f"Wrote {rows:,} embeddings to {redact(out)}."
    result.tell([line], written=[out], counts={"rows": rows})
