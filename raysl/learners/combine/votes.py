"""Committees that count votes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import stored
from raysl.learners.combine.committee import Committee


def top_classes(members: tuple[Predictor, ...], X: Matrix) -> Ints:
    """Each member's vote on each row, (rows, members)."""
    return np.stack([member.predict(X).argmax(axis=1) for member in members], axis=1)


def tally(votes: Ints, n_classes: int, weights: Floats | None = None) -> Floats:
    """The total weight of each class, (rows, classes).

    ``votes`` is (rows, members). ``weights`` is (members,) or (rows, members).
    """
    cells = votes + n_classes * np.arange(len(votes))[:, None]
    each = np.broadcast_to(1.0 if weights is None else weights, votes.shape)
    totals = np.bincount(cells.ravel(), each.ravel(), len(votes) * n_classes)
    return totals.reshape(-1, n_classes).astype(np.float64, copy=False)


@stored("majority")
@dataclass(frozen=True, eq=False)
class Majority(Committee):
    """A majority vote. The members' mean probabilities are one more vote, which settles ties."""

    def predict(self, X: Matrix) -> Floats:
        outputs = self.outputs(X)
        votes = tally(outputs.argmax(axis=2).T, outputs.shape[2])
        return (votes + outputs.mean(axis=0)) / (len(outputs) + 1)


@stored("confident-groups")
@dataclass(frozen=True, eq=False)
class ConfidentGroups(Committee):
    """Democratic co-learning's vote: each class's mean weight, with Laplace's correction for the
    size of the group behind it."""

    def predict(self, X: Matrix) -> Floats:
        outputs = self.outputs(X)
        votes, n_classes = outputs.argmax(axis=2).T, outputs.shape[2]
        sizes = tally(votes, n_classes)
        means = tally(votes, n_classes, self.weights) / np.maximum(sizes, 1)
        scores = means * (sizes + 0.5) / (sizes + 1)
        return scores / scores.sum(axis=1, keepdims=True)
