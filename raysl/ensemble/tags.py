"""Rows with any number of tags.

``y`` is booleans and ``outputs`` are probabilities, both (rows, tags). A row gets each tag whose
probability is one half or more, so a model carries its thresholds in its outputs.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints

Marks = NDArray[np.bool_]
METRIC = "f1_micro"
_AVERAGED = re.compile(r"(f1|precision|recall|jaccard)_(micro|macro|weighted|samples)")
_RANKING = ("average_precision", "roc_auc")


def given(outputs: Floats) -> Marks:
    return outputs >= 0.5


def padded(outputs: Floats, width: int) -> Floats:
    """With 0 for the classes or tags that a model lacks, which come last."""
    return np.pad(outputs, [(0, 0), (0, width - outputs.shape[1])])


def confidence(outputs: Floats, lean: Floats | None = None) -> Floats:
    """The probability that every tag is decided rightly, were they independent.

    ``lean`` (tags,) is what the thresholds have added to the log-odds.
    """
    present = outputs if lean is None else outputs * np.exp(-lean)
    chances = np.where(given(outputs), present, 1 - outputs) / (present + 1 - outputs)
    return np.asarray(chances.prod(axis=1))


def strata(y: NDArray[Any]) -> NDArray[Any]:
    """What to deal folds by: classes or values as they are, and of tags each row's rarest."""
    if y.ndim == 1:
        return y
    if not y.size:
        return np.zeros(len(y), np.int64)
    rarest = np.where(y, y.sum(axis=0), len(y) + 1).argmin(axis=1)
    return np.where(y.any(axis=1), rarest, y.shape[1])


def counted(y: Marks, outputs: Floats, axis: int = 0) -> Ints:
    """How often each tag is right, true and predicted, (3, tags). With ``axis`` 1, by row."""
    predicted = given(outputs)
    return np.array([np.count_nonzero(each, axis) for each in (predicted & y, y, predicted)])


def averaged(counts: Ints, measure: str, average: str) -> float:
    """Tags that are neither true nor predicted anywhere do not count. NaN if all are such.

    Such a row scores 0 among "samples", as in scikit-learn.
    """
    counts = counts if average == "samples" else counts[:, counts.any(axis=0)]
    if not counts.any():
        return np.nan
    right, true, predicted = counts.sum(axis=1, keepdims=True) if average == "micro" else counts
    whole = {
        "f1": (true + predicted) / 2,
        "precision": predicted,
        "recall": true,
        "jaccard": true + predicted - right,
    }[measure]
    weights = true if average == "weighted" and true.any() else None
    return float(np.average(right / np.maximum(whole, 0.5), weights=weights))


def score(name: str, y: Marks, outputs: Floats) -> float:
    if name == "accuracy":
        return float(np.mean((given(outputs) == y).all(axis=1)))
    if match := _AVERAGED.fullmatch(name):
        return averaged(counted(y, outputs, int(match[2] == "samples")), match[1], match[2])
    if name not in _RANKING:
        raise InputError(
            f"The metric {name!r} does not suit tags. Use one such as f1_micro, f1_macro, "
            f"recall_micro, accuracy, {' or '.join(_RANKING)}."
        )
    from sklearn import metrics

    function, mixed = getattr(metrics, f"{name}_score"), y.any(axis=0) & ~y.all(axis=0)
    return float(function(y[:, mixed], outputs[:, mixed])) if mixed.any() else np.nan


def by_tag(names: Sequence[Any], counts: Ints) -> dict[str, Any]:
    """The `counted` tags as JSON values, with both F1 scores."""
    table = dict(zip(("right", "true", "predicted"), counts.tolist(), strict=True))
    scores = {f"f1_{average}": averaged(counts, "f1", average) for average in ("micro", "macro")}
    return {"tags": list(names), **table} | {k: v if v == v else None for k, v in scores.items()}
