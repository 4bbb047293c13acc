"""Diffusion over a graph's edges, for sixteen columns at a time in the processor's vectors."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numba import uintp

from raysl.learners.jit.compile import frozen, kernel
from raysl.learners.jit.lanes import LANES, filled, load, minus, multiply_add, spread, store
from raysl.learners.neighbors.index import Points

TOLERANCE = 1e-4
TINY = 1e-20  # added to the sources, since subnormal numbers are many times slower


@kernel(_nrt=False)
def _step(edges: Any, now: Any, sources: Any, reach: Any, haste: Any, before: Any) -> None:
    """``before += haste * (reach * edges @ now + sources - before)``."""
    starts, others, weights = edges
    for node in range(len(starts) - 1):
        total = filled(now, 0)
        for edge in range(starts[node], starts[node + 1]):
            total = multiply_add(
                spread(weights, edge), load(now, others[uintp(edge)] * LANES), total
            )
        old = load(before, node * LANES)
        new = multiply_add(filled(now, reach), total, load(sources, node * LANES))
        store(before, node * LANES, multiply_add(filled(now, haste), minus(new, old), old))


def _iterate(
    edges: Any, values: Points, reach: float, hastes: Sequence[float], fed: bool
) -> Points:
    arrays = (
        frozen(edges.indptr, np.int32),
        frozen(edges.indices, np.int32),
        frozen(edges.data, "f4"),
    )
    result = np.empty(values.shape, np.float32)
    for start in range(0, values.shape[1], LANES):
        own = values[:, start : start + LANES]
        now, before = np.zeros((2, len(values), LANES), np.float32)
        now[:, : own.shape[1]] = own
        now += TINY
        sources = now.copy() if fed else before.copy()
        for haste in hastes:
            _step(arrays, now, sources, np.float32(reach), np.float32(haste), before)
            now, before = before, now
        result[:, start : start + LANES] = now[:, : own.shape[1]]
    return result


def _chebyshev(reach: float, tolerance: float) -> Iterator[float]:
    rate = reach / (1 + math.sqrt(1 - reach**2))
    haste = 2.0
    for _ in range(math.ceil(math.log(tolerance / 2) / math.log(max(rate, 0.01)))):
        yield (haste := 1 / (1 - reach**2 * haste / 4))


def solve(edges: Any, sources: Points, reach: float, tolerance: float = TOLERANCE) -> Points:
    """``(I - reach * edges) F = sources``, by Chebyshev's iteration.

    The eigenvalues are known to lie within ``reach``, so it converges like conjugate gradients
    without their sums over all nodes.
    """
    return _iterate(edges, sources, reach, list(_chebyshev(reach, tolerance)), fed=True)


def walk(edges: Any, values: Points, steps: int) -> Points:
    """``edges ** steps @ values``."""
    return _iterate(edges, values, 1.0, [1.0] * steps, fed=False)
