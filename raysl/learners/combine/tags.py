"""Any classifier for each of several tags, and the shifting of their probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Learner, Predictor
from raysl.core.rows import Floats, Matrix
from raysl.core.seeds import keyed_seed
from raysl.core.stored import require, require_array, stored
from raysl.learners.links import sigmoid

FLOOR = 1e-4  # so that no tag is ever ruled out, or in


def log_odds(probabilities: Floats) -> Floats:
    return np.log((probabilities + FLOOR) / (1 + FLOOR - probabilities))


@stored("shifted")
@dataclass(frozen=True, eq=False)
class Shifted:
    """Each tag's log-odds, times a slope and plus that tag's offset."""

    predictor: Predictor
    slope: float
    offsets: Floats  # (tags,)
    lean: Floats | None = None  # the part of those that serves a metric, and is no calibration

    def predict(self, X: Matrix) -> Floats:
        return self.adjusted(self.predictor.predict(X))

    def adjusted(self, probabilities: Floats) -> Floats:
        return sigmoid(self.slope * log_odds(probabilities) + self.offsets)

    def check(self) -> None:
        require(hasattr(self.predictor, "predict"), "a shift to hold a predictor")
        require(isinstance(self.slope, float), "a slope")
        require_array(self.offsets, "offsets", np.float64, (None,))


@stored("per-tag")
@dataclass(frozen=True, eq=False)
class PerTag:
    members: tuple[Predictor, ...]  # of two classes, the second of which has the tag

    def predict(self, X: Matrix) -> Floats:
        return np.array([member.predict(X)[:, 1] for member in self.members]).T.copy()

    def check(self) -> None:
        is_whole = bool(self.members) and all(hasattr(m, "predict") for m in self.members)
        require(is_whole, "a predictor for each tag")


@dataclass(frozen=True)
class OneAgainstRest:
    learner: Learner

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> PerTag:
        return PerTag(
            tuple(
                self.learner.fit(X, tag, n_classes=2, seed=keyed_seed(seed, at), weights=weights)
                for at, tag in enumerate(np.array(y.T, np.int64, order="C"))
            )
        )
