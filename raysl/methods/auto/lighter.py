"""Cheaper forms of the fitted candidates, which say nearly the same."""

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

TOLERANCE = 1e-3  # of the outputs' standard deviation
MOST_ZEROS = 8  # for each coefficient: an SVM of many classes is better left sparse


def in_single(predictor: Predictor, X: Matrix) -> Predictor:
    """``predictor`` in float32, unless that shows in its outputs for the rows ``X``."""
    with np.errstate(all="ignore"), suppress(InputError):
        single, exact = _single(predictor), predictor.predict(X)
        if np.abs(single.predict(X) - exact).max() <= TOLERANCE * exact.std():
            return single
    return predictor


def _single(own: Any) -> Any:
    match own:
        case Transformed():
            return Transformed(_single(own.transform), _single(own.predictor))
        case Committee():
            return replace(own, members=tuple(map(_single, own.members)))
        case Exponentiated():
            return replace(own, predictor=_single(own.predictor))
        case Projection() | Quadratic():
            return replace(own, single=True)
        case GaussianProcess():
            return RadialSums.of_process(own)
        case Expansion() if own.kernel.name == "rbf" and not is_sparse(own.vectors):
            if 0 < len(own.bias) * len(own.vectors) <= MOST_ZEROS * len(own.coef):
                return RadialSums.of_expansion(own)
    return own
