"""The compiled search for several nearest points, in lists whose points fill the lanes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Ints
from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import (
    LANES,
    count_bits,
    filled,
    four_from,
    four_squared_distances,
    less_bits,
    lesser,
    load,
    lowest_bit,
    spread,
    store,
)
from raysl.jit.simd import aligned_zeros
from raysl.learners.matrices import row_blocks

RUN = 1024  # distances of a row that are computed before any is looked at
SIZE = RUN + LANES  # and after them, the least of each lane


@kernel(inner=True, _nrt=False)
def _keep_nearest(new: Any, count: int, first: int, found: Any, squares: Any) -> None:
    """Merge the distances to ``count`` points, numbered from ``first``, into a sorted list."""
    last, least = len(squares) - 1, load(new, RUN)
    bound = squares[last]
    if count_bits(less_bits(least, filled(new, bound))) > last:
        # Enough lanes have a point nearer than this, which spares most insertions.
        for lane in range(RUN, SIZE):
            enough = count_bits(less_bits(least, spread(new, lane))) > last
            bound = new[lane] if enough & (new[lane] < bound) else bound
    for start in range(0, count, LANES):
        bits = less_bits(load(new, start), filled(new, bound))
        while bits:
            place, at = start + lowest_bit(bits), last
            bits, square = bits & (bits - 1), new[np.uintp(place)]
            if square < squares[last]:
                while at and square < squares[np.uintp(at - 1)]:
                    to, source = np.uintp(at), np.uintp(at - 1)
                    squares[to], found[to] = squares[source], found[source]
                    at -= 1
                squares[np.uintp(at)], found[np.uintp(at)] = square, first + place


@kernel(inner=True, _nrt=False, forceinline=True)
def _store_four(new: Any, at: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store(new, at, a)
    store(new, at + SIZE, b)
    store(new, at + 2 * SIZE, c)
    store(new, at + 3 * SIZE, d)


@kernel(_nrt=False)
def _visit(lists: Any, X: Any, rows: Any, bounds: Any, new: Any, found: Any, squares: Any) -> None:
    """List ``j`` is searched for ``rows[bounds[j] : bounds[j + 1]]``, four at a time."""
    tiles, places, starts = lists
    for j in range(len(bounds) - 1):
        size = starts[j + 1] - starts[j]
        for visit in range(bounds[j], bounds[j + 1], 4):
            v0, v1, v2, v3 = four_from(visit, bounds[j + 1])
            four = rows[v0], rows[v1], rows[v2], rows[v3]
            for done in range(0, size, RUN):
                count, tile = min(RUN, size - done), (places[j] + done) * X.shape[1]
                e = f = g = h = filled(new, np.inf)
                for at in range(0, count, LANES):
                    a, b, c, d = four_squared_distances(tiles, tile + at * X.shape[1], X, four)
                    _store_four(new, at, a, b, c, d)
                    e, f, g, h = lesser(a, e), lesser(b, f), lesser(c, g), lesser(d, h)
                _store_four(new, RUN, e, f, g, h)
                for i in range(v3 - v0 + 1):
                    row = rows[visit + i]
                    if less_bits(load(new, i * SIZE + RUN), filled(new, squares[row, -1])):
                        _keep_nearest(new[i], count, starts[j] + done, found[row], squares[row])


class Lists(NamedTuple):
    """Runs of points, each padded to whole tiles by points at infinity."""

    tiles: NDArray[Any]
    places: Ints  # where each list starts among the padded points
    starts: Ints  # where each list starts among the unpadded points

    @staticmethod
    def of(points: NDArray[Any], starts: Ints | None = None) -> Lists:
        starts = np.array([0, len(points)]) if starts is None else starts.astype(np.int64)
        sizes = np.diff(starts)
        places = np.concatenate([[0], (-(-sizes // LANES) * LANES).cumsum()])
        sources = np.full((places[-1] // LANES, LANES), -1)
        everyone = np.arange(len(points))
        sources.flat[everyone + np.repeat((places - starts)[:-1], sizes)] = everyone
        tiles = aligned_zeros(len(sources), points.shape[1], LANES, dtype=points.dtype)
        for span in row_blocks(len(tiles), 8 * LANES * points.shape[1]):  # turned in the cache
            block = points[sources[span]]
            block[sources[span] < 0] = np.inf
            tiles[span] = block.transpose(0, 2, 1)
        return Lists(frozen(tiles), places, starts)

    def start(self, count: int, k: int) -> tuple[Ints, NDArray[Any]]:
        """Initial buffers for the nearest points and their squared distances, each (count, k)."""
        return np.zeros((count, k), np.int64), np.full((count, k), np.inf, self.tiles.dtype)

    def visit(self, X: NDArray[Any], rows: Ints, lists: Ints, best: tuple[Any, Any]) -> None:
        """Update ``best`` for each of ``rows`` with the points of the matching entry of
        ``lists``."""
        count = len(self.starts) - 1
        order = np.argsort(lists.astype(np.min_scalar_type(count)), kind="stable")
        bounds = np.concatenate([[0], np.bincount(lists, minlength=count).cumsum()])
        new = aligned_zeros(4, SIZE, dtype=self.tiles.dtype)
        _visit(tuple(self), frozen(X, new.dtype), rows[order], bounds, new, *best)

    def nearest(self, X: NDArray[Any], k: int) -> tuple[Ints, NDArray[Any]]:
        """The ``k`` nearest points in the first list. Ties go to the lower index."""
        best = self.start(len(X), k)
        self.visit(X, np.arange(len(X)), np.zeros(len(X), np.int64), best)
        return best
