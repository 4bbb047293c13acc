"""Checks that a cluster can do a job, before any of it is done."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

from raysl.backends import versions
from raysl.backends.open import means_cluster, open_backend
from raysl.core.errors import InputError
from raysl.data.pool.parquet_files import is_parquet
from raysl.io.listing import list_files
from raysl.io.locations import Location

# Ray unpacks a job's working directory below a folder of this name, and deletes it later.
_JOB_FOLDER = f"{os.sep}runtime_resources{os.sep}working_dir_files{os.sep}"


def check_cluster(choice: Any, pools: Iterable[Any] = (), out: Any = None) -> None:
    """Raise `InputError` unless every node can read ``pools`` and ``out`` will last."""
    if out is not None and _JOB_FOLDER in str(Location.of(out)):
        raise InputError(
            f"The output {Location.of(out).name!r} would be written into the job's temporary "
            "folder, which Ray deletes. Give --out a URI such as s3://bucket/run, or an "
            "absolute path on a shared disk."
        )
    if not means_cluster(choice):
        return
    # The first and last file of a pool show whether a node has the mount or the credentials.
    samples = [file for pool in pools if pool is not None for file in _ends(pool)]
    folder = os.getcwd()
    with open_backend(choice) as backend:
        answers = backend.on_each_node(partial(_inspect, samples))
    os.chdir(folder)  # nodes that share a machine have each replaced the job's folder by now
    ours, strict = versions.installed(), not os.environ.get(versions.ANY_VERSIONS)
    for node, (theirs, unreadable) in answers.items():
        if differing := versions.differences(ours, theirs, strict):
            raise InputError(
                f"{node} has {', '.join(differing)}, unlike the node that runs the job. "
                "Start all nodes from one image, or use `raysl submit --install`."
            )
        if unreadable:
            raise InputError(
                f"{node} cannot read the pool: {unreadable}. Workers read it themselves, so put "
                "it in an object store or on a disk that every node mounts, and give the nodes "
                "its credentials (or pass yours with `raysl submit --env NAME`)."
            )


def _ends(pool: Any) -> list[Location]:
    """Workers open only Parquet files. Other formats come to them from the driver."""
    files = list_files(Location.of(pool))
    return [file for file, size in files[:1] + files[1:][-1:] if is_parquet(file, size)]


def _inspect(files: list[Location]) -> tuple[versions.Versions, str | None]:
    try:
        for file in files:
            with file.reading_errors(), file.open_input() as stream:
                stream.read(1)
    except (InputError, ImportError) as error:
        return versions.installed(), str(error)
    return versions.installed(), None
