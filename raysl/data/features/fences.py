"""Where a column's plausible values end, so that a no-data value cannot set its scale."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats

# Multiples of the distance from the median that holds 90% of the distinct values. The labeled
# rows get more room, since each of them counts and their tails are part of the evidence.
LABELED_REACH, POOL_REACH = 100.0, 20.0
NO_DATA = 1e30  # the extremes of float32 and float64, which rasters write for "no data"
MISSING_REACH = 20.0  # a value this many times as far out as a fence counts as missing
OPEN = np.array([[-np.inf], [np.inf], [-np.inf], [np.inf]])
_CHUNK_VALUES = 2**22


def fences(values: NDArray[Any], reach: float) -> Floats:
    """For each column the lowest and highest plausible value, and then the values below and above
    which one counts as missing, (4, columns).

    Only distinct values count, so a mark such as -9999 weighs the same however often it occurs.
    """
    step = max(1, _CHUNK_VALUES // max(len(values), 1))
    chunks = (values[:, start : start + step] for start in range(0, values.shape[1], step))
    return np.hstack([_of_chunk(chunk, reach) for chunk in chunks])


def _of_chunk(values: NDArray[Any], reach: float) -> Floats:
    columns = np.sort(np.array(values.T, np.float64, order="C"), axis=1)
    columns[:, 1:][columns[:, 1:] == columns[:, :-1]] = np.nan
    distinct = np.count_nonzero(~np.isnan(columns), axis=1)
    extreme = np.abs(columns) >= NO_DATA
    is_huge = (extreme.sum(axis=1) > 2) | (extreme.sum(axis=1) == distinct)  # by its nature
    columns[extreme & ~is_huge[:, None]] = np.nan
    columns.sort(axis=1)
    last, rows = np.count_nonzero(~np.isnan(columns), axis=1) - 1, np.arange(len(columns))
    median = columns[rows, last // 2]
    with np.errstate(over="ignore", invalid="ignore"):
        deviations = np.sort(np.abs(columns - median[:, None]), axis=1)
        usual = deviations[rows, np.maximum(9 * last // 10, np.minimum(last, 1))]
        found = median + reach * np.array([[-1], [1], [-MISSING_REACH], [MISSING_REACH]]) * usual
    return np.where(np.isnan(found), OPEN, found)
