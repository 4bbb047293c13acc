"""Candidates for regression: reshaped columns and targets, and trees trained on pseudo-labels."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.members import Learner, Predictor
from raysl.core.rows import Floats
from raysl.learners.combine.calibration import Exponentiated
from raysl.learners.linear.projection import NormalScores, Transformed
from raysl.methods.auto.candidate import Candidate, FoldData

TAUGHT_ROWS = 1_000


@dataclass(frozen=True)
class Ranked:
    """A candidate on normal scores. The ranks come from the pool too, if the fold has one."""

    candidate: Candidate

    def fit(self, fold: FoldData) -> Predictor:
        scores = NormalScores.of(fold.X if fold.pool is None else np.vstack([fold.X, fold.pool]))
        return Transformed(scores, self.candidate.fit(replace(fold, X=scores(fold.X))))


def _skew(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1.0)) ** 3))


@dataclass(frozen=True)
class Logged:
    """A candidate on the logarithm of the target, taken from the origin that leaves least skew."""

    candidate: Candidate

    def fit(self, fold: FoldData) -> Predictor:
        y = fold.y
        floor = min(y.min(), 0.0)
        origins = floor - (y.mean() - floor or 1.0) * np.array([0.01, 0.1, 1.0])
        origins = np.minimum(origins, np.nextafter(floor, -np.inf))
        origin = min(origins, key=lambda origin: abs(_skew(np.log(y - origin))))
        logs = np.log(y - origin)
        model = self.candidate.fit(replace(fold, y=logs))
        ceiling, some = logs.max() + 0.2, fold.at_most(TAUGHT_ROWS)
        # Exponentiating a mean of logarithms underestimates the mean, so rescale to the true sum.
        factor = (some.y - origin).sum() / np.exp(model.predict(some.X).clip(max=ceiling)).sum()
        return Exponentiated(model, np.array([origin, factor, ceiling]))


@dataclass(frozen=True)
class PseudoLabeled:
    """A learner on the labels and on pool rows labeled by other models, both of equal weight."""

    learner: Learner

    def fit(self, fold: FoldData) -> Predictor:
        assert fold.pool_predictions is not None
        pool, values = fold.pool[:TAUGHT_ROWS], fold.pool_predictions[:TAUGHT_ROWS]
        weights = np.ones(len(fold.y) + len(values))
        weights[: len(fold.y)] = max(1, len(values) / len(fold.y))
        return fold.train(self.learner, np.vstack([fold.X, pool]), np.r_[fold.y, values], weights)
