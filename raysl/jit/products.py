"""Products and distances between rows and a few points in float32, sixteen points to a vector.

Unlike BLAS, they round a row the same way in any batch.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import (
    LANES,
    four_from,
    four_squared_distances,
    load,
    multiply_add,
    spread,
    store,
)
from raysl.jit.simd import aligned_zeros, padded

Singles = NDArray[np.float32]


def tiled(points: NDArray[Any], filler: float = 0.0) -> NDArray[Any]:
    """(tiles, features, lanes), with ``filler`` past the last point."""
    count, width = points.shape
    tiles = aligned_zeros(padded(count) // LANES, width, LANES, dtype=points.dtype)
    by_point, (whole, rest) = tiles.transpose(0, 2, 1), divmod(count, LANES)
    by_point[:whole] = points[: whole * LANES].reshape(whole, LANES, width)
    by_point[whole:] = filler
    by_point[whole:, :rest] = points[whole * LANES :]
    return frozen(tiles)


@kernel(_nrt=False)
def _fill(X: Any, tiles: Any, start: Any, distances: bool, out: Any) -> None:
    width, size = X.shape[1], out.shape[1]
    for first in range(0, len(X), 4):
        rows = four_from(first, len(X))
        for at in range(0, size, LANES):
            if distances:
                a, b, c, d = four_squared_distances(tiles, at * width, X, rows)
            else:
                a = b = c = d = load(start, at)
                for j in range(width):
                    weights = load(tiles, at * width + j * LANES)
                    a = multiply_add(weights, spread(X, rows[0] * width + j), a)
                    b = multiply_add(weights, spread(X, rows[1] * width + j), b)
                    c = multiply_add(weights, spread(X, rows[2] * width + j), c)
                    d = multiply_add(weights, spread(X, rows[3] * width + j), d)
            store(out, rows[0] * size + at, a)
            store(out, rows[1] * size + at, b)
            store(out, rows[2] * size + at, c)
            store(out, rows[3] * size + at, d)


def _against(X: NDArray[Any], points: NDArray[Any], bias: Any, distances: bool) -> Singles:
    if X.shape[1] != points.shape[1]:
        raise ValueError(f"expected rows of {points.shape[1]} numbers, not {X.shape[1]}")
    start = np.zeros(padded(len(points)), np.float32)
    start[: len(points)] = bias
    out, tiles = np.empty((len(X), len(start)), np.float32), tiled(np.asarray(points, np.float32))
    _fill(frozen(X, np.float32), tiles, start, distances, out)
    return out


def products(X: NDArray[Any], coef: NDArray[Any], bias: Any = 0.0) -> Singles:
    """``X @ coef.T + bias``."""
    return _against(X, coef, bias, False)[:, : len(coef)]


def padded_squares(X: NDArray[Any], points: NDArray[Any]) -> Singles:
    """Squared distances, (rows, points), followed by meaningless columns up to whole lanes."""
    return _against(X, points, 0.0, True)
