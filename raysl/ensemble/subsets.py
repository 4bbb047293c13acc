"""A genetic search among the subsets of one size."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from raysl.core.rows import Ints

POPULATION, GENERATIONS = 30, 30


def evolve(cost: Callable[[Ints], float], total: int, size: int, rng: np.random.Generator) -> Ints:
    """The lowest-cost subset found, (size,), of ``range(total)``.

    Each child is drawn from the items of two parents and one random item.
    """
    cached_cost = cache(lambda subset: cost(np.array(subset)))

    def drawn(among: Ints) -> tuple[int, ...]:
        return tuple(sorted(rng.choice(among, size, replace=False).tolist()))

    population = [drawn(np.arange(total)) for _ in range(POPULATION)]
    for _ in range(GENERATIONS):
        parents = rng.integers(len(population), size=(POPULATION, 2))
        children = [
            drawn(np.unique([*population[a], *population[b], rng.integers(total)]))
            for a, b in parents
        ]
        population = sorted(
            {*population, *children}, key=lambda subset: (cached_cost(subset), subset)
        )[:POPULATION]
    return np.array(population[0])
