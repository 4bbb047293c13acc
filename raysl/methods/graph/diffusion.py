"""Diffusion over a graph's edges, vectorised with SIMD over sixteen columns at a time."""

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
AHEAD = 48  # prefetch distance, in edges
BLOCK, THREAD_NODES = 2048, 20_000
TINY = 1e-20  # added to the sources, since subnormal numbers are many times slower


@kernel(_nrt=False)
def _step(nodes: Any, edges: Any, current: Any, sources: Any, rates: Any, previous: Any) -> None:
    """``previous += omega * (reach * edges @ current + sources - previous)`` at the ``nodes``.

    ``rates`` holds ``reach`` and the relaxation factor ``omega``.
    """
    starts, others, weights = edges
    reach, omega = spread(rates, 0), spread(rates, 1)
    last_edge, last_node = len(others) - 1, len(nodes) - 1
    for at in range(len(nodes)):
        soon = nodes[uintp(min(at + 4, last_node))] * LANES
        prefetch(previous, soon)
        prefetch(sources, soon if len(sources) else 0)
        total, place = filled(current, 0), nodes[at] * LANES
        for edge in range(starts[at], starts[at + 1]):
            prefetch(current, others[uintp(min(edge + AHEAD, last_edge))] * LANES)
            other = load(current, others[uintp(edge)] * LANES)
            total = multiply_add(spread(weights, edge), other, total)
        total = times(reach, total)
        total = plus(total, load(sources, place)) if len(sources) else total
        old = load(previous, place)
        store(previous, place, multiply_add(omega, minus(total, old), old))


class Diffusion:
    """Over symmetric ``edges``. No result depends on the number of ``threads``."""

    def __init__(self, edges: Any, threads: int = 1) -> None:
        count = edges.shape[0]
        # Sort each block's nodes by degree, so that the CPU can predict the inner loop's length.
        degrees = np.zeros(-(-count // BLOCK) * BLOCK, np.uint8)
        degrees[:count] = np.diff(edges.indptr).clip(max=255)
        order = degrees.reshape(-1, BLOCK).argsort(axis=1, kind="stable")
        order = (order + np.arange(0, count, BLOCK)[:, None]).ravel()
        parts = np.array_split(order[order < count], min(threads, 1 + count // THREAD_NODES))
        self._parts = [
            (
                nodes,
                (frozen(block.indptr, "i8"), frozen(block.indices, "i4"), frozen(block.data, "f4")),
            )
            for nodes, block in ((nodes, edges[nodes]) for nodes in parts)
        ]

    def solve(self, sources: Points, reach: float, tolerance: float = TOLERANCE) -> Points:
        """Solve ``(I - reach * edges) F = sources`` for F (nodes, columns) by Chebyshev iteration.

        The eigenvalues are known to lie within ``reach``, so it converges like conjugate gradients
        without their sums over all nodes.
        """
        return self._iterate(sources, reach, list(_chebyshev(reach, tolerance)), add_sources=True)

    def walk(self, values: Points, steps: int) -> Points:
        """``edges ** steps @ values``."""
        return self._iterate(values, 1.0, [1.0] * steps, add_sources=False)

    def _iterate(
        self, values: Points, reach: float, omegas: Sequence[float], add_sources: bool
    ) -> Points:
        result, (first_part, *others) = np.empty(values.shape, np.float32), self._parts
        with ThreadPoolExecutor(len(others) or 1) as threads:
            for start in range(0, values.shape[1], LANES):
                columns = values[:, start : start + LANES]
                current, previous = aligned_zeros(2, len(values), LANES, dtype=np.float32)
                current[:, : columns.shape[1]] = columns
                current += TINY
                sources = current.copy() if add_sources else current[:0]
                for omega in omegas:
                    given = current, sources, np.array([reach, omega], np.float32), previous
                    running = [threads.submit(_step, *part, *given) for part in others]
                    _step(*first_part, *given)
                    for part in running:
                        part.result()
                    current, previous = previous, current
                result[:, start : start + LANES] = current[:, : columns.shape[1]]
        return result


def _chebyshev(reach: float, tolerance: float) -> Iterator[float]:
    """Yield the relaxation factor of each Chebyshev step."""
    rate = reach / (1 + math.sqrt(1 - reach**2))
    omega = 2.0
    for _ in range(math.ceil(math.log(tolerance / 2) / math.log(max(rate, 0.01)))):
        yield (omega := 1 / (1 - reach**2 * omega / 4))
