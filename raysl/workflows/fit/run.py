"""``raysl fit``: from a job to a run folder."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError, RayslWarning
from raysl.core.members import Predictor
from raysl.core.rows import Ints
from raysl.engine.context import NO_ORACLE
from raysl.engine.loop import Control
from raysl.ensemble.metrics import Metric, for_classes, try_metric
from raysl.io.csv_writer import write_csv
from raysl.io.locations import Location
from raysl.methods import access
from raysl.methods.base.estimator import CommitteeEstimator, takes_oracle
from raysl.methods.base.training import Training, prepare
from raysl.runs.job import Job
from raysl.runs.listener import Listener, Silent
from raysl.runs.run_folder import SUMMARY_FORMAT, RunFolder, read_marker
from raysl.storage.checkpoint import CHECKPOINT_FILE, is_of_first_release
from raysl.storage.model import MODEL_FILE, pseudo_labeled_rows
from raysl.workflows.answers import copies_in_pool, known_rows
from raysl.workflows.fit import suspects
from raysl.workflows.fit.pool_map import about_pool
from raysl.workflows.fit.prune_section import Pruning
from raysl.workflows.fit.records import History, write_pseudo_labels
from raysl.workflows.fit.scores import final_scores, round_scores, rounds_allowed
from raysl.workflows.holdout import Holdout
from raysl.workflows.inputs import Inputs, load_inputs, make_estimator, require_storable
from raysl.workflows.missed import missed_classes
from raysl.workflows.prior import check_prior, with_prior
from raysl.workflows.summary import finish, heard_warnings, versions


def fit_job(
    job: Job,
    *,
    resume: bool = False,
    overwrite: bool = False,
    trust: bool = False,
    listener: Listener | None = None,
) -> dict[str, Any]:
    """Run the job into its folder, and return the summary."""
    began = time.monotonic()
    job.need("labeled", "target", "out")
    out = Location.of(str(job.out))
    if not overwrite and read_marker(out):  # refuse a taken folder before a long read
        with RunFolder.open(out, resume=resume):
            pass
    inputs = load_inputs(job)
    if not inputs.pool:
        inputs.dataset.refuse_doubtful_minus_one()
    older = resume and is_of_first_release(out / CHECKPOINT_FILE)
    fit = Fit.of(job, inputs, trust, listener or Silent(), older)
    with RunFolder.open(out, resume=resume, overwrite=overwrite) as run:
        deadline = math.inf if job.time_limit is None else began + job.time_limit
        summary = fit.into(run, deadline, write_job=True)
        summary["timings"]["total"] = time.monotonic() - began
        finish(run, summary)
    return summary


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit that has passed every check that can be made before training."""

    job: Job
    inputs: Inputs
    estimator: CommitteeEstimator
    data: Training
    test: Holdout | None
    trust: bool
    listener: Listener
    pruning: Pruning | None = None
    oracle: Callable[[Ints], Any] | None = None  # a sweep's hidden labels

    @staticmethod
    def of(job: Job, inputs: Inputs, trust: bool, listener: Listener, older: bool = False) -> Fit:
        dataset = inputs.dataset
        estimator = make_estimator(job, dataset.task, trust)
        access.as_first_release(estimator, older)
        require_storable(getattr(estimator, "estimator", None), dataset.task, trust)
        if isinstance(own := getattr(estimator, "candidates", None), dict) and own:
            require_storable(list(own.values()), dataset.task, trust)
        data = prepare(estimator, dataset.X, dataset.y, inputs.pool, listener.advance)
        data = data.with_groups(dataset.groups)
        if job.prior:
            check_prior(job.prior, data.classes)
        access.method(estimator, data)
        if takes_oracle(estimator) and data.pool.n_rows:
            raise InputError(NO_ORACLE)
        metric = for_classes(job.metric, data.classes, data.y, job.positive)
        if metric:
            try_metric(metric, data.y, data.n_classes)
        test = Holdout.of(inputs.test, data) if inputs.test else None
        pruning = Pruning.of(job, dataset, estimator)
        inputs.introduce(data.encoder, listener)
        if isinstance(metric, Metric):
            listener.say(f"Positive class: {metric.label} (see --positive).")
        job = job.changed(task=dataset.task)
        return Fit(job, inputs, estimator, data, test, trust, listener, pruning)

    @property
    def metric(self) -> str | None:
        return for_classes(self.job.metric, self.data.classes, self.data.y, self.job.positive)

    def into(self, run: RunFolder, deadline: float, write_job: bool = False) -> dict[str, Any]:
        """Train, write the model, history and pseudo-labels, and return the summary."""
        began, job, estimator, data = time.monotonic(), self.job, self.estimator, self.data
        report = History(run, self.listener, job.as_yaml() if write_job else None, data.pool.n_rows)
        watch = partial(round_scores, data, self.test)
        control = Control(deadline=deadline, stop_after=job.stop_after, watch=watch, report=report)
        known = known_rows(self.inputs.dataset, data)
        with heard_warnings() as heard:
            answered = copies_in_pool(self.inputs.dataset, data, known, estimator.backend)
            if count := len(answered):
                self.listener.say(f"{count:,} rows of the labeled files have left the pool.")
            facts = access.train(
                estimator,
                data,
                control,
                checkpoint=run / CHECKPOINT_FILE,
                oracle=self.oracle,
                known=known,
                barred=answered,
            )
        timings = {"fit": time.monotonic() - began, "sample": facts.pop("sample_seconds")}
        if write_job and job.time_limit is not None:
            done = job.changed(time_limit=None, stop_after=rounds_allowed(estimator))
            run.write_text("job.yaml", done.as_yaml())
        unpruned = None
        if self.pruning:
            unpruned, pruned = access.model(estimator).predictor, self.pruning(estimator)
            access.restore(estimator, access.model(pruned), access.about(pruned))
        if job.prior:
            about = access.about(estimator)
            model, said = with_prior(access.model(estimator), job.prior, about, data.pool)
            access.restore(estimator, model, about)
            self.listener.say(said)
        estimator.save(run / MODEL_FILE, trust=self.trust)
        with one_thread():
            table, facts["suspects"] = suspects.suspects(
                self.inputs.dataset, data, facts.pop("held_out")
            )
        write_csv(run / suspects.FILE, table)
        write_pseudo_labels(run, estimator.pseudo_labels_, self.inputs)
        sample = facts.pop("sample")
        facts |= about_pool(access.model(estimator), data, sample)
        summary = self._summary(unpruned)
        for message in missed_classes(summary.get("test")):
            warnings.warn(message, RayslWarning, stacklevel=2)
            heard.append(message)
        return summary | facts | {"warnings": heard, "timings": timings}

    def in_memory(self) -> dict[str, Any]:
        """Train without a run folder, and return the summary."""
        facts = access.train(self.estimator, self.data, Control(), oracle=self.oracle)
        return self._summary() | {"initial": facts["initial"], "warnings": [], "timings": {}}

    def _summary(self, unpruned: Predictor | None = None) -> dict[str, Any]:
        estimator, data, dataset = self.estimator, self.data, self.inputs.dataset
        history = estimator.history_
        summary = {
            "format": SUMMARY_FORMAT,
            "command": "fit",
            "method": self.job.method,
            "task": data.task,
            "target": dataset.layout.target,
            "params": access.specs(estimator),
            "labeled_rows": len(data.y),
            "unlabeled_rows": access.about(estimator)["unlabeled_rows"],
            "features": dataset.layout.n_features,
            "pseudo_labeled_rows": pseudo_labeled_rows(history),
            "pool_rows_used": max((own.get("pool_rows_used", 0) for own in history), default=0),
            "rows_scored": sum(record["rows_scored"] for record in history),
            "n_iter": estimator.n_iter_,
            "termination_condition": estimator.termination_condition_,
            "details": access.about(estimator)["details"],
            "notes": [*dataset.notes, *data.encoder.notes],
        }
        if data.classes is not None:
            summary["classes"] = data.classes.tolist()
            summary["labeled_by_class"] = np.bincount(data.y).tolist()
        if isinstance(metric := self.metric, Metric):
            summary["positive"] = metric.label
        scores = final_scores(estimator, self.test, metric, unpruned)
        return summary | scores | {"versions": versions()}
