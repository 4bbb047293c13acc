"""``raysl fit``: from a job to a run folder."""

from __future__ import annotations

import math
import platform
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sklearn.base import clone

from raysl.backends.open import open_backend
from raysl.backends.threads import one_thread
from raysl.core.errors import InputError, RayslWarning
from raysl.core.members import Predictor
from raysl.core.pool import Pool
from raysl.core.rows import Ints, count_rows, take_rows
from raysl.core.version import __version__
from raysl.data.describe import describe
from raysl.data.files import Location
from raysl.data.known_rows import KnownRows
from raysl.data.pool import ids_at
from raysl.engine.context import NO_ORACLE
from raysl.engine.loop import Control, Progress
from raysl.ensemble.diversity import summarise
from raysl.ensemble.validation import try_metric
from raysl.estimators.base import CommitteeEstimator, takes_oracle
from raysl.estimators.baseline import BaselineClassifier, BaselineRegressor
from raysl.estimators.training import Training, prepare
from raysl.experiments.answers import copies_in_pool, known_rows
from raysl.experiments.holdout import Holdout
from raysl.experiments.inputs import Inputs, load_inputs, make_estimator, require_storable
from raysl.experiments.job import Job
from raysl.experiments.listener import Listener, Silent
from raysl.experiments.pruning import Pruning
from raysl.experiments.report import write_report
from raysl.experiments.run_folder import RunFolder, read_marker
from raysl.learners.committee import Committee
from raysl.storage.checkpoint import CHECKPOINT_FILE
from raysl.storage.model import MODEL_FILE

SUMMARY_FORMAT = 1
DIVERSITY_ROWS = 500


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
    fit = Fit.of(job, inputs, trust, listener or Silent())
    with RunFolder.open(out, resume=resume, overwrite=overwrite) as run:
        deadline = math.inf if job.time_limit is None else began + job.time_limit
        summary = fit.into(run, deadline, write_job=True)
        summary["timings"]["total"] = time.monotonic() - began
        finish(run, summary)
    return summary


def finish(run: RunFolder, summary: dict[str, Any]) -> None:
    """Write the report and then the summary, whose presence means that the run is whole."""
    run.sync()
    write_report(run.location, summary)
    run.write_json("summary.json", summary)


def versions() -> dict[str, str]:
    found = {"raysl": __version__, "python": platform.python_version()}
    names = ("numpy", "scipy", "scikit-learn", "pyarrow", "numba", "ray", "optuna")
    return found | {name: metadata.version(name) for name in names}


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
    def of(job: Job, inputs: Inputs, trust: bool, listener: Listener) -> Fit:
        dataset = inputs.dataset
        estimator = make_estimator(job, dataset.task, trust)
        require_storable(estimator, trust)
        data = prepare(estimator, dataset.X, dataset.y, inputs.pool)
        estimator._method(data)
        if takes_oracle(estimator) and data.pool.n_rows:
            raise InputError(NO_ORACLE)
        if job.metric:
            try_metric(job.metric, data.y, data.n_classes)
        test = Holdout.of(inputs.test, data) if inputs.test else None
        pruning = Pruning.of(job, dataset, estimator)
        for line in describe(dataset, data.encoder):
            listener.say(line)
        for note in (*dataset.notes, *data.encoder.notes):
            listener.say(f"Note: {note}")
        if inputs.pool:
            listener.say(f"Pool: {inputs.pool.n_rows:,} rows.")
        job = job.changed(task=dataset.task)
        return Fit(job, inputs, estimator, data, test, trust, listener, pruning)

    def into(self, run: RunFolder, deadline: float, write_job: bool = False) -> dict[str, Any]:
        """Train, write the model, history and pseudo-labels, and return the summary."""
        began, job, estimator = time.monotonic(), self.job, self.estimator
        written = -1

        def report(progress: Progress, rounds: int) -> None:
            nonlocal written
            records = zip(progress.history, progress.seconds, strict=True)
            lines = [record | {"seconds": seconds} for record, seconds in records]
            if written < 0:  # only now is it certain that a resume was not refused
                (run / "summary.json").delete()
                run.start_history(lines)
                if write_job:
                    run.write_text("job.yaml", job.text())
                if lines:
                    self.listener.say(f"Resuming after round {len(lines)}.")
                elif rounds and self.data.pool.n_rows:  # the first round may be a long one
                    self.listener.advance("round", 0, rounds, "trained on the labels alone")
            elif len(lines) > written:
                run.append_history(lines[-1])
                self.listener.advance("round", len(lines), rounds, _detail(lines[-1]))
            written = len(lines)

        control = Control(
            deadline=deadline, stop_after=job.stop_after, watch=self._watch, report=report
        )
        known = known_rows(self.inputs.dataset, self.data)
        with heard_warnings() as heard:
            facts = estimator._train(
                self.data,
                control,
                checkpoint=run / CHECKPOINT_FILE,
                oracle=self.oracle,
                known=known,
                barred=self._answered(known),
            )
        timings = {"fit": time.monotonic() - began, "sample": facts.pop("sample_seconds")}
        if write_job and job.time_limit is not None:
            done = job.changed(time_limit=None, stop_after=self._rounds_allowed())
            run.write_text("job.yaml", done.text())
        whole = estimator._model.predictor
        if self.pruning:
            pruned = self.pruning(estimator)
            estimator._restore(pruned._model, pruned._about)
        estimator.save(run / MODEL_FILE, trust=self.trust)
        with (run / "pseudo_labels.parquet").writing() as file:
            pq.write_table(self._pseudo_labels(), file)
        with one_thread():
            scores = self._scores()
            if self.pruning and self.test:
                scores["scores"]["unpruned"] = self.test.loss(self.test.output(whole))
        rest = {"warnings": heard, "timings": timings, "versions": versions()}
        return self._summary() | scores | facts | rest

    def _answered(self, known: KnownRows) -> Ints | None:
        if len(self.inputs.dataset.files) < 2 or not self.data.pool.n_rows:
            return None
        seconds = 1e-8 * self.data.pool.n_rows * self.data.encoder.n_outputs
        with open_backend(self.estimator.backend, seconds=seconds) as backend:
            rows = copies_in_pool(self.inputs.dataset, self.data, known, backend)
        if len(rows):
            self.listener.say(f"{len(rows):,} rows of the labelled files have left the pool.")
        return rows

    def _watch(self, predictor: Predictor) -> dict[str, Any]:
        record: dict[str, Any]
        if self.test is None:
            X, y, record = self.data.X, None, {}
        else:
            test = self.test.part()
            X, y, record = (
                test.X,
                test.y,
                {f"test_{test.metric}": test.loss(test.output(predictor))},
            )
        if isinstance(predictor, Committee) and len(predictor.members) > 1:
            rows = slice(None, None, -(-count_rows(X) // DIVERSITY_ROWS))
            outputs = predictor.outputs(take_rows(X, rows))
            record["diversity"] = summarise(outputs, None if y is None else y[rows])
        return record

    def _summary(self) -> dict[str, Any]:
        estimator, data, dataset = self.estimator, self.data, self.inputs.dataset
        history = estimator.history_
        summary = {
            "format": SUMMARY_FORMAT,
            "command": "fit",
            "method": self.job.method,
            "task": data.task,
            "target": dataset.layout.target,
            "params": estimator._specs(),
            "labeled_rows": len(data.y),
            "unlabeled_rows": estimator._about["unlabeled_rows"],
            "features": dataset.layout.n_features,
            "pseudo_labeled_rows": history[-1]["pseudo_labeled_rows"] if history else 0,
            "rows_scored": sum(record["rows_scored"] for record in history),
            "n_iter": estimator.n_iter_,
            "termination_condition": estimator.termination_condition_,
            "details": estimator._about["details"],
            "notes": [*dataset.notes, *data.encoder.notes],
        }
        if data.classes is not None:
            summary["classes"] = data.classes.tolist()
            summary["labeled_by_class"] = np.bincount(data.y).tolist()
        return summary

    def _scores(self) -> dict[str, Any]:
        """The model, the same method without the pool, and the best usual model on the labels."""
        test, data = self.test, self.data
        if test is None:
            return {"scores": {}}
        plain = self.estimator
        if data.pool.n_rows:
            plain = clone(plain).set_params(backend="local")
            plain._train(replace(data, pool=Pool()), Control(stop_after=self._rounds_allowed()))
        outputs = {
            "final": test.output(self.estimator._model.predictor),
            "labels_only": test.output(plain._model.predictor),
        }
        kind = BaselineClassifier if data.n_classes else BaselineRegressor
        baseline = kind(scoring=self.job.metric, random_state=data.seed).fit(data.X, data.y)
        predict = baseline.predict_proba if data.n_classes else baseline.predict
        outputs["baseline"] = predict(test.X)
        scores = test.compare(outputs, self.job.metric) | {"baseline_name": baseline.chosen_}
        return {"scores": scores, "test": test.picture(outputs["final"])}

    def _rounds_allowed(self) -> int | None:
        cut = self.estimator.termination_condition_ == "time_limit"
        return self.estimator.n_iter_ if cut else None

    def _pseudo_labels(self) -> pa.Table:
        """``pseudo_labels_`` in the words of the command line, with the id column."""
        table, dataset = self.estimator.pseudo_labels_, self.inputs.dataset
        rows, in_X = table["row"].to_numpy(), pc.equal(table["source"], "X").to_numpy()
        table = table.set_column(0, "source", pa.array(np.where(in_X, "labeled", "unlabeled")))
        if dataset.ids is None:
            return table
        ids = np.full(len(rows), None, object)
        ids[in_X] = pa.array(dataset.ids).take(rows[in_X]).to_pylist()
        if self.inputs.pool and (found := ids_at(self.inputs.pool, rows[~in_X])) is not None:
            ids[~in_X] = found.to_pylist()
        if len({type(value) for value in ids if value is not None}) > 1:
            ids = np.array([None if value is None else str(value) for value in ids], object)
        name = str(dataset.layout.id_column)
        return table.add_column(0, "id" if name in table.column_names else name, pa.array(ids))


def _detail(record: dict[str, Any]) -> str:
    scores = [f"{k.replace('_', ' ')} {v:.4g}" for k, v in record.items() if k.startswith("test_")]
    return ", ".join([f"{record['pseudo_labeled_rows']:,} pseudo-labels", *scores])


@contextmanager
def heard_warnings() -> Iterator[list[str]]:
    """Collect raysl's warnings for the summary, and still show them."""
    heard: list[str] = []
    with warnings.catch_warnings():
        show = warnings.showwarning

        def hear(message: Any, category: type[Warning], *rest: Any, **named: Any) -> None:
            if issubclass(category, RayslWarning):
                heard.append(str(message))
            show(message, category, *rest, **named)

        warnings.showwarning = hear
        yield heard
