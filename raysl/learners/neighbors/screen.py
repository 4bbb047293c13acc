"""The one nearest row by 16-bit dot products, which x86 does twice as fast as exact differences.

Each row is centred, scaled to one length and rounded. That bounds the error of a dot product by
a constant, and so gives a floor under every distance. A winner counts only if its exact distance
lies below all the other floors, so the answer is always that of `search.closest`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba import uint32

from raysl.jit.compile import kernel
from raysl.jit.lanes import (
    LANES,
    add_pair_products,
    as_float32,
    fill_tile,
    filled,
    if_less,
    lesser,
    load,
    minus,
    multiply_add,
    spread,
    store,
    times,
)

LENGTH = 32_000  # of a scaled row: its numbers fit 16 bits, and its dot products 32
TINY, HUGE = 1e-30, 1e37  # squared lengths beyond which float32 cannot be relied on
_ROUND = np.float32(1.5 * 2.0**23)  # adding it leaves the nearest integer in the low bits


@kernel(inner=True, forceinline=True)
def _rounded(value: Any) -> Any:
    return np.float32(value + _ROUND).view(np.int32) & 0xFFFF


@kernel(inner=True, unroll=True, _nrt=False)
def _round_tile(tile: Any, center: Any, codes: Any, norms: Any, steps: Any) -> None:
    """Each lane's squared length, its scale, and its scaled numbers in pairs."""
    total, last = filled(tile, 0), len(tile) - 1
    for j in range(len(tile)):
        gap = minus(load(tile, j * LANES), spread(center, j))
        total = multiply_add(gap, gap, total)
    store(norms, 0, total)
    for lane in range(LANES):
        steps[lane] = math.sqrt(norms[lane] + TINY) / LENGTH
    for pair in range(len(codes)):
        i, j = 2 * pair, min(2 * pair + 1, last)
        for lane in range(LANES):
            low = _rounded((tile[i, lane] - center[i]) / steps[lane])
            high = _rounded((tile[j, lane] - center[j]) / steps[lane]) if i < j else 0
            codes[pair, lane] = low | high << 16


@kernel(inner=True, _nrt=False, forceinline=True)
def _four_products(codes: Any, known: Any, first: int, start: Any) -> Any:
    """``start`` plus the dot products of each lane with four of the ``known`` rows."""
    at = first // LANES * codes.size + first % LANES
    a = b = c = d = start
    for j in range(0, codes.size, LANES):
        x = load(codes, j)
        a = add_pair_products(x, spread(known, at + j), a)
        b = add_pair_products(x, spread(known, at + j + 1), b)
        c = add_pair_products(x, spread(known, at + j + 2), c)
        d = add_pair_products(x, spread(known, at + j + 3), d)
    return a, b, c, d


@kernel(inner=True, _nrt=False, forceinline=True)
def _ranked(top: Any, products: Any, down: Any, sizes: Any, row: int, where: Any) -> Any:
    """The two least floors under ``|t|² / 2 - x . t`` and the winner, after one more row."""
    (best, second, index), (scales, halves) = top, sizes
    new = multiply_add(times(as_float32(products), spread(scales, row)), down, spread(halves, row))
    second = lesser(if_less(new, best, best, new), second)
    return lesser(new, best), second, if_less(new, best, filled(where, row), index)


@kernel()
def screen(train: Any, X: Any, columns: Any, indices: Any, squares: Any) -> None:
    """Fill in the nearest float32 row and its squared distance, or the index -1 if in doubt."""
    count, width = train.shape
    tiles, pairs = -(-count // LANES), -(-width // 2)
    error = int(1.05 * LENGTH * math.sqrt(width)) + width  # of a dot product, at most
    shrink = 1 - 4 * (width + 4) * 2.0**-24  # covers float32's rounding, here and in `closest`

    center = np.zeros(width, np.float32)
    for row in range(count):
        for j in range(width):
            center[j] += train[row, j] / np.float32(count)
    tile, winners = np.empty((width, LANES), np.float32), np.empty((width, LANES), np.float32)
    known, every = np.empty((tiles, pairs, LANES), np.int32), np.arange(width)
    halves, scales = np.empty(tiles * LANES, np.float32), np.empty(tiles * LANES, np.float32)
    for first in range(0, count, LANES):
        fill_tile(tile, train, every, first)
        _round_tile(tile, center, known[first // LANES], halves[first:], scales[first:])
    usable = True
    for row in range(len(halves)):
        usable &= halves[row] < HUGE
        halves[row] = halves[row] * shrink / 2 if row < count else np.inf

    codes, where = np.empty((pairs, LANES), np.int32), np.empty(LANES, np.int32)
    norms, steps, floors, exact = np.empty((4, LANES), np.float32)
    for first in range(0, len(X), LANES):
        fill_tile(tile, X, columns, first)
        _round_tile(tile, center, codes, norms, steps)
        down = minus(filled(tile, 0), load(steps, 0))
        top, sizes = (
            (filled(tile, np.inf), filled(tile, np.inf), filled(where, 0)),
            (scales, halves),
        )
        for row in range(0, count, 4):
            a, b, c, d = _four_products(codes, known, row, filled(codes, error))
            top = _ranked(top, a, down, sizes, row, where)
            top = _ranked(top, b, down, sizes, row + 1, where)
            top = _ranked(top, c, down, sizes, row + 2, where)
            top = _ranked(top, d, down, sizes, row + 3, where)
        _, second, index = top
        store(where, 0, index)
        store(floors, 0, second)
        for lane in range(LANES):
            for j in range(width):
                winners[j, lane] = train[uint32(where[lane]), j]
        total = filled(tile, 0)
        for at in range(0, width * LANES, LANES):
            gap = minus(load(tile, at), load(winners, at))
            total = multiply_add(gap, gap, total)
        store(exact, 0, total)
        for lane in range(min(LANES, len(X) - first)):
            floor = shrink * norms[lane] + 2.0 * floors[lane] - TINY
            sure = usable and norms[lane] < HUGE and exact[lane] < floor
            indices[first + lane, 0] = where[lane] if sure else -1
            squares[first + lane, 0] = exact[lane]
