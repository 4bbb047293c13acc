"""Candidates that label the pool for themselves, afresh in every pass."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import Learner, Predictor
from raysl.core.rows import Floats, Ints
from raysl.ensemble.shares import label_shares, rebalanced
from raysl.learners.combine.committee import Committee
from raysl.learners.linear.projection import Transformed
from raysl.methods.auto.candidate import FoldData

SHARES = (0.2, 0.4, 0.6, 0.8, 0.9, 1.0)  # of the pool that carries a label in each pass
REAL_WEIGHT = 0.15  # the real labels weigh at least this much of what the pseudo-labels do
LABELED_ROWS = 5_000
POOL_SHARE_OF_PRIORS = 0.6  # the labels' class shares make up the rest


def class_priors(y: Ints, beliefs: Floats) -> Floats:
    """The classes' expected shares of the pool, from the labels and from ``beliefs``."""
    count = beliefs.shape[1]
    seen = label_shares(y, count)
    predicted = np.bincount(beliefs.argmax(axis=1), minlength=count) / len(beliefs)
    return (1 - POOL_SHARE_OF_PRIORS) * seen + POOL_SHARE_OF_PRIORS * predicted


def surest(beliefs: Floats, priors: Floats, share: float) -> tuple[Ints, Ints]:
    """The rows and labels of about ``share`` of the pool, no class exceeding its prior."""
    sharpened = rebalanced(np.square(beliefs, dtype=np.float64), priors)
    labels, order = sharpened.argmax(axis=1), np.argsort(-sharpened.max(axis=1), kind="stable")
    quotas = np.ceil(share * priors * len(labels)).astype(np.int64)
    rows = np.concatenate([order[labels[order] == c][:quota] for c, quota in enumerate(quotas)])
    return rows, labels[rows]


def training_set(fold: FoldData, beliefs: Floats, share: float) -> tuple[Ints, Ints, Floats]:
    """Rows (of the labeled ones followed by the pool), their labels and their weights."""
    count = len(fold.y)
    rows, labels = surest(beliefs, class_priors(fold.y, beliefs), share)
    weights = np.ones(count + len(rows))
    weights[:count] = max(1, REAL_WEIGHT * len(rows) / count)
    return np.r_[np.arange(count), count + rows], np.r_[fold.y, labels], weights


@dataclass(frozen=True)
class RevisedCoTraining:
    """Co-training by committee with growing, revisable labels. With one member, self-training.

    In each pass a member learns from the rows that its companions are surest of. A member is a
    learner and the number of the pool's principal axes that it sees, or None for the columns.
    """

    members: tuple[tuple[Learner, int | None], ...]
    shares: tuple[float, ...] = SHARES

    def fit(self, fold: FoldData) -> Predictor:
        fold = fold.at_most(LABELED_ROWS)
        assert fold.axes is not None and fold.beliefs is not None
        rows, count = np.vstack([fold.X, fold.pool]), len(self.members)
        axes = [width and fold.axes.first(width) for _, width in self.members]
        views = [own(rows) if own else rows for own in axes]
        advice = [fold.beliefs] * count
        models: list[Predictor] = []
        for share in self.shares:
            if models:
                said = [m.predict(X[len(fold.y) :]) for m, X in zip(models, views, strict=True)]
                advice = [np.mean(said[:i] + said[i + 1 :] or said, axis=0) for i in range(count)]
            models = []
            for (learner, _), X, beliefs in zip(self.members, views, advice, strict=True):
                chosen, labels, weights = training_set(fold, beliefs, share)
                models.append(fold.train(learner, X[chosen], labels, weights))
        pairs = zip(axes, models, strict=True)
        return Committee(tuple(Transformed(own, model) if own else model for own, model in pairs))
