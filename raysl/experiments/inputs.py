"""From a job to its data and its estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.data.dataset import Dataset, load_dataset
from raysl.data.pool import open_pool
from raysl.estimators import registry
from raysl.estimators.base import CommitteeEstimator
from raysl.estimators.members import listed
from raysl.experiments.job import Job
from raysl.experiments.preflight import check_cluster
from raysl.learners.names import make_learner


@dataclass(frozen=True, eq=False)
class Inputs:
    dataset: Dataset  # the labelled files, with any unlabeled rows in them
    pool: Pool | None
    test: Dataset | None


def load_inputs(job: Job, group: str | None = None) -> Inputs:
    """Read the labelled and test files, and check the pool's schemas."""
    job.need("labeled", "target")
    check_cluster(job.backend_choice(), pools=job.unlabeled, out=job.out)
    tasks = list(registry.tasks_of(job.method))
    task = job.task or (tasks[0] if len(tasks) == 1 else None)
    options: dict[str, Any] = {
        "target": job.target,
        "id": job.id,
        "drop": job.drop,
        "missing_label": job.missing_label,
        "read": job.read,
    }
    dataset = load_dataset(job.labeled, task=task, group=group, **options)
    pool = open_pool(job.unlabeled, dataset.layout) if job.unlabeled else None
    test = None
    if job.test:
        test = load_dataset([job.test], task=dataset.task, like=dataset, **options)
    return Inputs(dataset, pool, test)


def make_estimator(job: Job, task: str, trust: bool = False) -> CommitteeEstimator:
    """The job's method with its parameters, seed, metric and backend."""
    params = {"random_state": job.seed, "backend": job.backend_choice()}
    if job.metric and "scoring" in registry.find(job.method, task)._get_param_names():
        params["scoring"] = job.metric
    return registry.build(job.method, task, params | job.params, trust)


def require_storable(estimator: CommitteeEstimator, trust: bool) -> None:
    """Refuse, before any training, members that the model file could not hold."""
    given = getattr(estimator, "estimator", None)
    for member in [] if given is None or trust else listed(given):
        if not isinstance(member, str) and not getattr(
            make_learner(member, estimator._task), "storable", True
        ):
            raise InputError(
                f"A {type(member).__name__} member can only be saved as a pickle, which runs code "
                "when it is loaded. Pass --trust to save it so, or choose another estimator."
            )
