"""``raysl query``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from raysl.cli import imports, options, result
from raysl.cli.progress import Display
from raysl.schema.names import how_many

if TYPE_CHECKING:
    from raysl.workflows.query.sheet import Written


@click.command("query")
@click.argument("model", metavar="RUN_OR_MODEL")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--count", type=click.IntRange(1, 100_000), default=50, show_default=True)
@click.option("--out", metavar="FILE", required=True, help="A .csv, .parquet or .json file.")
@click.option(
    "--strategy",
    metavar="NAME",
    help="auto (the default), coverage, density, variance, margin, least-confidence, "
    "entropy, vote-entropy, "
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
@options.repeat_option
@options.overwrite_option
@options.trust_option
@options.talk_options
def command(model: str, sources: tuple[str, ...], out: str, **flags: Any) -> None:
    """Write the pool rows most worth labeling, with an empty target column.

    Fill in as many targets as you like, and pass the file to `raysl fit` as a further --labeled.
    """
    with imports.quickly():
        from raysl.workflows.query.run import query_files

    settings = options.scan_settings(flags, "count", "strategy", "exclude", "seed", "resume")
    with Display(flags["quiet"], flags["verbose"]) as display:
        written = query_files(model, sources, out, listener=display, **settings)
    report(written, flags["count"], out)
    result.tell(settling=written.settling)


def report(written: Written, asked: int, out: str) -> None:
    from raysl.io.locations import Location, redact

    rows = f"{how_many(written.rows, 'row')} to label"
    did = f"Kept the sheet of {rows} at" if written.already_done else f"Wrote {rows} to"
    fewer = " No other distinct row is left." if written.rows < asked else ""
    others = "".join(f", and {name} beside it" for name in written.beside)
    result.tell(
        [*written.verdict, f"{did} {redact(out)}{others}.{fewer}"],
        written=[out, *(Location.of(out).parent / name for name in written.beside)],
        counts={"rows": written.rows, "asked": asked},
        verdict=written.verdict,
        already_done=written.already_done,
    )
