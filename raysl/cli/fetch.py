"""``raysl fetch``."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from raysl.cli import result
from raysl.cli.submission.jobs import about, address_option, connect, job_argument, launch
from raysl.core.errors import InputError

if TYPE_CHECKING:
    from raysl.backends.ray.jobs import Jobs


@click.command("fetch")
@job_argument
@address_option
@click.option("--out", metavar="FOLDER", required=True, help="A folder on this machine.")
@click.option("--overwrite", is_flag=True, help="Replace files of the same names in that folder.")
def command(job: str, address: str | None, out: str, overwrite: bool) -> None:
    """Copy a job's run folder, or its other output, to this machine."""
    from raysl.cli.submission import transfer
    from raysl.io.locations import Location

    if not (place := Location.of(out)).is_local:
        raise InputError("--out must be a folder on this machine.")
    folder = Path(place.path)
    taken = f"{folder} is no empty folder. Choose another, or pass --overwrite."
    if folder.is_file():
        raise InputError(taken)
    jobs = connect(address)
    info = jobs.info(job)
    if not (written := (info.metadata or {}).get("out")):
        raise InputError(f"Job {job} names no output. Only those of `raysl submit` with --out do.")
    if not info.status.is_terminal():
        raise InputError(f"Job {job} has not ended. Wait for it with `raysl logs --follow`.")
    source, direct = Location.of(written), False
    with suppress(InputError):  # the cluster may have credentials that this machine lacks
        direct = not source.is_local and source.exists()
    fill = partial(transfer.copy, source) if direct else partial(_through_cluster, jobs, written)
    keep = not overwrite and any(folder.glob("*"))
    if (count := transfer.receive(folder, fill, keep)) is None:
        raise InputError(f"{taken} Its files are not those of job {job}.")
    if is_partial := info.status != "SUCCEEDED":
        result.warn(f"the job is {info.status.value}, so its output is partial.")
    result.tell(
        [f"{folder} already holds {source}." if keep else f"Copied {source} to {folder}."],
        **about(info),
        written=[out],
        counts={"files": count},
        cut_short=is_partial,
        already_done=keep,
    )


def _through_cluster(jobs: Jobs, written: str, folder: Path) -> None:
    from raysl.cli.submission import transfer
    from raysl.cli.submission.bundle import Bundle
    from raysl.cli.submission.request import Request

    helper = launch(jobs, "fetch", Bundle(Request({}, True, {}, fetch=written), click.echo), [], {})
    failed, log = jobs.follow(helper).status != "SUCCEEDED", jobs.logs(helper)
    jobs.delete(helper)
    if failed:
        raise InputError(log.strip()[-2000:].removeprefix("Error: "))
    transfer.unpack(log, folder)
