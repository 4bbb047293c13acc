"""Comparing methods: on the folds of one data set, and across data sets."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

ALPHA = 0.05


@dataclass(frozen=True)
class Comparison:
    """How far one method's scores lie above another's."""

    gain: float
    interval: tuple[float, float]  # of the gain, at the confidence 1 - ALPHA
    t: float
    p: float  # two-sided
    outcome: str  # "win" or "loss" where p < ALPHA, and otherwise "tie"


def corrected_t_test(scores: ArrayLike, others: ArrayLike, test_ratio: float) -> Comparison:
    """Nadeau and Bengio's paired t-test (thesis Eq. 7.11) of two methods' scores on the same folds.

    Higher scores are better, so negate errors. ``test_ratio`` is test rows over training rows:
    1 / (k - 1) for k folds, however often they are repeated. Folds where a score is NaN are
    left out.
    """
    gains = np.asarray(scores, np.float64) - np.asarray(others, np.float64)
    gains = gains[np.isfinite(gains)]
    count = len(gains)
    gain = float(gains.mean()) if count else math.nan
    if count < 2:
        return Comparison(gain, (math.nan, math.nan), math.nan, math.nan, "tie")
    # Training sets overlap, so the plain variance of the mean, 1 / count, is too small.
    error = math.sqrt((1 / count + test_ratio) * gains.var(ddof=1))
    if error > 1e-9 * abs(gain):
        t = gain / error
        p = float(2 * stats.t.sf(abs(t), count - 1))
        margin = float(stats.t.ppf(1 - ALPHA / 2, count - 1)) * error
    else:  # small folds often all differ by one row, which is no certainty: use the sign test
        t, p, margin = (math.nan, 0.5 ** (count - 1), math.nan) if gain else (0.0, 1.0, 0.0)
    outcome = "tie" if p >= ALPHA else "win" if gain > 0 else "loss"
    return Comparison(gain, (gain - margin, gain + margin), t, p, outcome)


def win_tie_loss(outcomes: Iterable[str]) -> dict[str, int]:
    """How often each `Comparison.outcome` occurs."""
    listed = list(outcomes)
    return {name: listed.count(name) for name in ("win", "tie", "loss")}


def average_ranks(scores: Mapping[str, ArrayLike]) -> dict[str, float]:
    """Each method's mean rank, from its score on each data set.

    The highest score ranks 1, equal scores share their ranks, and NaN ranks last.
    """
    table = np.array([np.asarray(row, np.float64) for row in scores.values()])
    # Rounded, or the order in which folds were summed would break ties.
    ranks = stats.rankdata(-np.nan_to_num(table.round(12), nan=-np.inf), axis=0)
    return dict(zip(scores, ranks.mean(axis=1).tolist(), strict=True))
