"""Queries on rows that arrive one by one and cannot be kept (thesis 6.2)."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, clone

from raysl.ensemble.informativeness import informativeness
from raysl.methods.base import checks
from raysl.methods.base.types import MatrixLike, TargetLike

WINDOW = 1_000


def query_stream(
    model: BaseEstimator,
    X: MatrixLike,
    y: TargetLike,
    stream: Iterable[Any],
    oracle: Callable[[Any], Any],
    budget: float = 0.1,
    n_queries: int = 10,
) -> Any:
    """Ask for a row's label if its margin is among the narrowest of the last 1,000 rows.

    Parameters
    ----------
    model : classifier with ``predict_proba``
    X, y : arrays
        The first labeled rows.
    stream : iterable of rows
    oracle : function from a row to its label
    budget : float, default=0.1
        The share of the rows so far that may be asked for.
    n_queries : int, default=10
        The answers after which the model is fitted again.

    Returns
    -------
    classifier
        A clone, fitted on all labels. Its ``queried_`` lists the rows' places in the stream.
    """
    budget, every = checks.number("budget", budget, 0, 1), checks.whole("n_queries", n_queries)
    model, rows, labels = (
        clone(model).fit(X, y),
        list(np.asarray(X)),
        list(cast("Iterable[Any]", y)),
    )
    scores: deque[float] = deque(maxlen=WINDOW)
    asked: list[int] = []
    for position, row in enumerate(stream):
        probabilities = model.predict_proba(np.asarray(row)[None])
        scores.append(informativeness("margin", probabilities[None], np.zeros(1))[0])
        if scores[-1] >= np.quantile(scores, 1 - budget) and len(asked) + 1 <= budget * (
            position + 1
        ):
            asked.append(position)
            rows.append(row)
            labels.append(oracle(row))
            if len(asked) % every == 0:
                model.fit(np.array(rows), labels)
    model.fit(np.array(rows), labels).queried_ = asked
    return model
