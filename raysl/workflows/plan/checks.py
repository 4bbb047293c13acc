"""The checks of the real commands, in process, on a sample of the pool, and writing nothing."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from raysl.core.errors import InputError
from raysl.io.locations import Location
from raysl.methods import access, registry
from raysl.runs.job import Job
from raysl.runs.listener import Silent
from raysl.runs.run_folder import MARKER, RunFolder
from raysl.workflows.evaluate.comparison import Contest
from raysl.workflows.evaluate.run import check, contests_of
from raysl.workflows.fit.run import Fit
from raysl.workflows.plan.loader import Loader

if TYPE_CHECKING:
    from raysl.workflows.sweep.run import Sweeping


def checked_fit(job: Job, trust: bool, load: Loader) -> Fit:
    job.need("labeled", "target", "out")
    registry.tasks_of(job.method)
    fit = Fit.of(job, load(job), trust, Silent())
    # Some limits depend on the size of the pool.
    access.method(fit.estimator, replace(fit.data, pool=load.loaded[-1][1].pool))
    return fit


def checked_contests(job: Job, trust: bool, load: Loader) -> list[Contest]:
    contests, _ = contests_of(job, trust, Silent(), load)
    for contest in contests:
        check(contest)
    return contests


def checked_sweep(job: Job, trust: bool, load: Loader) -> Sweeping:
    from raysl.workflows.sweep.run import sweeping_of  # Optuna is slow to import

    return sweeping_of(job, trust, Silent(), load)


CHECKS = {"fit": checked_fit, "evaluate": checked_contests, "sweep": checked_sweep}


def refuse_taken(out: str, kind: str, resume: bool, overwrite: bool) -> None:
    """Open a stand-in with the same names, which refuses what the run folder would."""
    folder = Location.of(out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a run needs a folder.")
    with tempfile.TemporaryDirectory(prefix="raysl-plan-") as stand_in:
        for file, info in folder.entries() if folder.exists() else ():
            if info.is_file and (file.name == MARKER or not file.name.startswith(".")):
                Path(stand_in, file.name).write_bytes(
                    file.read_bytes() if file.name == MARKER else b""
                )
        try:
            with RunFolder.open(stand_in, resume=resume, overwrite=overwrite, kind=kind):
                pass
        except InputError as error:
            raise InputError(str(error).replace(stand_in, str(folder))) from None
