"""The gain of one model over another on the same rows, with its 95% interval.

``y`` and ``units`` are (rows,). Outputs are (rows, classes), or (rows,) for regression.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints
from raysl.core.seeds import keyed_rng
from raysl.ensemble.metrics import score_outputs

RESAMPLES, RESAMPLED_UNITS = 200, 10_000
FEWEST_UNITS = 10  # with fewer, the variance estimate is unreliable
Interval = list[float] | None


def score(metric: str | None, y: NDArray[Any], outputs: Floats) -> float | None:
    """The metric's value, or None where it is undefined, as for rows that lack a class."""
    try:
        value = score_outputs(metric, y, outputs)
    except InputError:
        return None
    return value if np.isfinite(value) else None


def gain(metric: str | None, y: NDArray[Any], old: Floats, new: Floats) -> float | None:
    before, after = score(metric, y, old), score(metric, y, new)
    return None if before is None or after is None else after - before


def gain_interval(
    metric: str | None, y: NDArray[Any], old: Floats, new: Floats, units: Ints
) -> Interval:
    return interval(lambda rows: gain(metric, y[rows], old[rows], new[rows]), units)


def interval(statistic: Callable[[Ints], float | None], units: Ints) -> Interval:
    """A 95% bootstrap interval. Whole units are resampled, since their rows are correlated."""
    from scipy.special import stdtrit

    sizes, order = np.unique(units, return_counts=True)[1], np.argsort(units, kind="stable")
    if len(sizes) < FEWEST_UNITS or (middle := statistic(np.arange(len(units)))) is None:
        return None
    rng, starts, found = keyed_rng("bootstrap"), np.cumsum(sizes) - sizes, []
    count = min(len(sizes), RESAMPLED_UNITS)
    for _ in range(RESAMPLES):
        drawn = rng.integers(len(sizes), size=count)
        rows = drawn
        if len(sizes) < len(units):
            ends = np.cumsum(sizes[drawn])
            rows = np.arange(ends[-1]) + np.repeat(
                starts[drawn] + sizes[drawn] - ends, sizes[drawn]
            )
        found.append(statistic(order[rows]))
    if 2 * len(known := [value for value in found if value is not None]) < RESAMPLES:
        return None
    error = np.std(known, ddof=1) * np.sqrt(count / (len(sizes) - 1))
    margin = float(stdtrit(len(sizes) - 1, 0.975) * error)
    return [middle - margin, middle + margin]


def standard_error(values: Floats, units: Ints) -> float:
    """The standard error of the mean of ``values``, clustered by ``units``."""
    totals = np.bincount(np.unique(units, return_inverse=True)[1], values - values.mean())
    return float(np.sqrt(np.square(totals).sum()) / len(values))


def outcome(ends: Interval) -> str:
    """Whether an interval of a gain shows it to be "better", "worse" or "unclear"."""
    low, high = ends or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else "unclear"
