"""Choose the rows whose values would most lower a Gaussian process's mean variance.

That variance depends on where the rows lie and not on their labels, so none is needed.
"""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix

NOISE = 0.1
WORD_SCALE = 1 / 3  # of the signal's variance, since words alone tell a class less surely


def smooth_covariance(points: Floats) -> Floats:
    """Matérn 5/2 plus linear, with a length at which usual rows are neither alike nor unrelated."""
    from scipy.spatial.distance import cdist

    points = points - points.mean(axis=0)
    points = points / (np.sqrt(np.square(points).sum(axis=1).mean()) or 1.0)
    r = np.sqrt(5) * cdist(points, points)
    return (1 + r + r * r / 3) * np.exp(-r) + points @ points.T


def word_covariance(X: Matrix) -> Floats:
    """That of a linear model of the words."""
    X = X.astype(np.float32)
    return np.asarray((WORD_SCALE * X @ X.T).toarray())


def ranks(X: Floats) -> Floats:
    """Standardised. Beside the columns, they keep outliers from drawing most of the labels."""
    from scipy.stats import rankdata

    ranked = rankdata(X, axis=0)
    return np.asarray(ranked / (ranked.std(axis=0) + 1e-9))


def doubted(prior: Floats, doubts: Floats) -> Floats:
    """Scaled in place, so that the variance is larger where a model is unsure."""
    if doubts.any():
        scales = np.sqrt(doubts / doubts.mean()).astype(prior.dtype)
        prior *= scales
        prior *= scales[:, None]
    return prior


def focused(points: Floats, values: Floats) -> Floats:
    """With the columns that a model's ``values`` depend on stretched, and those values added."""
    from sklearn.ensemble import ExtraTreesRegressor

    if not values.std() > 0:
        return points
    trees = ExtraTreesRegressor(10, min_samples_leaf=3, random_state=0)
    values = (values - values.mean()) / values.std()
    importance = trees.fit(points, values).feature_importances_
    points = points * (importance + 0.1 * importance.mean()) ** 0.35
    return np.column_stack([points, 0.5 * np.sqrt(points.var(axis=0).sum()) * values])


def lowering_variance(prior: Floats, masses: Floats, n_labeled: int, count: int) -> Ints:
    """Greedily, ``count`` of the rows after the first ``n_labeled``, the most useful first.

    The variance is averaged by ``masses``, the share of the pool that each row stands for.
    """
    masses = masses.astype(prior.dtype)
    count = min(count, len(prior) - n_labeled)
    # The posterior covariance is prior - factors.T @ factors, which is never formed.
    factors, chosen = np.zeros((n_labeled + count, len(prior)), prior.dtype), list[int]()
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
