"""Faster float32 forms of fitted candidates, with nearly the same predictions."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.core.members import Predictor
from raysl.core.rows import Matrix, is_sparse
from raysl.learners.combine.calibration import Exponentiated
from raysl.learners.combine.committee import Committee
from raysl.learners.kernel.expansion import Expansion
from raysl.learners.kernel.gaussian_process import GaussianProcess
from raysl.learners.kernel.single import RadialSums
from raysl.learners.linear.discriminants import Quadratic
from raysl.learners.linear.projection import Projection, Transformed

TOLERANCE = 5e-3  # of the outputs' standard deviation
MOST_ZEROS = 8  # dense entries per stored coefficient; above it a multiclass SVM stays sparse


def to_float32(predictor: Predictor, X: Matrix) -> Predictor:
    """Convert ``predictor`` to float32, unless that changes its predictions for ``X``."""
    with np.errstate(all="ignore"), suppress(InputError):
        converted, exact = _to_float32(predictor), predictor.predict(X)
        if np.abs(converted.predict(X) - exact).max() <= TOLERANCE * exact.std():
            return converted
    return predictor


def _to_float32(model: Any) -> Any:
    match model:
        case Transformed():
            return Transformed(_to_float32(model.transform), _to_float32(model.predictor))
        case Committee():
            return replace(model, members=tuple(map(_to_float32, model.members)))
        case Exponentiated():
            return replace(model, predictor=_to_float32(model.predictor))
        case Projection() | Quadratic():
            return replace(model, single=True)
        case GaussianProcess():
            return RadialSums.of_process(model)
        case Expansion() if model.kernel.name == "rbf" and not is_sparse(model.vectors):
            if 0 < len(model.bias) * len(model.vectors) <= MOST_ZEROS * len(model.coef):
                return RadialSums.of_expansion(model)
    return model
