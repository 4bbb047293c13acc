"""Statistical guarantees from a random sample of checked rows that was not trained on."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints
from raysl.ensemble.metrics import indicators

RISK = 0.05
STARTS = (1, 2, 4, 8)  # sequences of tests begin at these multiples of the fewest rows


def rows_needed(precision: float, risk: float = RISK) -> int:
    """The fewest accepted rows that, if all are correct, establish ``precision``."""
    return math.ceil(math.log(risk) / math.log(precision))


def precision_threshold(scores: Floats, right: NDArray[np.bool_], precision: float) -> float:
    """The lowest threshold that gives ``precision`` with 95% confidence, or infinity.

    ``scores`` and ``right`` are (rows,). Exact binomial tests run from the highest score down and
    stop at the first failure, so they need no correction for multiple testing (Learn then Test;
    Angelopoulos et al., 2021). A few starting points share the risk, since one early mistake ends a
    sequence that starts with few rows.
    """
    from scipy.stats import binom

    order = np.argsort(-scores, kind="stable")
    ends = np.flatnonzero(
        np.r_[np.diff(scores[order]) < 0, True][: len(scores)]
    )  # ties stay together
    sizes, wrong = ends + 1, np.cumsum(~right[order])[ends]
    fewest = rows_needed(precision, RISK / len(STARTS))
    starts = [fewest * n for n in STARTS if fewest * n <= len(scores)] or [rows_needed(precision)]
    risks = [RISK / len(starts)] * len(starts)
    if len(scores) >= 2 * STARTS[-1] * fewest:  # where scores tell little, only all rows show it
        starts, risks = [*starts, len(scores)], [*risks[:-1], risks[-1] / 2, risks[-1] / 2]
    chances, best = binom.cdf(wrong, sizes, 1 - precision), -1
    for start, risk in zip(np.searchsorted(sizes, starts), risks, strict=True):
        if run := int(np.argmin(np.r_[chances[start:] <= risk, False])):
            best = max(best, start + run - 1)
    return math.inf if best < 0 else float(scores[order[ends[best]]])


def conformal_quantile(scores: Floats, coverage: float) -> float:
    """The bound on a new score that holds with probability ``coverage``, or infinity."""
    rank = math.ceil((len(scores) + 1) * coverage - 1e-9)
    return float(np.sort(scores)[rank - 1]) if rank <= len(scores) else math.inf


def class_shares(pool_mean: Floats, outputs: Floats, y: Ints, n_missing: int = 0) -> Floats:
    """Each class's share with its 95% interval, (classes, 3), by prediction-powered inference.

    The mean probability over the pool is corrected by its mean error on the checked rows. A row
    with -1 in ``y``, or one of ``n_missing`` further rows, may be of any class: the interval covers
    both extremes.
    """
    from scipy.stats import t

    truth, blank = indicators(y, outputs.shape[1]) > 0, (y < 0).reshape(len(y), -1)
    ends = []
    for side, filled in (-1, 0), (1, 1):
        errors = np.where(blank, filled, truth) - outputs
        # Count one extra mistake, so that a sample with none does not get zero variance.
        variance = errors.var(axis=0, ddof=1) + 1 / len(y)
        margin = t.ppf(1 - RISK / 2, len(y) - 1) * np.sqrt(variance / len(y))
        ends.append(pool_mean + errors.mean(axis=0) + side * (margin + n_missing / len(y)))
    share = pool_mean + np.where(blank, 0, truth - outputs).mean(axis=0)
    return np.column_stack([share, *ends]).clip(0, 1)


def rows_for(scores: Floats, right: NDArray[np.bool_], precision: float) -> int | None:
    """About how many checked rows would show ``precision``, if they were like these.

    None if not even the surest rows are right often enough. Each possible threshold is charged
    half a mistake more than it has, since the best of them is partly luck.
    """
    from scipy.stats import binom

    sizes = np.arange(1, len(scores) + 1)
    wrong = np.cumsum(~right[np.argsort(-scores, kind="stable")])
    if not len(scores) or not (wrong < (1 - precision) * sizes)[len(scores) // 10 :].any():
        return None
    rates = np.where(wrong, (wrong + 0.5) / sizes, 0.0)[len(scores) // 10 :]
    for factor in np.geomspace(1.1, 1_000, 72):
        more = np.round(factor * sizes[len(scores) // 10 :])
        if (binom.cdf(np.round(rates * more), more, 1 - precision) <= RISK / len(STARTS)).any():
            return int(float(f"{factor * len(scores):.2g}"))
    return None
