"""Calibrates tags, and sets their thresholds. All tags share the evidence, so rare ones gain."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from raysl.core.rows import Floats, evenly_spaced
from raysl.ensemble.tags import Marks
from raysl.learners.combine.tags import Shifted, log_odds
from raysl.learners.links import sigmoid

MOST_CELLS = 200_000
MOST_GIVEN = 1.1, 2.0  # predicted tags for each expected one: in all, and of a single tag
LEAST_BORROWED = 0.2  # rows that the shared threshold counts for in each tag's own


def calibrated(predictor: Any, outputs: Floats, y: Marks) -> Shifted:
    """By Platt's method on held-out ``outputs``, with one slope and one offset for all tags."""
    from scipy.optimize import minimize

    rows = evenly_spaced(len(y), max(200, MOST_CELLS // y.shape[1]))
    scores, truth = log_odds(outputs[rows]).ravel(), y[rows].ravel()
    design, usual = np.array([scores, np.ones(len(scores))]), np.array([1.0, 0.0])

    def loss(line: Floats) -> tuple[float, Floats]:
        odds, away = line @ design, line - usual  # a pull, for rows that are all told apart
        value = np.logaddexp(0, odds).sum() - odds[truth].sum() + away @ away / 2
        return value, design @ (sigmoid(odds) - truth) + away

    slope, offset = minimize(loss, usual, jac=True, bounds=[(0.01, 20), (None, None)]).x
    return Shifted(predictor, float(slope), np.full(y.shape[1], offset))


def thresholded(predictor: Any, outputs: Floats, y: Marks, scoring: str | None) -> Shifted:
    """Calibrated, and then shifted so that one half is the best threshold for ``scoring``."""
    model = calibrated(predictor, outputs, y)
    measure, _, average = (scoring or "f1").partition("_")
    if measure not in ("f1", "jaccard"):
        return model
    probabilities = model.adjusted(outputs)
    threshold = _best_thresholds(probabilities.reshape(-1, 1), MOST_GIVEN[0])
    if average in ("macro", "weighted"):
        # The final model knows a tag that the folds hardly learned, as with time. Their threshold
        # would give it to every row, so each of its rows that they missed favours the shared one.
        own, expected = _best_thresholds(probabilities, MOST_GIVEN[1]), probabilities.sum(axis=0)
        missed = (y.sum(axis=0) - expected).clip(0) + LEAST_BORROWED
        threshold = (expected * own + missed * threshold) / (expected + missed)
    lean = np.zeros(y.shape[1]) - log_odds(threshold)
    return replace(model, offsets=model.offsets + lean, lean=lean)


def _best_thresholds(probabilities: Floats, most_given: float) -> Floats:
    """For each column, half of its best F1 (Lipton, Elkan and Naryanaswamy, 2014)."""
    ranked = -np.sort(-probabilities, axis=0)
    hits = np.cumsum(ranked, axis=0)  # expected ones, since counted ones are few
    halves = (hits / (np.arange(1, len(hits) + 1)[:, None] + hits[-1])).max(axis=0)
    # For a weak model F1 favours giving every row every tag, and the folds' models are the weakest.
    most = (most_given * hits[-1]).astype(np.int64)
    floors = np.pad(ranked, [(0, 1), (0, 0)])[most.clip(max=len(ranked)), np.arange(len(most))]
    return np.asarray(np.maximum(halves, floors))
