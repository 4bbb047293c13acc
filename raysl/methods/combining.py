"""Trained combiners for committees and forests (thesis 3.3, 13.5 and 14.3.1.3)."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix
from raysl.core.stored import require, stored
from raysl.ensemble.shares import normalised
from raysl.methods.base import checks
from raysl.methods.base.types import MatrixLike, TargetLike
from raysl.methods.class_trees.predictor import TRAINED, learn_combiner, trained_support


@stored("combined")
@dataclass(frozen=True, eq=False)
class Combined:
    committee: Any
    combiner: str
    learnt: Any

    def predict(self, X: Matrix) -> Floats:
        profile = self.committee.outputs(X).transpose(1, 0, 2)
        return normalised(trained_support(self.combiner, self.learnt, profile))

    def check(self) -> None:
        require(hasattr(self.committee, "outputs"), "a combiner to hold a committee")
        require(self.combiner in TRAINED, "a known combiner")


def combine(
    model: BaseEstimator, X: MatrixLike, y: TargetLike, combiner: str = "rbf", n_templates: int = 3
) -> Any:
    """Join a committee's members by a combiner that is trained on their outputs.

    Parameters
    ----------
    model : fitted raysl classifier
        A committee or a multi-view forest. It is left unchanged.
    X, y
        Rows of every class, best ones that the members were not trained on.
    combiner : {"rbf", "templates-s1", "templates-euclidean"}, default="rbf"
    n_templates : int, default=3
        As for `ClassTreeClassifier`.

    Returns
    -------
    estimator
        A fitted model of the same class. Fitting it again drops the combiner.
    """
    committee = getattr(getattr(model, "_model", None), "predictor", None)
    if committee is None or not (hasattr(committee, "outputs") and hasattr(model, "classes_")):
        raise InputError("combine takes a fitted raysl classifier whose model is a committee.")
    X, labels, _ = model._labeled(X, y, None)
    classes = model.classes_.tolist()
    if set(labels.tolist()) != set(classes):
        raise InputError("The rows for a combiner must have all the model's classes, and no other.")
    codes = np.array([classes.index(label) for label in labels.tolist()])
    settings = (
        checks.choice("combiner", combiner, TRAINED),
        checks.whole("n_templates", n_templates),
    )
    with one_thread():
        profile = committee.outputs(model._encoded(X)).transpose(1, 0, 2)
        learnt = learn_combiner(*settings, profile, codes, len(classes), 0)
    combined = copy.copy(model)
    predictor = Combined(committee, combiner, learnt)
    combined._restore(replace(model._model, predictor=predictor, rule=None), model._record)
    return combined
