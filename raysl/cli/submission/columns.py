"""Catches a misspelt column before a job is uploaded."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from raysl.cli.options import job_from
from raysl.core.errors import InputError, NoSuchColumn
from raysl.io.listing import list_files
from raysl.io.locations import Location

MOST_BYTES = 2**26  # larger labeled files are not checked


def check_columns(flags: dict[str, Any]) -> None:
    """Raise `NoSuchColumn`. Other errors are ignored: the cluster may read more than we can."""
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
    """The total bytes of ``sources``, or 0 if this machine cannot list them all."""
    with suppress(InputError):
        return sum(size for source in sources for _, size in list_files(Location.of(source)))
    return 0
