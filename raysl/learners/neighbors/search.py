"""Compiled searches with sixteen queries in the lanes: the nearest row, and other distances."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Ints
from raysl.jit.compile import kernel
from raysl.jit.lanes import (
    LANES,
    fill_tile,
    filled,
    four_from,
    four_squared_distances,
    if_less,
    less_bits,
    load,
    minus,
    plus,
    spread,
    store,
    times,
)
from raysl.jit.simd import padded


@kernel(inner=True, _nrt=False, forceinline=True)
def _nearer(best: Any, new: Any, number: Any) -> Any:
    least, index = best
    return if_less(new, least, new, least), if_less(new, least, number, index)


@kernel(_nrt=False)
def _closest(train: Any, X: Any, columns: Any, tile: Any, found: Any, squares: Any) -> None:
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        best = filled(tile, np.inf), filled(found, 0)
        for row in range(0, len(train), 4):
            a, b, c, d = four_squared_distances(tile, 0, train, four_from(row, len(train)))
            # A repeat of the last row is never less than that row, so it cannot be chosen.
            best = _nearer(_nearer(best, a, filled(found, row)), b, filled(found, row + 1))
            best = _nearer(_nearer(best, c, filled(found, row + 2)), d, filled(found, row + 3))
        store(squares, first, best[0])
        store(found, first, best[1])


def closest(train: NDArray[Any], X: NDArray[Any], columns: Ints) -> tuple[Any, Any]:
    """Each row's nearest row of ``train`` and its squared distance, as two columns."""
    found, squares = (np.empty((padded(len(X)), 1), dtype) for dtype in (np.int32, X.dtype))
    _closest(train, X, columns, np.empty((len(columns), LANES), X.dtype), found, squares)
    return found[: len(X)], squares[: len(X)]


@kernel(inner=True, _nrt=False, forceinline=True)
def _powered_distance(tile: Any, train: Any, row: int, p: int) -> Any:
    total = zero = filled(tile, 0)
    for j in range(len(tile)):
        gap = minus(load(tile, j * LANES), spread(train, row * len(tile) + j))
        power = gap = if_less(gap, zero, minus(zero, gap), gap)
        for _ in range(p - 1):
            power = times(power, gap)
        total = plus(total, power)
    return total


@kernel()
def by_minkowski(train: Any, X: Any, columns: Any, p: int, indices: Any, powers: Any) -> None:
    """Fill in the nearest rows and their distances to the power ``p``, by insertion."""
    k = indices.shape[1]
    tile, best = np.empty((len(columns), LANES)), np.empty((k, LANES))
    where = np.empty((k, LANES), np.int32)
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        for j in range(k):
            store(best, j * LANES, filled(best, np.inf))
            store(where, j * LANES, filled(where, 0))
        for row in range(len(train)):
            new, index = _powered_distance(tile, train, row, p), filled(where, row)
            at = (k - 1) * LANES
            if not less_bits(new, load(best, at)):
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
        for lane in range(min(LANES, len(X) - first)):
            for j in range(k):
                indices[first + lane, j] = where[j, lane]
                powers[first + lane, j] = best[j, lane]
