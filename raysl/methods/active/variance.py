"""Choose the rows whose values would most lower a Gaussian process's mean variance.

That variance depends on where the rows lie and not on their values, so no label is needed.
"""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints

NOISE = 0.1


def _covariance(points: Floats) -> Floats:
    """Matérn 5/2 plus linear, with a length at which usual rows are neither alike nor unrelated."""
    from scipy.spatial.distance import cdist

    points = points - points.mean(axis=0)
    points = points / (np.sqrt(np.square(points).sum(axis=1).mean()) or 1.0)
    r = np.sqrt(5) * cdist(points, points)
    return (1 + r + r * r / 3) * np.exp(-r) + points @ points.T


def lowering_variance(points: Floats, masses: Floats, n_labeled: int, count: int) -> Ints:
    """Greedily, ``count`` of the points after the first ``n_labeled``, the most useful first.

    The variance is averaged by ``masses``, the share of the pool that each point stands for.
    """
    prior = _covariance(points)
    count = min(count, len(points) - n_labeled)
    # The posterior covariance is prior - factors.T @ factors, which is never formed.
    factors, chosen = np.zeros((n_labeled + count, len(points))), list[int]()
    variances, reach = prior.diagonal().copy(), masses @ np.square(prior)
    for step in range(len(factors)):
        gains = reach / (variances + NOISE)
        gains[chosen] = -np.inf
        chosen.append(at := step if step < n_labeled else int(gains.argmax()))
        earlier = factors[:step]
        new = (prior[at] - earlier[:, at] @ earlier) / np.sqrt(variances[at] + NOISE)
        weighted = masses * new
        along = prior @ weighted - (earlier @ weighted) @ earlier
        reach += new * (new * (weighted @ new) - 2 * along)
        variances -= new * new
        factors[step] = new
    return np.array(chosen[n_labeled:], np.int64)
