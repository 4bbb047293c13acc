"""The best trial on all of the rows, and its scores on rows that the search never saw."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from raysl.backends.threads import one_thread
from raysl.engine.loop import Control
from raysl.ensemble.metrics import Metric
from raysl.methods import access
from raysl.methods.base.specs import to_spec
from raysl.runs.job import Job
from raysl.runs.listener import Listener
from raysl.runs.run_folder import RunFolder
from raysl.storage.checkpoint import CHECKPOINT_FILE
from raysl.storage.model import Model
from raysl.workflows.answers import answered_in_pool
from raysl.workflows.evaluate.candidates import NOT_SETTINGS, Entrant
from raysl.workflows.evaluate.fold import oracle, training
from raysl.workflows.evaluate.fold_cache import FoldCache
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.fit.prune_section import Pruning
from raysl.workflows.fit.run import Fit
from raysl.workflows.holdout import Holdout
from raysl.workflows.inputs import Inputs

BEST_FILE = "best.yaml"


@dataclass(frozen=True, eq=False)
class Refit:
    problem: Problem
    inputs: Inputs
    job: Job
    trust: bool
    listener: Listener

    def of(self, candidate: Entrant, backend: Any) -> Fit:
        """With ``labeled_fraction`` it hides labels as the folds did, or it would have no pool."""
        problem, dataset = self.problem, self.inputs.dataset
        whole = problem.hidden(problem.targets.whole())
        estimator, data, rows = training(problem, candidate, whole)
        dataset = replace(dataset.take(rows), y=problem.targets.shown(whole, rows))
        inputs = replace(self.inputs, dataset=dataset)
        job = self.job.changed(method=access.name(estimator), task=problem.task, stop_after=None)
        if isinstance(problem.metric, Metric):
            job = job.changed(positive=str(problem.metric.label))
        pruning = Pruning.of(job, dataset, estimator)
        validation = pruning.validation if pruning else None
        return Fit(
            job,
            inputs,
            estimator.set_params(backend=backend),
            data,
            Holdout.of(inputs.test, dataset, data.labeled, validation, data.pool.weak)
            if inputs.test
            else None,
            self.trust,
            self.listener,
            pruning=pruning,
            oracle=oracle(problem, candidate, rows),
        )

    def run(
        self, fit: Fit, key: str, run: RunFolder | None, fold_cache: FoldCache
    ) -> dict[str, Any]:
        """Train ``fit``, whose candidate has ``key``, and return its summary."""
        if run is None:
            return fit.in_memory()
        if fold_cache.get("refitted") != key:  # further trials have found a better one
            (run / CHECKPOINT_FILE).delete()
            fold_cache.put("refitted", key)
        return fit.into(run, math.inf)

    def best_job(self, method: str, params: dict[str, Any]) -> Job:
        """A job for `raysl fit` with the settings of the best trial."""
        protocol = self.problem.protocol
        return self.job.changed(
            method=method,
            params=to_spec({k: v for k, v in params.items() if k not in NOT_SETTINGS}),
            group=protocol.group,
            time=protocol.time,
            task=self.problem.task,
            sweep={},
            evaluate={},
            out=None,
            time_limit=None,
        )


def trained(fit: Fit) -> Model:
    options = {"oracle": fit.oracle, "barred": answered_in_pool(fit.data, fit.estimator.backend)}
    access.train(fit.estimator, fit.data, Control(), warn=False, **options)
    fit.adjust(fit.estimator)
    return access.model(fit.estimator)


def add_rival(scores: dict[str, Any], name: str, best: Fit, rival: Model) -> None:
    """Add the rival's test scores, and what ``best`` gains on them, to ``scores``."""
    assert best.test
    with one_thread():
        before, after = map(best.test.output, (rival, access.model(best.estimator)))
    found = best.test.compare({"labels_only": before, "final": after}, best.metric)
    for into, values in (scores, found), (scores.get("chosen"), found.get("chosen")):
        if values and into is not None:
            into[name], into[f"gain_on_{name}"] = values["labels_only"], values["gain"]
            into[f"gain_on_{name}_interval"] = values["gain_interval"]
