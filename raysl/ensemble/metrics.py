"""scikit-learn's metrics of a model's outputs, and the class that the binary ones score."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError, suggest
from raysl.core.rows import Floats
from raysl.ensemble import tags
from raysl.schema.labels import class_key

BINARY = (
    *("f1", "precision", "recall", "jaccard", "average_precision"),
    *("positive_likelihood_ratio", "neg_negative_likelihood_ratio"),
)
_CONVENTIONS = ((0, 1), (-1, 1), ("no", "yes"), ("false", "true"))
# These must be told every class, or they fail on rows that lack one.
_OF_PROBABILITIES = {
    "neg_log_loss": ("log_loss", -1),
    "neg_brier_score": ("brier_score_loss", -1),
    "d2_log_loss_score": ("d2_log_loss_score", 1),
    "d2_brier_score": ("d2_brier_score", 1),
}


class Metric(str):
    """A metric's name that knows the code and the name of its positive class."""

    positive: int
    label: Any


def named_class(classes: Sequence[Any], name: Any, flag: str) -> int:
    """The code of the class that ``flag`` names, in any spelling."""
    if name in classes:
        return classes.index(name)
    keys = [class_key(str(label)) for label in classes]
    if class_key(str(name)) not in keys:
        raise InputError(f"{flag} {name!r} is not a class. {suggest(name, classes)}")
    return keys.index(class_key(str(name)))


def positive_class(classes: Sequence[Any], y: NDArray[Any], asked: Any = None) -> int | None:
    """The code of the requested class or, of two classes, the conventional or rarer one."""
    if asked is not None:
        return named_class(classes, asked, "--positive")
    keys = [class_key(str(name)) for name in classes]
    if len(classes) != 2:
        return None
    for pair in _CONVENTIONS:
        if set(keys) == set(pair):
            return keys.index(pair[1])
    counts = np.bincount(y, minlength=2)
    return int(counts[1] <= counts[0])


def for_classes(name: Any, classes: NDArray[Any] | None, y: NDArray[Any], asked: Any) -> Any:
    """``name``, as a `Metric` if it scores one class."""
    if classes is None:
        if asked is not None:
            raise InputError("--positive names a class, and a regression has none.")
        return name
    if y.ndim == 2:
        if asked is not None:
            raise InputError("--positive names the class to score. Tags are each scored apart.")
        return name or tags.METRIC
    _require_suits_classes(str(name), classes)
    positive = positive_class(classes.tolist(), y, asked)
    if positive is None or name not in BINARY + ("roc_auc",) * (len(classes) > 2):
        return name
    metric = Metric(name)
    metric.positive, metric.label = positive, classes.tolist()[positive]
    return metric


def _require_suits_classes(name: str, classes: NDArray[Any]) -> None:
    """Metrics see class codes, whose differences are those of consecutive numbers only."""
    if name in ("r2", "explained_variance") or name.endswith(
        ("_error", "_deviance", "error_score")
    ):
        needs_origin = any(word in name for word in ("log", "percentage", "deviance"))
        is_counted = classes.dtype.kind in "biuf" and (np.diff(classes * 1) == 1).all()
        if not is_counted or (needs_origin and classes[0] != 0):
            raise InputError(
                f"The metric {name!r} does not suit this target: it is for values, not classes. "
                "Use one such as accuracy or f1_macro, or pass --task regression."
            )


def titled(name: Any) -> str:
    return f"{name} of {name.label}" if isinstance(name, Metric) else str(name)


def metric_name(scoring: str | None, n_classes: int) -> str:
    return scoring or ("accuracy" if n_classes else "neg_root_mean_squared_error")


def weighs_classes_equally(scoring: str | None) -> bool:
    """Whether the metric rewards predicting rare classes more often than accuracy does."""
    name = scoring or ""
    return name.endswith("_macro") or name in ("balanced_accuracy", "f1", "jaccard", "recall")


def mistakes(y: NDArray[Any], outputs: Floats) -> NDArray[np.bool_]:
    """Whether each row's class is wrong, or any of its tags."""
    wrong = outputs.argmax(axis=1) != y if y.ndim == 1 else (tags.given(outputs) != y).any(axis=1)
    return np.asarray(wrong)


def indicators(y: NDArray[Any], n_classes: int) -> NDArray[np.bool_]:
    """Class codes as booleans, (rows, classes), which tags are already."""
    return y if y.ndim == 2 else y[:, None] == np.arange(n_classes)


def score_outputs(scoring: str | None, y: NDArray[Any], outputs: Floats) -> float:
    """A scikit-learn metric, where higher is better.

    ``outputs`` are probabilities, (rows, classes), or regression values, (rows,).
    """
    if y.ndim == 2:
        return tags.score(scoring or tags.METRIC, y, outputs)
    name = metric_name(scoring, outputs.ndim - 1)
    if name == "accuracy" and outputs.ndim == 2:
        return float(np.mean(outputs.argmax(axis=1) == y))
    if name == "neg_root_mean_squared_error" and outputs.ndim == 1:
        return -float(np.sqrt(np.mean((outputs - y) ** 2)))
    from sklearn.metrics import get_scorer_names

    if name not in get_scorer_names():
        raise InputError(f"There is no metric {name!r}. {suggest(name, get_scorer_names())}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a class that is never predicted scores 0
            return _score(name, y, outputs)
    except (ValueError, AttributeError) as error:
        hint = " Name one class with --positive." * (name in BINARY and outputs.ndim == 2)
        raise InputError(f"The metric {name!r} does not suit this target: {error}{hint}") from error


def _score(name: str, y: NDArray[Any], outputs: Floats) -> float:
    from sklearn import metrics
    from sklearn.base import BaseEstimator, ClassifierMixin

    predictions = outputs if outputs.ndim == 1 else outputs.argmax(axis=1)
    if isinstance(name, Metric):
        positive = outputs[:, name.positive]
        y, predictions = (
            np.asarray(codes == name.positive, np.int64) for codes in (y, predictions)
        )
        outputs = np.column_stack([1 - positive, positive])
    elif name in _OF_PROBABILITIES and outputs.ndim == 2:
        function, sign = _OF_PROBABILITIES[name]
        return sign * float(getattr(metrics, function)(y, outputs, labels=range(outputs.shape[1])))
    elif name.startswith("roc_auc_ov") and outputs.ndim == 2:  # over the classes that are there
        present, y = np.unique(y, return_inverse=True)
        if len(present) < outputs.shape[1]:
            outputs = outputs[:, present] + 1e-12
            outputs /= outputs.sum(axis=1, keepdims=True)
    elif name == "top_k_accuracy" and outputs.shape[1:] > (2,):
        return float(metrics.top_k_accuracy_score(y, outputs, labels=range(outputs.shape[1])))

    # Scorers want an estimator, so these return the outputs that are already computed.
    class Values(BaseEstimator):
        def predict(self, X: Floats) -> NDArray[Any]:
            return predictions

    class Probabilities(ClassifierMixin, Values):
        classes_ = np.arange(outputs.shape[-1])

        def predict_proba(self, X: Floats) -> Floats:
            return X

    echo = Probabilities() if outputs.ndim == 2 else Values()
    return float(metrics.get_scorer(str(name))(echo, outputs, y))


def try_metric(scoring: str | None, y: NDArray[Any], n_classes: int) -> float:
    """Score perfect outputs, so that an unknown or unsuitable metric fails before any training."""
    return score_outputs(scoring, y, (indicators(y, n_classes) if n_classes else y).astype(float))
