"""Learning vector quantisation, and RBF networks trained in three phases (thesis 2.1, 2.2.3)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require_array, stored
from raysl.ensemble.shares import normalised
from raysl.learners.matrices import as_finite, dense, dense_copy, resample
from raysl.learners.neighbors.exact import NeighborsLearner
from raysl.learners.rbf.network import RBFLearner

RULES = ("lvq1", "olvq1", "lvq2.1", "lvq3")
RATE, WINDOW, BOTH = 0.05, 0.3, 0.2
EPOCHS = 10


def lvq_step(rule: str, centers: Floats, same_class: Any, x: Floats, rates: Floats) -> None:
    """Move ``centers`` for one row. ``same_class``, (centres,), marks those of its class."""
    distances = np.linalg.norm(centers - x, axis=1)
    near, signs = np.argsort(distances, kind="stable")[:2], np.where(same_class, 1.0, -1.0)
    if rule in ("lvq1", "olvq1"):
        near = near[:1]
        if rule == "olvq1":
            rates[near] = np.minimum(rates[near] / (1 + signs[near] * rates[near]), RATE)
    elif rule == "lvq3" and same_class[near].all():
        signs *= BOTH
    elif same_class[near].sum() != 1 or distances[near[0]] <= distances[near[-1]] * (
        (1 - WINDOW) / (1 + WINDOW)
    ):
        return
    centers[near] += (signs * rates)[near, None] * (x - centers[near])


@stored("axis-rbf")
@dataclass(frozen=True, eq=False)
class AxisRBF:
    """Gaussian units with a width for each column."""

    centers: Floats  # (units, features)
    log_widths: Floats  # (units, features)
    weights: Floats  # (units, classes)

    def hidden(self, X: Floats) -> Floats:
        units = zip(self.centers, np.exp(-self.log_widths), strict=True)
        return np.exp(-np.column_stack([np.square((X - c) * s).sum(axis=1) for c, s in units]) / 2)

    def predict(self, X: Matrix) -> Floats:
        hidden = self.hidden(dense_copy(X, self.centers.shape[1]))
        return normalised(np.einsum("ij,jk->ik", hidden, self.weights).clip(0))

    def loss(self, X: Floats, targets: Floats) -> tuple[float, list[Floats]]:
        """Half the squared error, and its gradient for each field."""
        hidden, precisions = self.hidden(X), np.exp(-2 * self.log_widths)
        errors = hidden @ self.weights - targets
        pull = (errors @ self.weights.T * hidden).T
        total, first, second = pull.sum(axis=1)[:, None], pull @ X, pull @ X**2
        squares = second - 2 * self.centers * first + self.centers**2 * total
        moves = (first - self.centers * total) * precisions
        return np.square(errors).sum() / 2, [moves, squares * precisions, hidden.T @ errors]

    def check(self) -> None:
        require_array(self.centers, "centers", np.float64, (None, None))
        require_array(self.log_widths, "widths", np.float64, self.centers.shape)
        require_array(self.weights, "weights", np.float64, (len(self.centers), None))


@dataclass(frozen=True)
class PrototypeLearner:
    """``placing`` is "k-means", "tree" or an LVQ rule. Without ``steps`` of the third phase,
    LVQ classifies by the nearest prototype."""

    placing: str
    steps: int | None
    storable: ClassVar[bool] = True

    def fit(
        self,
        X: Matrix,
        y: Ints,
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Any:
        if weights is not None:
            X, y = resample(X, y, weights, seed)
        X, targets = dense(as_finite(X)).astype(np.float64), np.eye(n_classes)[y]
        if self.placing == "tree":
            centers, widths = _boxes(X, y, seed)
        else:
            first: Any = RBFLearner(10, 1.0).fit(X, y, n_classes=n_classes, seed=seed)
            centers, rates = first.network.centers.copy(), np.full(len(first.labels), RATE)
            widths = (2 * first.network.gammas.clip(1e-12)[:, None] * np.ones(X.shape[1])) ** -0.5
            rng = np.random.default_rng(seed)
            for epoch in range(EPOCHS * (self.placing in RULES)):
                if self.placing != "olvq1":
                    rates[:] = RATE * (1 - epoch / EPOCHS)
                for row in rng.permutation(len(y)):
                    lvq_step(self.placing, centers, first.labels == y[row], X[row], rates)
            if self.steps is None:
                return NeighborsLearner(1).fit(centers, first.labels, n_classes=n_classes, seed=0)
        hidden = AxisRBF(centers, np.log(widths), targets).hidden(X)
        solved: Any = np.linalg.lstsq(hidden, targets, rcond=1e-6)[0]
        network = AxisRBF(centers, np.log(widths), solved)
        return _descended(network, X, targets, self.steps or 0)


def _descended(network: AxisRBF, X: Floats, targets: Floats, steps: int) -> AxisRBF:
    """Gradient descent, whose rate halves after a step that would raise the error."""
    rate, (loss, gradient) = 1 / len(X), network.loss(X, targets)
    for _ in range(steps):
        now = network.centers, network.log_widths, network.weights
        moved = (
            value - (rate * slope).clip(-1, 1) for value, slope in zip(now, gradient, strict=True)
        )
        tried = AxisRBF(*moved)
        if (found := tried.loss(X, targets))[0] < loss:
            network, (loss, gradient), rate = tried, found, 1.5 * rate
        else:
            rate /= 2
    return network


def _boxes(X: Floats, y: Ints, seed: int) -> tuple[Floats, Floats]:
    """The middle of each leaf's box, and widths that are a multiple of half its sides."""
    from sklearn.tree import DecisionTreeClassifier

    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=seed)
    tree = tree.fit(X, y).tree_
    boxes = np.tile([X.min(axis=0), X.max(axis=0)], (tree.node_count, 1, 1))
    for node in np.flatnonzero(tree.feature >= 0):
        for end, child in (1, tree.children_left[node]), (0, tree.children_right[node]):
            boxes[child] = boxes[node]
            boxes[child, end, tree.feature[node]] = tree.threshold[node]
    leaves = boxes[tree.feature < 0]
    return leaves.mean(axis=1), (np.ptp(leaves, axis=1) / 2).clip(1e-6)
