"""Diffusion over a graph's edges, for sixteen columns at a time in the processor's vectors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import uintp

from raysl.jit.compile import frozen, kernel
from raysl.jit.lanes import (
    LANES,
    filled,
    load,
    minus,
    multiply_add,
    plus,
    prefetch,
    spread,
    store,
    times,
)
from raysl.jit.simd import aligned_zeros
from raysl.learners.neighbors.clusters import Points

TOLERANCE = 1e-4
AHEAD = 48  # edges whose nodes are on their way from memory
BLOCK, THREAD_NODES = 2048, 20_000
TINY = 1e-20  # added to the sources, since subnormal numbers are many times slower


@kernel(_nrt=False)
def _step(nodes: Any, edges: Any, now: Any, sources: Any, rates: Any, before: Any) -> None:
    """``before += haste * (reach * edges @ now + sources - before)`` at the ``nodes``."""
    starts, others, weights = edges
    reach, haste = spread(rates, 0), spread(rates, 1)
    last_edge, last_node = len(others) - 1, len(nodes) - 1
    for at in range(len(nodes)):
        soon = nodes[uintp(min(at + 4, last_node))] * LANES
        prefetch(before, soon)
        prefetch(sources, soon if len(sources) else 0)
        total, place = filled(now, 0), nodes[at] * LANES
        for edge in range(starts[at], starts[at + 1]):
            prefetch(now, others[uintp(min(edge + AHEAD, last_edge))] * LANES)
            other = load(now, others[uintp(edge)] * LANES)
            total = multiply_add(spread(weights, edge), other, total)
        total = times(reach, total)
        total = plus(total, load(sources, place)) if len(sources) else total
        old = load(before, place)
        store(before, place, multiply_add(haste, minus(total, old), old))


class Diffusion:
    """Over symmetric ``edges``. No result depends on the number of ``threads``."""

    def __init__(self, edges: Any, threads: int = 1) -> None:
        count = edges.shape[0]
        # Nearby nodes go by degree, so that the processor foresees where each one's loop ends.
        degrees = np.zeros(-(-count // BLOCK) * BLOCK, np.uint8)
        degrees[:count] = np.diff(edges.indptr).clip(max=255)
        order = degrees.reshape(-1, BLOCK).argsort(axis=1, kind="stable")
        order = (order + np.arange(0, count, BLOCK)[:, None]).ravel()
        parts = np.array_split(order[order < count], min(threads, 1 + count // THREAD_NODES))
        self._parts = [
            (nodes, (frozen(own.indptr, "i8"), frozen(own.indices, "i4"), frozen(own.data, "f4")))
            for nodes, own in ((nodes, edges[nodes]) for nodes in parts)
        ]

    def solve(self, sources: Points, reach: float, tolerance: float = TOLERANCE) -> Points:
        """``(I - reach * edges) F = sources``, by Chebyshev's iteration.

        The eigenvalues are known to lie within ``reach``, so it converges like conjugate gradients
        without their sums over all nodes.
        """
        return self._iterate(sources, reach, list(_chebyshev(reach, tolerance)), fed=True)

    def walk(self, values: Points, steps: int) -> Points:
        """``edges ** steps @ values``."""
        return self._iterate(values, 1.0, [1.0] * steps, fed=False)

    def _iterate(self, values: Points, reach: float, hastes: Sequence[float], fed: bool) -> Points:
        result, (mine, *others) = np.empty(values.shape, np.float32), self._parts
        with ThreadPoolExecutor(len(others) or 1) as threads:
            for start in range(0, values.shape[1], LANES):
                own = values[:, start : start + LANES]
                now, before = aligned_zeros(2, len(values), LANES, dtype=np.float32)
                now[:, : own.shape[1]] = own
                now += TINY
                sources = now.copy() if fed else now[:0]
                for haste in hastes:
                    given = now, sources, np.array([reach, haste], np.float32), before
                    running = [threads.submit(_step, *part, *given) for part in others]
                    _step(*mine, *given)
                    for part in running:
                        part.result()
                    now, before = before, now
                result[:, start : start + LANES] = now[:, : own.shape[1]]
        return result


def _chebyshev(reach: float, tolerance: float) -> Iterator[float]:
    rate = reach / (1 + math.sqrt(1 - reach**2))
    haste = 2.0
    for _ in range(math.ceil(math.log(tolerance / 2) / math.log(max(rate, 0.01)))):
        yield (haste := 1 / (1 - reach**2 * haste / 4))
