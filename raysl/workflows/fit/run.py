"""``raysl fit``: from a job to a run folder."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from raysl.backends.threads import one_thread
from raysl.core import clock
from raysl.core.errors import InputError, RayslWarning
from raysl.core.rows import Ints
from raysl.engine.context import NO_ORACLE, RunContext
from raysl.engine.loop import Control
from raysl.ensemble.metrics import Metric, for_classes, indicators, try_metric
from raysl.io.csv_writer import write_csv
from raysl.io.locations import Location
from raysl.methods import access, registry
from raysl.methods.base.estimator import CommitteeEstimator, takes_oracle
from raysl.methods.setup.training import Training, prepare
from raysl.runs.job import Job
from raysl.runs.listener import Listener, Silent
from raysl.runs.run_folder import SUMMARY_FORMAT, RunFolder, read_marker
from raysl.storage.checkpoint import CHECKPOINT_FILE
from raysl.storage.model import MODEL_FILE, Model
from raysl.workflows.answers import answered_in_pool
from raysl.workflows.fit import suspects
from raysl.workflows.fit.class_words import class_words
from raysl.workflows.fit.pool_map import about_pool
from raysl.workflows.fit.prune_section import Pruning
from raysl.workflows.fit.records import History, write_pseudo_labels
from raysl.workflows.fit.scores import final_scores, round_scores, rounds_allowed
from raysl.workflows.holdout import Holdout
from raysl.workflows.inputs import Inputs, load_inputs, make_estimator, require_storable
from raysl.workflows.missed import missed_classes
from raysl.workflows.prior import check_prior, with_prior
from raysl.workflows.summary import finish, heard_warnings, versions
from raysl.workflows.verdict import judged


def fit_job(
    job: Job,
    *,
    resume: bool = False,
    overwrite: bool = False,
    trust: bool = False,
    listener: Listener | None = None,
) -> dict[str, Any]:
    """Run the job into its folder, and return the summary."""
    began, spent = time.monotonic(), clock.Clock()
    job.need("labeled", "target", "out")
    registry.tasks_of(job.method)  # its imports are start-up, and no part of the work
    out = Location.of(str(job.out))
    if not overwrite and read_marker(out):  # refuse a taken folder before a long read
        with RunFolder.open(out, resume=resume):
            pass
    with heard_warnings() as warned, clock.running(spent):
        fit = Fit.of(job, load_inputs(job), trust, listener or Silent())
    with RunFolder.open(out, resume=resume, overwrite=overwrite) as run:
        deadline = math.inf if job.time_limit is None else began + job.time_limit
        summary = fit.into(run, deadline, write_job=True, spent=spent)
        summary["warnings"] = list(dict.fromkeys([*warned, *summary["warnings"]]))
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
    context: RunContext | None = None  # a sweep's, which holds the members that it has trained

    @staticmethod
    def of(job: Job, inputs: Inputs, trust: bool, listener: Listener) -> Fit:
        dataset = inputs.dataset
        estimator = make_estimator(job, dataset.task, trust)
        if job.has_weak_labels and not access.takes_weak_labels(estimator):
            raise InputError(f"Only auto takes --weak and --class-names, and not {job.method}.")
        require_storable(getattr(estimator, "estimator", None), dataset.task, trust)
        if isinstance(candidates := getattr(estimator, "candidates", None), dict) and candidates:
            require_storable(list(candidates.values()), dataset.task, trust)
        known = dataset.provenance, dataset.layout
        data = prepare(estimator, dataset.X, dataset.y, inputs.pool, *known, listener.advance)
        if job.prior:
            check_prior(job.prior, data.classes, data.task)
        access.method(estimator, data)
        if takes_oracle(estimator) and data.pool.n_rows:
            raise InputError(NO_ORACLE)
        metric = for_classes(job.metric, data.classes, data.y, job.positive)
        if metric:
            try_metric(metric, data.y, data.n_classes)
        pruning = Pruning.of(job, dataset, estimator)
        validation = pruning.validation if pruning else None
        with clock.paused():  # the work is that of training, with or without test rows
            rows = inputs.test
            test = (
                Holdout.of(rows, dataset, data.labeled, validation, data.pool.weak)
                if rows
                else None
            )
        job = job.changed(task=dataset.task)
        fit = Fit(job, inputs, estimator, data, test, trust, listener, pruning)
        inputs.introduce(data.encoder, fit.notes, listener)
        if isinstance(metric, Metric):
            listener.say(f"Positive class: {metric.label} (see --positive).")
        return fit

    @property
    def notes(self) -> list[str]:
        has_folds = access.name(self.estimator) == "auto"
        return self.inputs.notes(self.data.encoder, self.data.labeled, has_folds)

    @property
    def metric(self) -> str | None:
        return for_classes(self.job.metric, self.data.classes, self.data.y, self.job.positive)

    def into(
        self,
        run: RunFolder,
        deadline: float,
        write_job: bool = False,
        spent: clock.Clock | None = None,
    ) -> dict[str, Any]:
        """Train, write the model, history and pseudo-labels, and return the summary.

        ``spent`` has counted the reading of the inputs.
        """
        began, job, estimator, data = time.monotonic(), self.job, self.estimator, self.data
        first = f"trained on the {'weak ' * data.is_weak_alone}labels alone"
        report = History(
            run, self.listener, job.as_yaml() if write_job else None, data.pool.n_rows, first
        )
        watch = partial(round_scores, data, self.test and self.test.part())
        control = Control(deadline=deadline, stop_after=job.stop_after, watch=watch, report=report)
        with (
            heard_warnings() as warned,
            clock.running(spent or clock.Clock(clock.current())) as spent,
        ):
            answered = answered_in_pool(data, estimator.backend)
            if count := len(answered):
                self.listener.say(f"{count:,} rows of the labeled files have left the pool.")
            result = access.train(
                estimator,
                data,
                control,
                checkpoint=run / CHECKPOINT_FILE,
                oracle=self.oracle,
                barred=answered,
                context=self.context,
            )
        timings = {
            "fit": time.monotonic() - began,
            "sample": result.sample_seconds,
        } | spent.totals()
        if write_job and job.time_limit is not None:
            done = job.changed(time_limit=None, stop_after=rounds_allowed(estimator))
            run.write_text("job.yaml", done.as_yaml())
        if shares := self.adjust(estimator):
            self.listener.say(shares)
        estimator.save(run / MODEL_FILE, trust=self.trust)
        with one_thread():
            table, shown = suspects.suspects(self.inputs.dataset, data, result.held_out)
        write_csv(run / suspects.FILE, table)
        write_pseudo_labels(run, estimator.pseudo_labels_, self.inputs)
        facts = {"initial": result.initial, "backend": result.backend, "suspects": shown}
        facts |= about_pool(access.model(estimator), data, result.sample)
        facts |= self._class_words(result.sample)
        summary = self._summary(result.model if self.pruning else None)
        for message in missed_classes(summary.get("test"), data.n_classes):
            warnings.warn(message, RayslWarning, stacklevel=2)
            warned.append(message)
        return summary | facts | {"warnings": warned, "timings": timings}

    def _class_words(self, sample: Any) -> dict[str, Any]:
        model = access.model(self.estimator)
        if "words" not in model.encoder.main.views():
            return {}
        with one_thread():
            labeled = model.encoder.transform(self.data.labeled.rows)
            return {"class_words": class_words(model, labeled, self.data.y, sample)}

    def in_memory(self) -> dict[str, Any]:
        """Train without a run folder, and return the summary."""
        control, options = Control(stop_after=self.job.stop_after), {"context": self.context}
        result = access.train(self.estimator, self.data, control, oracle=self.oracle, **options)
        return self._summary() | {"initial": result.initial, "warnings": [], "timings": {}}

    def adjust(self, fitted: CommitteeEstimator) -> str | None:
        """Prune the model and set its prior. Returns a sentence that states the class shares."""
        if self.pruning:
            self.pruning.apply(fitted)
        if not self.job.prior:
            return None
        record = access.record(fitted)
        model, shares = with_prior(access.model(fitted), self.job.prior, record, self.data.pool)
        access.restore(fitted, model, record)
        return shares

    def _summary(self, unpruned: Model | None = None) -> dict[str, Any]:
        estimator, data, dataset = self.estimator, self.data, self.inputs.dataset
        fit_record = access.record(estimator)
        history = estimator.history_
        summary: dict[str, Any] = {
            "format": SUMMARY_FORMAT,
            "command": "fit",
            "method": self.job.method,
            "task": data.task,
            "target": dataset.layout.target,
            "params": access.specs(estimator),
            "labeled_rows": data.n_labeled,
            "labeled_by_origin": {} if data.is_weak_alone else data.labeled.provenance.counts(),
            "unlabeled_rows": fit_record.unlabeled_rows,
            "features": dataset.layout.n_features,
            "pseudo_labeled_rows": fit_record.pseudo_labeled_rows,
            "pool_rows_used": max(
                (record.get("pool_rows_used", 0) for record in history), default=0
            ),
            "rows_scored": sum(record["rows_scored"] for record in history),
            "n_iter": estimator.n_iter_,
            "termination_condition": estimator.termination_condition_,
            "details": fit_record.details,
            "notes": self.notes,
        }
        if data.classes is not None:
            counts = indicators(data.y, data.n_classes).sum(axis=0)
            summary["classes"] = data.classes.tolist()
            summary["labeled_by_class"] = (counts * bool(data.n_labeled)).tolist()
        if isinstance(metric := self.metric, Metric):
            summary["positive"] = metric.label
        summary |= final_scores(estimator, data, self.test, metric, self.adjust, unpruned)
        summary |= judged(summary)
        if selection := fit_record.details.get("selection"):
            one_verdict = {"verdict": " ".join(summary["verdict"])}
            summary["details"] = fit_record.details | {"selection": selection | one_verdict}
        return summary | {"versions": versions()}
