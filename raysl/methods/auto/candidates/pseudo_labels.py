"""Candidates that label the pool for themselves, afresh in every pass."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import Learner, Predictor
from raysl.core.rows import Floats, Ints
from raysl.ensemble.shares import label_shares, rebalanced
from raysl.learners.combine.committee import Committee
from raysl.learners.linear.projection import Projection, Transformed
from raysl.methods.auto.candidates.base import FoldData

SHARES = (0.2, 0.4, 0.6, 0.8, 0.9, 1.0)  # fraction of the pool pseudo-labeled in each pass
REAL_WEIGHT = 0.15  # minimum total weight of the true labels, relative to the pseudo-labels
LABELED_ROWS, TAUGHT_ROWS, MOST_AXES = 5_000, 1_000, 64
POOL_SHARE_OF_PRIORS = 0.6  # the labels' class shares make up the rest


def class_priors(y: Ints, pool_probabilities: Floats) -> Floats:
    """Class priors (classes,), from ``y`` and ``pool_probabilities`` (pool rows, classes)."""
    count = pool_probabilities.shape[1]
    seen = label_shares(y, count)
    predicted = np.bincount(pool_probabilities.argmax(axis=1), minlength=count) / len(
        pool_probabilities
    )
    return (1 - POOL_SHARE_OF_PRIORS) * seen + POOL_SHARE_OF_PRIORS * predicted


def surest(pool_probabilities: Floats, priors: Floats, share: float) -> tuple[Ints, Ints]:
    """Indices and labels of the most confident ``share`` of the pool, capped by class priors.

    ``pool_probabilities`` is (pool rows, classes) and ``priors`` is (classes,).
    """
    sharpened = rebalanced(np.square(pool_probabilities, dtype=np.float64), priors)
    labels, order = sharpened.argmax(axis=1), np.argsort(-sharpened.max(axis=1), kind="stable")
    quotas = np.ceil(share * priors * len(labels)).astype(np.int64)
    rows = np.concatenate([order[labels[order] == c][:quota] for c, quota in enumerate(quotas)])
    return rows, labels[rows]


def training_set(
    fold: FoldData, pool_probabilities: Floats, share: float
) -> tuple[Ints, Ints, Floats]:
    """Rows (of the labeled ones followed by the pool), their labels and their weights."""
    count = len(fold.y)
    rows, labels = surest(pool_probabilities, class_priors(fold.y, pool_probabilities), share)
    weights = np.ones(count + len(rows))
    weights[:count] = max(1, REAL_WEIGHT * len(rows) / count)
    return np.r_[np.arange(count), count + rows], np.r_[fold.y, labels], weights


@dataclass(frozen=True)
class PseudoLabeled:
    """A learner on the labels and on pool rows that the teachers have labeled."""

    learner: Learner

    def fit(self, fold: FoldData) -> Predictor:
        assert fold.pool_predictions is not None
        pool, values = fold.pool[:TAUGHT_ROWS], fold.pool_predictions[:TAUGHT_ROWS]
        rows = np.vstack([fold.X, pool])
        if fold.n_classes:
            chosen, labels, weights = training_set(fold, values, 0.8)
            return fold.train(self.learner, rows[chosen], labels, weights)
        weights = np.ones(len(rows))
        weights[: len(fold.y)] = max(1, len(values) / len(fold.y))  # as much as the pool's rows
        return fold.train(self.learner, rows, np.r_[fold.y, values], weights)


@dataclass(frozen=True)
class RevisedCoTraining:
    """Co-training by committee with growing, revisable labels. With one member, self-training.

    In each pass a member learns from the other members' most confident rows. A member is a
    learner and the number of the pool's principal axes that it sees, or None for the columns.
    """

    members: tuple[tuple[Learner, int | None], ...]
    shares: tuple[float, ...] = SHARES

    def fit(self, fold: FoldData) -> Predictor:
        fold = fold.at_most(LABELED_ROWS)
        assert fold.pool_predictions is not None
        rows, count = np.vstack([fold.X, fold.pool]), len(self.members)
        principal = fold.axes or Projection.principal(rows, MOST_AXES, fold.seed)
        axes = [width and principal.first(width) for _, width in self.members]
        views = [projection(rows) if projection else rows for projection in axes]
        soft_labels = [fold.pool_predictions] * count
        models: list[Predictor] = []
        for share in self.shares:
            if models:
                predictions = [
                    m.predict(X[len(fold.y) :]) for m, X in zip(models, views, strict=True)
                ]
                soft_labels = [
                    np.mean(predictions[:i] + predictions[i + 1 :] or predictions, axis=0)
                    for i in range(count)
                ]
            models = []
            for (learner, _), X, pool_probabilities in zip(
                self.members, views, soft_labels, strict=True
            ):
                chosen, labels, weights = training_set(fold, pool_probabilities, share)
                models.append(fold.train(learner, X[chosen], labels, weights))
        pairs = zip(axes, models, strict=True)
        return Committee(
            tuple(
                Transformed(projection, model) if projection else model
                for projection, model in pairs
            )
        )
