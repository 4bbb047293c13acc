"""One candidate on one fold. This is what a worker runs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from raysl.core.errors import InputError, OutOfTime
from raysl.core.members import Predictor
from raysl.core.pool import Pool, Samples
from raysl.core.rows import Floats, Ints, evenly_spaced, take_rows
from raysl.core.weak import Places
from raysl.engine.loop import Control
from raysl.ensemble import tags
from raysl.ensemble.metrics import mistakes, score_outputs
from raysl.methods import access
from raysl.methods.setup.labeled_rows import LabeledRows
from raysl.methods.setup.training import Training, prepare
from raysl.methods.supervised.baseline import fit_baseline
from raysl.storage.model import Model
from raysl.workflows.evaluate.candidates import Entrant
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.row_outputs import kept_rows, to_text
from raysl.workflows.evaluate.splitter import HIDDEN, LABELED, TEST, UNLABELED, Fold

Result = dict[str, Any]  # JSON values; of a fold that failed, only "failure"
PLOTTED_ROWS = 1000  # over all folds


def training(problem: Problem, candidate: Entrant, fold: Fold) -> tuple[Any, Training, Ints]:
    """An unfitted estimator, its training data, and those rows' positions in the table."""
    roles, pool = [LABELED, HIDDEN, UNLABELED], problem.pool
    if candidate.kind == "labels_only":
        roles, pool = [LABELED], Pool()
    elif candidate.is_active:  # the oracle knows the hidden labels and no others
        roles, pool = [LABELED, HIDDEN], Pool()
    rows = fold.rows(*roles)
    if pool.weak and not problem.gives_weak_labels(candidate):
        pool = replace(pool, weak=None)
    elif pool.weak and len(tested := fold.rows(TEST)):
        held_out = problem.targets.provenance.take(tested)
        weak = pool.weak.apart_from(Places(held_out.groups, held_out.times))
        pool = replace(pool, weak=replace(weak, held_out=take_rows(problem.X, tested)))
    estimator = clone(candidate.estimator).set_params(missing_label=np.nan)  # only blanks
    X, y = take_rows(problem.X, rows), problem.targets.shown(fold, rows)
    data = prepare(
        estimator,
        X,
        y,
        pool,
        problem.targets.provenance.take(rows),
        problem.layout if problem.is_of_files else None,
    )
    return estimator.set_params(missing_label=candidate.estimator.missing_label), data, rows


def oracle(problem: Problem, candidate: Entrant, rows: Ints) -> Callable[[Ints], Any] | None:
    """For an active method that trains on ``rows`` of the table, the labels by position."""
    targets = problem.targets
    return (lambda at: targets.shown(targets.whole(), rows[at])) if candidate.is_active else None


def run_fold(
    problem: Problem,
    candidate: Entrant,
    fold: Fold,
    samples: Samples | None = None,
    backend: Any = "local",
    deadline: float = math.inf,
) -> Result:
    """Fit and score. ``samples`` are those already read from the fold's pool."""
    began = time.perf_counter()
    if candidate.estimator is None:
        output, facts = _baseline(problem, fold)
    else:
        output, facts = _method(problem, candidate, fold, samples, backend, deadline)
    return scored(problem, fold, output) | facts | {"seconds": time.perf_counter() - began}


def scored(problem: Problem, fold: Fold, output: Floats) -> Result:
    """``output`` is for the fold's test rows."""
    truth = problem.targets.y[fold.rows(TEST)]
    score = score_outputs(problem.metric, truth, output)
    if not np.isfinite(score):
        raise InputError(f"The metric {problem.metric!r} came out as {score}.")
    metrics = {}
    for metric in problem.others:
        with suppress(InputError):  # undefined on this fold, as when it lacks a class
            metrics[metric] = score_outputs(metric, truth, output)
    kept = kept_rows(len(truth), problem.targets.n_classes)
    return {
        "score": score,
        "loss": _loss(output, truth),
        "metrics": {name: value for name, value in metrics.items() if np.isfinite(value)},
        "labeled_rows": len(fold.rows(LABELED)),
        "test_rows": len(truth),
        "picture": _picture(output, truth, PLOTTED_ROWS // problem.protocol.folds + 1),
        **({"outputs": to_text(output[kept])} if problem.keeps_outputs else {}),
    }


def _method(
    problem: Problem,
    candidate: Entrant,
    fold: Fold,
    samples: Samples | None,
    backend: Any,
    deadline: float,
) -> tuple[Floats, Result]:
    estimator, data, rows = training(problem, candidate, fold)
    if samples is not None:
        data = replace(data, pool=replace(data.pool, samples=samples))
    targets, test = problem.targets, fold.rows(TEST)
    encoded, widen = (
        cache(lambda by: by.transform(take_rows(problem.X, test))),
        _widener(problem, data.classes),
    )

    def output(predictor: Predictor) -> Floats:
        return final_output(data.model_of(predictor))

    def final_output(model: Model) -> Floats:
        return widen(model.output(encoded(model.encoder)))

    def watch(predictor: Predictor) -> Result:
        return {"fold_loss": _loss(output(predictor), targets.y[test])}

    control = Control(deadline=deadline, watch=watch if candidate.watched else None)
    ask_oracle = oracle(problem, candidate, rows)
    estimator.set_params(backend=backend)
    barred = copies_in_pool(problem, data, rows)
    result = access.train(estimator, data, control, oracle=ask_oracle, barred=barred, warn=False)
    if estimator.termination_condition_ == "time_limit":
        raise OutOfTime("the time limit has passed")
    history, labels = result.record.history, result.record.labels
    facts: Result = {
        "unlabeled_rows": data.pool.n_rows - len(barred),
        "n_iter": len(history),
        "pseudo_labeled_rows": result.record.pseudo_labeled_rows,
        **_audit(problem, fold, rows, labels, data.classes),
    }
    if candidate.watched:
        facts["curve"] = [record["fold_loss"] for record in (result.initial, *history)]
        if candidate.is_active:
            facts["labels_spent"] = [len(data.y), *(record["labels_spent"] for record in history)]
        if any(record["accepted"] for record in history):
            facts["accepted"] = [record["accepted"] for record in history]
            if data.n_classes:
                counts = np.array([record["accepted_by_class"] for record in history])
                facts["accepted_by_class"] = widen(counts).astype(int).tolist()
    return final_output(result.model), facts


def copies_in_pool(problem: Problem, data: Training, rows: Ints) -> Ints:
    """The ids in a fold's pool through which a test row could reach training."""
    (in_table, in_pool), marked = problem.copies, rows[data.marked]
    ids = np.concatenate([np.flatnonzero(np.isin(marked, in_table)), len(marked) + in_pool])
    return ids[ids < data.pool.n_rows]


def _baseline(problem: Problem, fold: Fold) -> tuple[Floats, Result]:
    targets, rows = problem.targets, fold.rows(LABELED)
    labeled = LabeledRows(
        problem.X,
        rows,
        targets.y[rows],
        targets.classes,
        problem.layout,
        targets.provenance,
        targets.tag_form,
    )
    name, output = fit_baseline(
        labeled, problem.metric, problem.seed, take_rows(problem.X, fold.rows(TEST))
    )
    return output, {"unlabeled_rows": 0, "chosen": name}


def _widener(problem: Problem, classes: Any) -> Callable[[Floats], Floats]:
    """A function from (n_rows, the fold's classes) to (n_rows, all classes), padding with 0."""

    def widen(output: Floats) -> Floats:
        if classes is None or len(classes) == problem.targets.n_classes:
            return output
        wide = np.zeros((len(output), problem.targets.n_classes))
        wide[:, _codes(problem, classes)] = output
        return wide

    return widen


def _codes(problem: Problem, classes: NDArray[Any]) -> Ints:
    return np.flatnonzero(np.isin(problem.targets.classes, classes))  # type: ignore[arg-type]


def _audit(problem: Problem, fold: Fold, rows: Ints, labels: Any, classes: Any) -> Result:
    """Pseudo-labels against the hidden labels. A row counts once for each label that it got."""
    at, given = rows[labels["row"][labels["in_X"]]], labels["label"][labels["in_X"]]
    hidden = fold.roles[at] == HIDDEN
    if not hidden.any():
        return {}
    at, given = at[hidden], given[hidden]
    if classes is None:
        errors = given - problem.targets.y[at]
        return {"pseudo_labels_checked": len(at), "pseudo_labels_rmse": _rmse(errors)}
    at, given = np.unique([at, _codes(problem, classes)[given]], axis=1)
    truth = problem.targets.y[at]
    right = int(np.sum(truth[np.arange(len(at)), given] if truth.ndim == 2 else truth == given))
    return {"pseudo_labels_checked": len(at), "pseudo_labels_right": right}


def _rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _loss(output: Floats, truth: NDArray[Any]) -> float:
    if output.ndim == 1:
        return _rmse(output - truth)
    return float(np.mean(mistakes(truth, output)))


def _picture(output: Floats, truth: NDArray[Any], most: int) -> list[list[Any]]:
    """Columns of true class, predicted class and count, or of true and predicted values.

    For tags, `tags.counted`.
    """
    if truth.ndim == 2:
        return list(tags.counted(truth, output).tolist())
    if output.ndim == 1:
        every = evenly_spaced(len(truth), most)
        return [[float(f"{value:.6g}") for value in column[every]] for column in (truth, output)]
    pairs, counts = np.unique([truth, output.argmax(axis=1)], axis=1, return_counts=True)
    return [*pairs.tolist(), counts.tolist()]
