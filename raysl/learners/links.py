"""From a model's raw scores to the probabilities of all classes, or to a value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.core.stored import require, require_array, stored
from raysl.ensemble.shares import normalised
from raysl.jit.compile import frozen, kernel
from raysl.jit.probabilities import softmax
from raysl.learners.matrices import require_classes, require_finite

# Margins become log-odds at this rate: a row on an SVM's margin gets 95%.
MARGIN_SLOPE = 3.0


def sigmoid(scores: Floats) -> Floats:
    return 1 / (1 + np.exp(np.minimum(-scores, 700)))


@kernel()
def _add_odds(odds: Any, against: Any) -> None:
    for row in range(len(odds)):
        pair = 0
        for i in range(against.shape[1]):
            total = against[row, i]
            for j in range(i + 1, against.shape[1]):
                total += 1 / odds[row, pair]
                against[row, j] += odds[row, pair]
                pair += 1
            against[row, i] = total


def _pairwise(scores: Floats, count: int) -> Floats:
    """Price, Knerr, Personnaz and Dreyfus's closed form, from each pair's log-odds."""
    odds, against = np.clip(scores, -300, 300), np.ones((len(scores), count))
    _add_odds(frozen(np.exp(odds, out=odds), np.float64), against)
    return normalised(1 / against)


def _coupled(scores: Floats, count: int) -> Floats:
    """Wu, Lin and Weng's second method, which LIBSVM approaches by iteration."""
    first, second = np.triu_indices(count, 1)
    wins = np.zeros((len(scores), count, count))
    wins[:, first, second] = np.clip(sigmoid(scores), 1e-7, 1 - 1e-7)
    wins[:, second, first] = 1 - wins[:, first, second]
    system = 1 - wins * wins.transpose(0, 2, 1)  # adding ones keeps it regular, and its solution
    system[:, range(count), range(count)] += (wins**2).sum(axis=1)
    return normalised(np.linalg.solve(system, np.ones(count)).clip(0))


@stored("link")
@dataclass(frozen=True, eq=False)
class Link:
    """``kind`` is how scores are read.

    For regression, ``value`` or ``exp``. For classes: ``probability`` as they are; ``softmax``;
    ``sigmoid`` or ``clipped`` for each class against the rest, where two classes have one score;
    ``pairwise`` or ``coupled`` for the log-odds of each pair's first class. For tags,
    ``each`` has the log-odds of each.
    """

    kind: str = "value"
    classes: Ints | None = None  # the codes seen in training, each below ``n_classes``
    n_classes: int = 0

    def __call__(self, scores: Floats) -> Floats:
        """Map ``scores``, (rows, width), to probabilities, (rows, classes), or values, (rows,)."""
        if self.kind != "probability":
            require_finite(scores)
        if self.classes is None:
            return np.exp(scores[:, 0]) if self.kind == "exp" else scores[:, 0]
        known = self._probabilities(scores, len(self.classes))
        if len(self.classes) == self.n_classes:
            return known
        padded = np.zeros((len(scores), self.n_classes))
        padded[:, self.classes] = known
        return padded

    def _probabilities(self, scores: Floats, count: int) -> Floats:
        if self.kind == "probability":
            return scores
        if self.kind == "each":
            return sigmoid(scores)
        if self.kind == "softmax":
            return softmax(scores)
        if self.kind in ("pairwise", "coupled"):
            return (_pairwise if self.kind == "pairwise" else _coupled)(scores, count)
        each = sigmoid(scores) if self.kind == "sigmoid" else (scores.clip(-1, 1) + 1) / 2
        return np.hstack([1 - each, each]) if count == 2 else normalised(each)

    @property
    def width(self) -> int:
        """The number of scores per row."""
        if self.classes is None:
            return 1
        count = len(self.classes)
        if self.kind in ("pairwise", "coupled"):
            return count * (count - 1) // 2
        return 1 if count == 2 and self.kind in ("sigmoid", "clipped") else count

    def check(self) -> None:
        require_classes(self.n_classes)
        if self.classes is None:
            require(self.kind in ("value", "exp") and not self.n_classes, "a link for regression")
            return
        kinds = ("probability", "softmax", "sigmoid", "clipped", "pairwise", "coupled", "each")
        require(self.kind in kinds, f"a link among {kinds}")
        require_array(self.classes, "classes", np.integer, (None,), below=self.n_classes)
        ordered = (self.classes[:-1] < self.classes[1:]).all()
        require(ordered and self.width > 0, "a link's classes to be in order")


def require_link(link: Link) -> int:
    require(isinstance(link, Link), "a link")
    return link.width
