"""What a fit measures: its model after each round, and at the end against the labels alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sklearn.base import clone

from raysl.backends.threads import one_thread
from raysl.core import clock
from raysl.core.members import Predictor
from raysl.core.rows import count_rows, evenly_spaced, take_rows
from raysl.engine.loop import Control
from raysl.ensemble.diversity import kappa_error, summarise
from raysl.learners.combine.committee import Committee
from raysl.methods import access
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.setup.training import Training, without_pool
from raysl.methods.supervised.baseline import fit_baseline
from raysl.storage.model import Model
from raysl.workflows.holdout import Holdout

DIVERSITY_ROWS, PAIRED_MEMBERS = 500, 15


def round_scores(data: Training, test: Holdout | None, predictor: Predictor) -> dict[str, Any]:
    """The test loss, and the members' diversity on the test rows or else the labeled ones."""
    record: dict[str, Any] = {}
    if test:
        with clock.paused():
            record[f"test_{test.metric}"] = test.loss(test.output(data.model_of(predictor)))
    if isinstance(predictor, Committee) and len(predictor.members) > 1:
        X = test.encoded(data.encoder) if test else data.X
        rows = evenly_spaced(count_rows(X), DIVERSITY_ROWS)
        outputs = predictor.outputs(take_rows(X, rows))
        record["diversity"] = summarise(outputs, test.y[rows] if test else None)
        if test and outputs.ndim == 3:
            votes = outputs[:PAIRED_MEMBERS].argmax(axis=2)
            record["kappa_error"] = kappa_error(votes, test.y[rows])
    return record


def rounds_allowed(fitted: CommitteeEstimator) -> int | None:
    """The rounds that a time limit left a fit, or None if it ended by itself."""
    return fitted.n_iter_ if fitted.termination_condition_ == "time_limit" else None


def final_scores(
    fitted: CommitteeEstimator,
    data: Training,
    test: Holdout | None,
    metric: str | None,
    adjust: Callable[[CommitteeEstimator], Any],
    unpruned: Model | None = None,
) -> dict[str, Any]:
    """The model, the same job without the pool, and the best usual model on the labels.

    ``adjust`` prunes and sets the prior, so that the pool gets no credit for those.
    """
    if test is None:
        return {"scores": {}}
    if data.is_weak_alone:  # there are no labels alone to compare with
        with one_thread():
            output = test.output(access.model(fitted))
        return {"scores": test.compare({"final": output}, metric), "test": test.picture(output)}
    plain = fitted
    with one_thread():
        if data.pool.n_rows:
            plain = clone(plain).set_params(backend="local")
            control = Control(stop_after=rounds_allowed(fitted))
            access.train(plain, without_pool(plain, data), control)
            adjust(plain)
        name, baseline = fit_baseline(data.labeled, metric, data.seed, test.rows)
        outputs = {
            "final": test.output(access.model(fitted)),
            "labels_only": test.output(access.model(plain)),
            "baseline": baseline,
        }
        scores = test.compare(outputs, metric) | {"baseline_name": name}
        if unpruned:
            scores["unpruned"] = test.loss(test.output(unpruned))
    return {"scores": scores, "test": test.picture(outputs["final"])}
