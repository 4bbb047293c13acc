"""A fitted scikit-learn estimator that has no array-only form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.core.members import FitJob
from raysl.core.rows import Floats, Ints, Matrix, count_rows
from raysl.learners.links import MARGIN_SLOPE, Link


@dataclass(frozen=True, eq=False)
class FittedSklearn:
    """A fitted estimator. Saving it needs pickle; ``recipe`` can refit it without pickle."""

    estimator: Any
    n_classes: int
    classes: Ints | None  # the class codes seen in training
    recipe: FitJob | None  # None in a model file

    def predict(self, X: Matrix) -> Floats:
        model, classes = self.estimator, self.classes
        if not count_rows(X):
            return np.empty((0, self.n_classes) if self.n_classes else 0)
        if classes is None:
            return np.array(model.predict(X), np.float64).reshape(count_rows(X))
        if hasattr(model, "predict_proba"):
            kind, scores = "probability", model.predict_proba(X)
        elif hasattr(model, "decision_function"):
            kind = "sigmoid" if len(classes) == 2 else "softmax"
            scores = MARGIN_SLOPE * model.decision_function(X)
        else:
            kind, scores = "probability", np.asarray(model.predict(X))[:, None] == classes
        link = Link(kind, classes, self.n_classes)
        scores = np.array(scores, np.float64).reshape(count_rows(X), -1)
        if scores.shape[1] != link.width or not np.isfinite(scores).all():
            raise InputError(f"{type(model).__name__} did not give a finite score for each class.")
        return link(scores)
