"""Runs a command's own checks before it is uploaded, as far as this machine can."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

from raysl.cli.submission.command_line import CommandLine
from raysl.core.errors import InputError
from raysl.data.pool.parquet_files import is_parquet
from raysl.io.listing import list_files
from raysl.io.locations import Location
from raysl.runs.job import Job
from raysl.storage.model import find_model_file

MOST_BYTES = 2**26  # of files that must be read whole


def validate(line: CommandLine) -> None:
    """The cluster may read more than we can, so inputs that are out of reach are no error."""
    with warnings.catch_warnings(action="ignore"):  # the job gives them
        if line.name == "predict":
            _predict(line.flags)
        elif line.name == "embed":
            line.local_job()
        elif line.name in ("fit", "evaluate", "sweep"):
            _training(line.name, line.local_job(), line.flags["trust"])


def _predict(flags: dict[str, Any]) -> None:
    from raysl.cli.predict import settings_of
    from raysl.workflows.plan.scans import checked_predict

    settings = settings_of(flags)
    try:
        model = find_model_file(flags["model"])
    except InputError:
        if _is_at_hand([flags["model"]], most=float("inf")):  # it is here, and holds no model
            raise
        return
    if (
        not flags["trust"]
        and _is_at_hand([model], most=float("inf"))
        and _is_at_hand([], flags["sources"])
    ):
        # These would predict rows, which may take a library that only the cluster has.
        settings |= (
            {"checked": None, "precision": None, "coverage": None} if flags["checked"] else {}
        )
        settings |= {"prior": None} if flags["prior"] == "pool" else {}
        checked_predict(flags["model"], flags["sources"], "predictions/", settings)


def _training(name: str, job: Job, trust: bool) -> None:
    from raysl.workflows.plan.checks import CHECKS
    from raysl.workflows.plan.loader import Loader

    datasets = job.evaluate.get("datasets") or []
    tables = [
        *job.labeled,
        *job.weak,
        *filter(None, [job.class_names, job.test, job.prune.get("validation")]),
    ]
    # The classes that --trust allows, like a pretrained model, may be on the cluster alone.
    if trust:
        return
    if all(isinstance(each, str) for each in datasets) and _is_at_hand(
        [*tables, *datasets], job.unlabeled
    ):
        CHECKS[name](job.changed(embed=None), trust, Loader())
    else:
        _names(name, job)


def _names(name: str, job: Job) -> None:
    """What needs no rows: the settings, and the names of methods and parameters."""
    from raysl.methods import registry
    from raysl.runs.job import parse_settings
    from raysl.workflows.evaluate.candidates import require_known
    from raysl.workflows.evaluate.problem import Protocol
    from raysl.workflows.sweep.policy import SweepSettings
    from raysl.workflows.sweep.space import methods_in

    methods: list[Any] = [job.method]
    if name != "fit":
        protocol = parse_settings(Protocol, job.evaluate, "the evaluate settings")
        if name == "sweep":
            methods += methods_in(
                parse_settings(SweepSettings, job.sweep, "the sweep settings").space
            )
        elif protocol.methods:
            methods = [
                each if isinstance(each, str) else each.get("method") for each in protocol.methods
            ]
    pairs = [(method, task) for method in map(str, methods) for task in registry.tasks_of(method)]
    require_known(job.params, [registry.find(*pair) for pair in pairs])


def _is_at_hand(whole: Iterable[Any], pools: Iterable[Any] = (), most: float = MOST_BYTES) -> bool:
    """Whether all can be listed here, and little is to be read. Parquet pools are only sampled."""
    try:
        sizes = [size for source in whole for _, size in list_files(Location.of(source))]
        files = [each for pool in pools for each in list_files(Location.of(pool))]
        return sum(sizes) + sum(each[1] for each in files if not is_parquet(*each)) <= most
    except (InputError, ImportError):
        return False
