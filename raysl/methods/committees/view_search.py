"""Choosing a split of the columns into two views (thesis 5.7.4)."""

from __future__ import annotations

import numpy as np

from raysl.backends.local import LocalBackend
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints, stack_rows
from raysl.core.seeds import keyed_rng
from raysl.data.pool.samples import uniform_sample
from raysl.ensemble.subsets import evolve
from raysl.learners.matrices import as_finite, dense
from raysl.learners.names import make_learner
from raysl.methods.setup.training import Training

SEARCHES = ("independent", "confident")
BINS, STARTS, MOST_COLUMNS, POOL_ROWS = 3, 10, 500, 500


def dependence(X: Floats, y: Ints) -> Floats:
    """Class-conditional mutual information (columns, columns), on quantile bins."""
    edges = np.quantile(X, np.arange(1, BINS) / BINS, axis=0)
    marks = np.eye(BINS)[(X[:, None] > edges).sum(axis=1)].reshape(len(X), -1)
    total = np.zeros((marks.shape[1],) * 2)
    for class_marks in (marks[y == label] for label in np.unique(y)):
        joint, marginal = class_marks.T @ class_marks, class_marks.sum(axis=0)
        total += joint * np.log(
            joint.clip(1) * len(class_marks) / np.outer(marginal, marginal).clip(1)
        )
    weights = total.reshape(X.shape[1], BINS, X.shape[1], BINS).sum(axis=(1, 3)) / len(X)
    return weights * (1 - np.eye(len(weights)))


def least_cut(weights: Floats, rng: np.random.Generator) -> Ints:
    """One half of a balanced minimum cut of ``weights`` (columns, columns), by greedy swaps."""
    found = []
    for _ in range(STARTS):
        side = np.where(rng.permutation(len(weights)) < len(weights) // 2, 1, -1)
        while True:
            move_gains = -side * (weights @ side)
            gains = (move_gains[:, None] + move_gains - 2 * weights) * (side[:, None] > side)
            if gains.max() <= 1e-12:
                break
            side[list(np.unravel_index(gains.argmax(), gains.shape))] *= -1
        found.append(side)
    return np.flatnonzero(max(found, key=lambda split: split @ weights @ split) > 0)


def search_views(data: Training, how: str) -> tuple[Ints, Ints]:
    width, rng = data.X.shape[1], keyed_rng(data.seed, "views")
    if not 2 <= width <= MOST_COLUMNS:
        raise InputError(f"views={how!r} takes 2 to {MOST_COLUMNS} columns, and there are {width}.")
    X, everything = dense(as_finite(data.X)), np.arange(width)
    if how == "independent":
        half = least_cut(dependence(X, data.y), rng)
        return half, np.delete(everything, half)
    sample = uniform_sample(data.pool, POOL_ROWS, rng, LocalBackend())
    parts = list(map(data.encoder.transform, sample.parts))
    pool, learner = dense(stack_rows(parts)) if parts else X, make_learner("bayes", data.task)

    def entropy(view: Ints) -> float:
        model = learner.fit(X[:, view], data.y, n_classes=data.n_classes, seed=0)
        probabilities = model.predict(pool[:, view]).clip(1e-300)
        return float(-(probabilities * np.log(probabilities)).sum())

    half = evolve(
        lambda view: entropy(view) + entropy(np.delete(everything, view)), width, width // 2, rng
    )
    return half, np.delete(everything, half)
