"""A quick k-means of many float32 points."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Ints
from raysl.learners.neighbors.exact import nearest

Points = NDArray[np.float32]
Apply = Callable[[Callable[[Points], Ints], Points], Any]  # may spread the rows over tasks
POINTS_A_CENTRE = 40


def nearest_centres(centres: Points, points: Points) -> Ints:
    return nearest(centres, points, 1)[0][:, 0]


def cluster(
    points: Points,
    count: int,
    rounds: int = 6,
    starts: Points | None = None,
    apply: Apply = operator.call,
) -> Points:
    """The centres. Without ``starts`` they are found on a sample, from random points."""
    from scipy import sparse

    rng, count = np.random.default_rng(0), min(count, len(points))
    if starts is None:
        points = points[rng.permutation(len(points))[: POINTS_A_CENTRE * count]]
    centres, places = points[:count] if starts is None else starts, np.arange(len(points) + 1)
    for _ in range(rounds):
        owners = apply(partial(nearest_centres, centres), points)
        sizes = np.bincount(owners, minlength=len(centres))
        shares = sparse.csc_array((1 / sizes[owners], owners, places), (len(sizes), len(points)))
        centres = (shares @ points).astype(np.float32)
        centres[sizes == 0] = points[rng.integers(len(points), size=np.sum(sizes == 0))]
    return centres
