"""Catches a misspelt column before a job is uploaded."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from raysl.cli.options import job_from
from raysl.core.errors import InputError, NoSuchColumn
from raysl.io.listing import list_files
from raysl.io.locations import Location

MOST_BYTES = 2**26  # of labeled files that are read for it


def check_columns(flags: dict[str, Any]) -> None:
    """Any other fault is left to the cluster, which may read what this machine cannot."""
    from raysl.workflows.inputs import load_labeled

    try:
        job = job_from(flags.get("job_file"), flags)
        if job.target and 0 < _size(job.labeled) <= MOST_BYTES:
            if job.unlabeled and not _size(job.unlabeled):  # the other columns may be the pool's
                job = job.changed(unlabeled=[], drop=[], text=[], image=[], group=None, time=None)
            load_labeled(job)
    except NoSuchColumn:
        raise
    except InputError:
        return


def _size(sources: Any) -> int:
    """0 unless this machine sees them all."""
    with suppress(InputError):
        return sum(size for source in sources for _, size in list_files(Location.of(source)))
    return 0
