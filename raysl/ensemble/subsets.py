"""A genetic search among the subsets of one size."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from raysl.core.rows import Ints

POPULATION, GENERATIONS = 30, 30


def evolve(cost: Callable[[Ints], float], total: int, size: int, rng: np.random.Generator) -> Ints:
    """The cheapest subset found. A child draws from its two parents' items and one stray one."""
    priced = cache(lambda subset: cost(np.array(subset)))

    def drawn(among: Ints) -> tuple[int, ...]:
        return tuple(sorted(rng.choice(among, size, replace=False).tolist()))

    alive = [drawn(np.arange(total)) for _ in range(POPULATION)]
    for _ in range(GENERATIONS):
        parents = rng.integers(len(alive), size=(POPULATION, 2))
        young = [drawn(np.unique([*alive[a], *alive[b], rng.integers(total)])) for a, b in parents]
        alive = sorted({*alive, *young}, key=lambda own: (priced(own), own))[:POPULATION]
    return np.array(alive[0])
