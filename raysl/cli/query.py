"""``raysl query``."""

from __future__ import annotations

from typing import Any

import click

from raysl.cli import imports, options
from raysl.cli.progress import Display


@click.command("query")
@click.argument("model", metavar="RUN_OR_MODEL")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--count", type=click.IntRange(1, 100_000), default=50, show_default=True)
@click.option("--out", metavar="FILE", required=True, help="A .csv, .parquet or .json file.")
@click.option(
    "--strategy",
    metavar="NAME",
    help="auto (the default), coverage, density, margin, least-confidence, entropy, vote-entropy, "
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
    with imports.quickly():
        from raysl.workflows.query.run import query_files

    settings = options.scan_settings(flags, "count", "strategy", "exclude", "seed")
    with Display(flags["quiet"], flags["verbose"]) as display:
        written = query_files(model, sources, out, listener=display, **settings)
    report(*written, flags["count"], out)


def report(count: int, beside: list[str], asked: int, out: str) -> None:
    from raysl.io.locations import redact

    fewer = " No other distinct row is left." if count < asked else ""
    others = "".join(f", and {name} beside it" for name in beside)
    click.echo(f"Wrote {count:,} rows to label to {redact(out)}{others}.{fewer}")
