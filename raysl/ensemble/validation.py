"""Cross-validation on few labels: folds that tolerate tiny classes, and metrics of outputs."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError, suggest
from raysl.core.rows import Floats, Ints

FOLDS = 5


def deal_folds(
    y: NDArray[Any], n_classes: int, rng: np.random.Generator, count: int = FOLDS
) -> Ints:
    """Each row's fold. Rows are dealt out class by class, so no fold takes all of a class."""
    order = rng.permutation(len(y))
    if n_classes:
        order = order[np.argsort(y[order], kind="stable")]
    folds = np.empty(len(y), np.int64)
    folds[order] = np.arange(len(y)) % count
    return folds


def metric_name(scoring: str | None, n_classes: int) -> str:
    return scoring or ("accuracy" if n_classes else "neg_root_mean_squared_error")


def weighs_classes_equally(scoring: str | None) -> bool:
    """Whether the metric rewards predicting rare classes more often than accuracy does."""
    name = scoring or ""
    return name.endswith("_macro") or name in ("balanced_accuracy", "f1", "jaccard", "recall")


def score_outputs(scoring: str | None, y: NDArray[Any], outputs: Floats) -> float:
    """A scikit-learn metric, higher being better, of probabilities or of regression values."""
    name = metric_name(scoring, outputs.ndim - 1)
    if name == "accuracy" and outputs.ndim == 2:
        return float(np.mean(outputs.argmax(axis=1) == y))
    if name == "neg_root_mean_squared_error" and outputs.ndim == 1:
        return -float(np.sqrt(np.mean((outputs - y) ** 2)))

    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.metrics import get_scorer, get_scorer_names

    # Scorers want an estimator, so these hand back the outputs that they are given as X.
    class Values(BaseEstimator):
        def predict(self, X: Floats) -> NDArray[Any]:
            return X

    class Probabilities(ClassifierMixin, BaseEstimator):
        classes_ = np.arange(outputs.shape[-1])

        def predict(self, X: Floats) -> NDArray[Any]:
            return X.argmax(axis=1)

        def predict_proba(self, X: Floats) -> Floats:
            return X

    if name not in get_scorer_names():
        raise InputError(f"There is no metric {name!r}. {suggest(name, get_scorer_names())}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a class that is never predicted scores 0
            echo = Probabilities() if outputs.ndim == 2 else Values()
            return float(get_scorer(name)(echo, outputs, y))
    except (ValueError, AttributeError) as error:
        raise InputError(f"The metric {name!r} does not suit this target: {error}") from error


def try_metric(scoring: str | None, y: NDArray[Any], n_classes: int) -> float:
    """Score perfect outputs, so that an unknown or unsuitable metric fails before any training."""
    return score_outputs(scoring, y, np.eye(n_classes)[y] if n_classes else y)
