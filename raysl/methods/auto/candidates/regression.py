"""A candidate for regression on the logarithm of the target."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.members import Predictor
from raysl.learners.combine.calibration import Exponentiated
from raysl.learners.linear.reshaping import skew
from raysl.methods.auto.candidates.base import Candidate, FoldData

CHECKED_ROWS = 1_000


@dataclass(frozen=True)
class Logged:
    """A candidate on the logarithm of the target, taken from the origin that leaves least skew."""

    candidate: Candidate
    least_skew: float = -np.inf  # a target with less is left as it is

    def fit(self, fold: FoldData) -> Predictor:
        if not skew(y := fold.y) > self.least_skew:
            return self.candidate.fit(fold)
        floor = min(y.min(), 0.0)
        origins = floor - (y.mean() - floor or 1.0) * np.array([0.01, 0.1, 1.0])
        origins = np.minimum(origins, np.nextafter(floor, -np.inf))
        origin = min(origins, key=lambda origin: abs(skew(np.log(y - origin))))
        logs = np.log(y - origin)
        model = self.candidate.fit(replace(fold, y=logs))
        ceiling, some = logs.max() + 0.2, fold.at_most(CHECKED_ROWS)
        # Exponentiating a mean of logarithms underestimates the mean, so rescale to the true sum.
        factor = (some.y - origin).sum() / np.exp(model.predict(some.X).clip(max=ceiling)).sum()
        return Exponentiated(model, np.array([origin, factor, ceiling]))
