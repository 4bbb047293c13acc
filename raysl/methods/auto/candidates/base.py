"""The candidate interface, and the training data that a candidate receives."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Learner, Predictor
from raysl.core.rows import Floats, Matrix
from raysl.ensemble.tags import strata
from raysl.ensemble.validation import Folds, Mask
from raysl.learners.linear.projection import Projection


class Name(NamedTuple):
    """A candidate's name. The variants of a family share one default weight."""

    family: str
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.family}, {self.variant}" if self.variant else self.family


Split = tuple[Mask, Mask | None]


def training_rows(folds: Folds) -> list[Split]:
    """Each fold's training and held-out rows, and last all the rows, with none held out."""
    return [*folds, (np.ones(len(folds.held_in), bool), None)]


@dataclass(frozen=True, eq=False)
class FoldData:
    """One fold's training data. It excludes the held-out labels, so they cannot leak."""

    X: Matrix
    y: NDArray[Any]
    n_classes: int
    seed: int
    pool: Matrix = None  # a sample, dense and narrow
    axes: Projection | None = None  # its principal axes
    # Predictions for ``pool`` by this fold's earlier models: (pool rows, classes) or (pool rows,).
    pool_predictions: Floats | None = None

    def train(self, learner: Learner, X: Matrix, y: Any, weights: Any = None) -> Predictor:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # two labels a class
            return learner.fit(X, y, n_classes=self.n_classes, seed=self.seed, weights=weights)

    def at_most(self, count: int) -> FoldData:
        """With no more than ``count`` labeled rows, among them one of every class."""
        if len(self.y) <= count:
            return self
        rows = np.random.default_rng(self.seed).permutation(len(self.y))
        firsts = np.unique(strata(self.y)[rows], return_index=True)[1]
        rows = np.union1d(rows[:count], rows[firsts] if self.n_classes else rows[:0])
        return replace(self, X=self.X[rows], y=self.y[rows])


class Candidate(Protocol):
    def fit(self, fold: FoldData) -> Predictor: ...


@dataclass(frozen=True)
class Supervised:
    """A learner trained on the labeled rows only, subsampled to at most ``rows``."""

    learner: Learner
    rows: int = 200_000

    def fit(self, fold: FoldData) -> Predictor:
        fold = fold.at_most(self.rows)
        return fold.train(self.learner, fold.X, fold.y)
