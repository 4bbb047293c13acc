"""Products and distances between rows and a few points in float32, sixteen points to a vector.

Unlike BLAS, they round a row the same way in any batch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import (
    LANES,
    filled,
    four_from,
    four_squared_distances,
    if_less,
    load,
    multiply_add,
    spread,
    store,
)
from raysl.jit.simd import aligned_zeros, padded

T = TypeVar("T")
_layouts: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
Singles = NDArray[np.float32]
# Only AVX-512 has the registers for six rows by four tiles. The results are the same either way.
_WIDE = bool(llvm.get_host_cpu_features().get("avx512f"))


def tiled(points: NDArray[Any], filler: float = 0.0) -> NDArray[Any]:
    """(tiles, features, lanes), with ``filler`` past the last point."""
    count, width = points.shape
    tiles = aligned_zeros(padded(count) // LANES, width, LANES, dtype=points.dtype)
    by_point, (whole, rest) = tiles.transpose(0, 2, 1), divmod(count, LANES)
    by_point[:whole] = points[: whole * LANES].reshape(whole, LANES, width)
    by_point[whole:] = filler
    by_point[whole:, :rest] = points[whole * LANES :]
    return frozen(tiles)


@kernel(inner=True, _nrt=False, forceinline=True)
def _six_more(sums: Any, weights: Any, x: Any) -> Any:
    a, b = multiply_add(weights, x[0], sums[0]), multiply_add(weights, x[1], sums[1])
    c, d = multiply_add(weights, x[2], sums[2]), multiply_add(weights, x[3], sums[3])
    return a, b, c, d, multiply_add(weights, x[4], sums[4]), multiply_add(weights, x[5], sums[5])


@kernel(inner=True, _nrt=False, forceinline=True)
def _six_values(X: Any, rows: Any, j: int) -> Any:
    a, b, c = spread(X, rows[0] + j), spread(X, rows[1] + j), spread(X, rows[2] + j)
    return a, b, c, spread(X, rows[3] + j), spread(X, rows[4] + j), spread(X, rows[5] + j)


@kernel(inner=True, _nrt=False)
def _store_six(out: Any, at: int, sums: Any, floor: float) -> None:
    least = filled(out, floor)
    for total in sums:
        store(out, at, if_less(total, least, least, total))
        at += out.shape[1]


@kernel(_nrt=False)
def _products(X: Any, tiles: Any, bias: Any, floor: float, out: Any) -> None:
    """``out`` has room for a multiple of six rows."""
    width, size, end = X.shape[1], out.shape[1], X.size - X.shape[1]
    tile, wide = width * LANES, size // (4 * LANES) * 4 * LANES * _WIDE
    for first in range(0, len(X), 6):
        r = first * width
        r1, r2, r3 = min(r + width, end), min(r + 2 * width, end), min(r + 3 * width, end)
        rows = r, r1, r2, r3, min(r + 4 * width, end), min(r + 5 * width, end)
        for at in range(0, wide, 4 * LANES):
            e, f, g, h = (
                load(bias, at),
                load(bias, at + 16),
                load(bias, at + 32),
                load(bias, at + 48),
            )
            a, b, c, d = (
                (e, e, e, e, e, e),
                (f, f, f, f, f, f),
                (g, g, g, g, g, g),
                (h, h, h, h, h, h),
            )
            for j in range(width):
                x, place = _six_values(X, rows, j), at * width + j * LANES
                a = _six_more(a, load(tiles, place), x)
                b = _six_more(b, load(tiles, place + tile), x)
                c = _six_more(c, load(tiles, place + 2 * tile), x)
                d = _six_more(d, load(tiles, place + 3 * tile), x)
            _store_six(out, first * size + at, a, floor)
            _store_six(out, first * size + at + 16, b, floor)
            _store_six(out, first * size + at + 32, c, floor)
            _store_six(out, first * size + at + 48, d, floor)
        for at in range(wide, size, LANES):
            e = load(bias, at)
            a = e, e, e, e, e, e
            for j in range(width):
                a = _six_more(a, load(tiles, at * width + j * LANES), _six_values(X, rows, j))
            _store_six(out, first * size + at, a, floor)


@kernel(_nrt=False)
def _squares(X: Any, tiles: Any, out: Any) -> None:
    width, size = X.shape[1], out.shape[1]
    for first in range(0, len(X), 4):
        rows = four_from(first, len(X))
        for at in range(0, size, LANES):
            a, b, c, d = four_squared_distances(tiles, at * width, X, rows)
            store(out, rows[0] * size + at, a)
            store(out, rows[1] * size + at, b)
            store(out, rows[2] * size + at, c)
            store(out, rows[3] * size + at, d)


def _checked(X: NDArray[Any], width: int) -> Singles:
    if X.shape[1] != width:
        raise ValueError(f"expected rows of {width} numbers, not {X.shape[1]}")
    return frozen(X, np.float32)


class Affine:
    """``X @ coef.T + bias``, or the ``floor`` where that is more, laid out once for many calls."""

    def __init__(self, coef: NDArray[Any], bias: Any = 0.0, floor: float = -np.inf) -> None:
        self.tiles, self.count, self.floor = tiled(np.asarray(coef, np.float32)), len(coef), floor
        self.bias = np.zeros(padded(len(coef)), np.float32)
        self.bias[: len(coef)] = bias

    def __call__(self, X: NDArray[Any]) -> Singles:
        out = np.empty((len(X) + 5, len(self.bias)), np.float32)
        _products(_checked(X, self.tiles.shape[1]), self.tiles, self.bias, self.floor, out)
        return out[: len(X), : self.count]


def laid_out(owner: Any, make: Callable[[], T]) -> T:
    """``make()`` once for a predictor, outside it, since a copy would lose its alignment."""
    if (found := _layouts.get(owner)) is None:
        found = _layouts[owner] = make()
    return found


def products(X: NDArray[Any], coef: NDArray[Any], bias: Any = 0.0) -> Singles:
    return Affine(coef, bias)(X)


class Squares:
    """Squared distances to ``points``, followed by meaningless columns up to whole lanes."""

    def __init__(self, points: NDArray[Any]) -> None:
        self.tiles = tiled(np.asarray(points, np.float32))

    def __call__(self, X: NDArray[Any]) -> Singles:
        out = np.empty((len(X), len(self.tiles) * LANES), np.float32)
        _squares(_checked(X, self.tiles.shape[1]), self.tiles, out)
        return out
