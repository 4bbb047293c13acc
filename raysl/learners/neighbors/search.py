"""The compiled search for nearest rows, with sixteen queries in the lanes of each vector."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.learners.jit.compile import kernel
from raysl.learners.jit.lanes import (
    LANES,
    any_less,
    fill_tile,
    filled,
    four_squared_distances,
    if_less,
    load,
    minus,
    plus,
    spread,
    store,
    times,
)


@kernel(inline="always")
def _keep_closest(tile: Any, train: Any, best: Any, where: Any) -> None:
    least, index = load(best, 0), load(where, 0)
    for first in range(0, len(train), 4):
        a, b, c, d = four_squared_distances(tile, train, first)
        # A repeat of the last row is never less than that row, so it cannot be chosen.
        index, least = if_less(a, least, filled(where, first), index), if_less(a, least, a, least)
        index = if_less(b, least, filled(where, first + 1), index)
        least = if_less(b, least, b, least)
        index = if_less(c, least, filled(where, first + 2), index)
        least = if_less(c, least, c, least)
        index = if_less(d, least, filled(where, first + 3), index)
        least = if_less(d, least, d, least)
    store(best, 0, least)
    store(where, 0, index)


@kernel(inline="always")
def _powered_distance(tile: Any, train: Any, row: int, p: int) -> Any:
    total = zero = filled(tile, 0)
    for j in range(len(tile)):
        gap = minus(load(tile, j * LANES), spread(train, row * len(tile) + j))
        power = gap = if_less(gap, zero, minus(zero, gap), gap)
        for _ in range(p - 1):
            power = times(power, gap)
        total = plus(total, power)
    return total


@kernel(inline="always")
def _keep_several(tile: Any, train: Any, p: int, best: Any, where: Any) -> None:
    """An insertion sort in every lane at once."""
    four = (load(best, 0), load(best, 0), load(best, 0), load(best, 0))
    for first in range(0, len(train), 4):
        if p == 2:
            four = four_squared_distances(tile, train, first)
        for i in range(min(4, len(train) - first)):
            new = four[i] if p == 2 else _powered_distance(tile, train, first + i, p)
            index = filled(where, first + i)
            at = (len(best) - 1) * LANES
            if not any_less(new, load(best, at)):
                continue
            value = if_less(new, load(best, at), new, load(best, at))
            owner = if_less(new, load(best, at), index, load(where, at))
            while at > 0:
                above, its = load(best, at - LANES), load(where, at - LANES)
                store(best, at, if_less(new, above, above, value))
                store(where, at, if_less(new, above, its, owner))
                value, owner = if_less(new, above, new, above), if_less(new, above, index, its)
                at -= LANES
            store(best, 0, value)
            store(where, 0, owner)


@kernel()
def search(train: Any, X: Any, columns: Any, p: int, indices: Any, powers: Any) -> None:
    """Fill in the nearest rows, and their Minkowski distances to the power ``p``."""
    k = indices.shape[1]
    tile = np.empty((len(columns), LANES), train.dtype)
    best, where = np.empty((k, LANES), train.dtype), np.empty((k, LANES), np.int32)
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        for j in range(k):
            store(best, j * LANES, filled(best, np.inf))
            store(where, j * LANES, filled(where, 0))
        if k == 1 and p == 2:
            _keep_closest(tile, train, best, where)
        else:
            _keep_several(tile, train, p, best, where)
        for lane in range(min(LANES, len(X) - first)):
            for j in range(k):
                indices[first + lane, j] = where[j, lane]
                powers[first + lane, j] = best[j, lane]
