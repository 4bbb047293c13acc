"""One of raysl's own committee methods as a candidate, run on a fold and the pool's sample."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints, Matrix
from raysl.learners.links import Link
from raysl.methods import access, registry
from raysl.methods.auto.candidates.base import FoldData
from raysl.methods.auto.candidates.pseudo_labels import LABELED_ROWS


@dataclass(frozen=True, eq=False)
class NamedMethod:
    name: str
    params: dict[str, Any]

    def fit(self, fold: FoldData) -> Predictor:
        fold = fold.at_most(LABELED_ROWS)
        kind: Any = registry.find(self.name, "classification" if fold.n_classes else "regression")
        estimator = kind(**self.params, preprocess=None, backend="local", random_state=fold.seed)
        with warnings.catch_warnings(action="ignore"):  # such as that no row was accepted
            estimator.set_params(missing_label=np.nan).fit(fold.X, fold.y, fold.pool)
        model = access.model(estimator)
        if model.classes is None or len(model.classes) == fold.n_classes:
            return model.predictor
        return Widened(model.predictor, model.classes.astype(np.int64), fold.n_classes)


@dataclass(frozen=True, eq=False)
class Widened:
    """For a fold that lacks a class. It is never saved, since the final fit has them all."""

    predictor: Predictor
    classes: Ints
    n_classes: int

    def predict(self, X: Matrix) -> Floats:
        return Link("probability", self.classes, self.n_classes)(self.predictor.predict(X))
