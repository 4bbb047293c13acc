"""``--prior``: a model's probabilities, moved from the labels' class shares to other ones."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.ensemble.label_shift import estimate
from raysl.ensemble.metrics import named_class
from raysl.learners.combine.calibration import Reweighted
from raysl.methods.setup.survey import survey_of
from raysl.storage.model import Model
from raysl.storage.record import FitRecord


def check_prior(prior: str, classes: Any, task: str) -> dict[int, float]:
    """The shares that ``prior`` gives, by class code."""
    if task != "classification":
        kind = "a regression" if task == "regression" else "a model of tags"
        raise InputError(f"--prior gives the shares of classes, and {kind} has none.")
    if prior in ("labels", "pool"):
        return {}
    given = {}
    for pair in prior.split(","):
        name, _, text = pair.rpartition("=")
        try:
            share = float(text)
        except ValueError:
            share = -1
        if not (name and 0 < share < 1):
            raise InputError(f"--prior is labels, pool, or shares as in fraud=0.01, not {prior!r}.")
        given[named_class(classes.tolist(), name.strip(), "In --prior,")] = share
    total = sum(given.values())
    if abs(total - 1) > 0.01 if len(given) == len(classes) else total >= 1:
        raise InputError(
            f"The shares of --prior add up to {total:g}, which leaves the classes not 1."
        )
    return given


def with_prior(model: Model, prior: str, record: FitRecord, pool: Pool) -> tuple[Model, str]:
    """The model for those shares, and a sentence that states them."""
    given = check_prior(prior, model.classes, model.task)
    power = 1.0
    if (counts := record.labeled_by_class) is None:
        raise InputError(
            "--prior needs the labels' class shares, which this model file lacks. Fit again."
        )
    if isinstance(model.predictor, Reweighted):
        model = replace(model, predictor=model.predictor.predictor)
    shares = trained = np.maximum(counts, 0.5) / np.maximum(counts, 0.5).sum()
    if prior == "pool":
        if not pool.n_rows:
            raise InputError("--prior pool needs unlabeled rows.")
        with one_thread():
            parts = survey_of(pool, model.encoder.layout)
            outputs = np.concatenate(
                [model.output(model.encoder.transform(part)) for part in parts]
            )
        shares, power = estimate(outputs, trained, record.anchors)
    elif given:
        shares = trained.copy()
        shares[list(given)] = 0
        shares *= (1 - sum(given.values())) / (shares.sum() or 1)
        shares[list(given)] = list(given.values())
    classes: Any = model.classes
    named = ", ".join(
        f"{classes[k]} {shares[k]:.3g}" for k in np.argsort(-shares, kind="stable")[:12]
    )
    if prior != "labels":
        model = replace(
            model, predictor=Reweighted(model.predictor, shares / trained**power, power)
        )
    return model, f"Predicting for class shares of: {named}."
