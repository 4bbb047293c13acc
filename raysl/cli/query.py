"""``raysl query``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import options
from raysl.cli.progress import Display


@click.command("query")
@click.argument("model", metavar="RUN_OR_MODEL")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--count", type=click.IntRange(1, 100_000), default=50, show_default=True)
@click.option("--out", metavar="FILE", required=True, help="A .csv or .parquet file.")
@click.option(
    "--strategy",
    metavar="NAME",
    help="margin (the default for classes), least-confidence, entropy, vote-entropy, "
    "jensen-shannon, naive, aggressive, conservative, ambiguity (regression) or random.",
)
@click.option(
    "--exclude",
    metavar="FILE",
    multiple=True,
    help="An earlier query that is still being answered. Repeatable.",
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Breaks ties.")
@options.id_option
@options.read_option
@options.backend_options
@options.overwrite_option
@options.trust_option
@options.talk_options
def command(model: str, sources: tuple[str, ...], out: str, **flags: Any) -> None:
    """Write the pool rows most worth labeling, with an empty target column.

    Fill in as many targets as you like, and pass the file to `raysl fit` as a further --labeled.
    """
    from raysl.io.locations import redact
    from raysl.workflows.query.run import query_files

    settings = options.scan_settings(flags, "count", "strategy", "exclude", "seed")
    with Display(flags["quiet"], flags["verbose"]) as display:
        count = query_files(model, sources, out, listener=display, **settings)
    fewer = " No other distinct row is left." if count < flags["count"] else ""
    click.echo(f"Wrote {count:,} rows to label to {redact(out)}.{fewer}")
