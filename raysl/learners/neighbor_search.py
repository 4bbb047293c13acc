"""The compiled search for nearest rows, with sixteen queries in the lanes of each vector."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import uint32

from raysl.learners.jit import kernel
from raysl.learners.lanes import (
    LANES,
    any_less,
    fill_tile,
    filled,
    four_squared_distances,
    if_less,
    load,
    minus,
    multiply_add,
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


@kernel(inline="always")
def _six_scores(tile: Any, train: Any, halves: Any, first: int) -> Any:
    """``|t|² / 2 - x . t`` for six rows ``t``, from a tile of ``-x``. Past the end, infinity."""
    last, width = len(train) - 1, len(tile)
    at0, at1 = first * width, min(first + 1, last) * width
    at2, at3 = min(first + 2, last) * width, min(first + 3, last) * width
    at4, at5 = min(first + 4, last) * width, min(first + 5, last) * width
    a, b, c = spread(halves, first), spread(halves, first + 1), spread(halves, first + 2)
    d, e, f = spread(halves, first + 3), spread(halves, first + 4), spread(halves, first + 5)
    for j in range(width):
        x = load(tile, j * LANES)
        a, b = (
            multiply_add(x, spread(train, at0 + j), a),
            multiply_add(x, spread(train, at1 + j), b),
        )
        c, d = (
            multiply_add(x, spread(train, at2 + j), c),
            multiply_add(x, spread(train, at3 + j), d),
        )
        e, f = (
            multiply_add(x, spread(train, at4 + j), e),
            multiply_add(x, spread(train, at5 + j), f),
        )
    return a, b, c, d, e, f


@kernel()
def screen(train: Any, X: Any, columns: Any, indices: Any, squares: Any) -> None:
    """`search` for the one nearest float32 row, by dot products, which take half the time.

    They round differently, so a winner counts only if it leads by more than rounding could
    explain, and its distance is then summed as `search` would. Other rows get the index -1.
    """
    width, halves, largest = len(columns), np.empty(len(train) + 6, np.float32), 0.0
    for row in range(len(halves)):
        halves[row] = np.inf
        if row < len(train):
            norm = 0.0
            for j in range(width):
                norm += np.float64(train[row, j]) ** 2
            halves[row], largest = norm / 2, max(largest, norm)
    tile, winners = np.empty((width, LANES), np.float32), np.empty((width, LANES), np.float32)
    kept, where = np.empty((3, LANES), np.float32), np.empty(LANES, np.int32)
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        norms = zero = filled(tile, 0)
        for at in range(0, width * LANES, LANES):
            norms = multiply_add(load(tile, at), load(tile, at), norms)
            store(tile, at, minus(zero, load(tile, at)))
        best = second = filled(tile, np.inf)
        index = filled(where, 0)
        for row in range(0, len(train), 6):
            six = _six_scores(tile, train, halves, row)
            for i in range(6):
                new = six[i]
                loser, index = (
                    if_less(new, best, best, new),
                    if_less(new, best, filled(where, row + i), index),
                )
                best, second = if_less(new, best, new, best), if_less(loser, second, loser, second)
        store(where, 0, index)
        for lane in range(LANES):
            for j in range(width):
                winners[j, lane] = train[uint32(where[lane]), j]
        total = zero
        for at in range(0, width * LANES, LANES):
            gap = plus(load(tile, at), load(winners, at))
            total = multiply_add(gap, gap, total)
        store(kept, 0, total)
        store(kept, LANES, minus(second, best))
        store(kept, 2 * LANES, norms)
        for lane in range(min(LANES, len(X) - first)):
            size = kept[2, lane] + largest
            sure = size < 1e37 and kept[1, lane] > 5 * (width + 3) * 2.0**-24 * size + 1e-30
            indices[first + lane, 0] = where[lane] if sure else -1
            squares[first + lane, 0] = kept[0, lane]
