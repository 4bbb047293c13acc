"""A binary classifier at each node of a class hierarchy, and forests of such trees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.members import Member, Predictor
from raysl.core.rows import Floats, Ints, Matrix, count_rows, take_columns, take_rows
from raysl.core.stored import require, require_array, stored
from raysl.ensemble import tree_combiners
from raysl.ensemble.shares import normalised
from raysl.learners.combine.committee import Committee
from raysl.learners.rbf.network import RBFClassifier, RBFLearner
from raysl.methods.class_trees.hierarchy import Hierarchy

_FIXED = {
    "hard": tree_combiners.hard,
    "product": tree_combiners.path_product,
    "dempster-shafer": tree_combiners.dempster_shafer,
}
_SIMILARITIES = {
    "templates-s1": tree_combiners.s1_similarity,
    "templates-euclidean": tree_combiners.euclidean_similarity,
}
TRAINED = (*_SIMILARITIES, "rbf")
COMBINERS = (*_FIXED, *TRAINED)
RULES = ("vote", "min", "max", "mean", "product")
PROFILE_CELLS = 2**20  # held at once while predicting


def support(predictor: Any, X: Matrix) -> Floats:
    """Class supports (rows, classes). They may sum to less than 1 where it is unsure."""
    if isinstance(predictor, Member):
        return support(predictor.predictor, take_columns(X, predictor.columns))
    if isinstance(predictor, Committee) and predictor.weights is None and not predictor.vote:
        return np.mean([support(member, X) for member in predictor.members], axis=0)
    return getattr(predictor, "support", predictor.predict)(X)


def learn_combiner(
    combiner: str, n_templates: int, profile: Floats, y: Ints, n_classes: int, seed: int
) -> Any:
    """Fit an RBF network or class templates to a ``profile`` (rows, members, outputs)."""
    if combiner == "rbf":
        learner = RBFLearner(n_templates, width=1.0)
        return learner.fit(profile.reshape(len(y), -1), y, n_classes=n_classes, seed=seed)
    templates = np.zeros((n_classes, *profile.shape[1:]))
    for label in np.unique(y):
        templates[label] = profile[y == label].mean(axis=0)
    return templates


def trained_support(combiner: str, learnt: Any, profile: Floats) -> Floats:
    """Class supports (rows, classes) for a ``profile`` (rows, members, outputs)."""
    if combiner in _SIMILARITIES:
        return _SIMILARITIES[combiner](profile, learnt)
    return learnt.support(profile.reshape(len(profile), profile.shape[1] * profile.shape[2]))


@stored("class-tree")
@dataclass(frozen=True, eq=False)
class ClassTree:
    hierarchy: Hierarchy
    nodes: tuple[Predictor, ...]
    combiner: str
    # What the combiner has learnt: nothing, a template a class, or an RBF network.
    learnt: Any = None

    @property
    def learns(self) -> bool:
        """Whether the combiner has to be trained."""
        return self.combiner not in _FIXED

    def profile(self, X: Matrix) -> Floats:
        """The decision profile: (rows, nodes, 2)."""
        return np.stack([support(node, X) for node in self.nodes], axis=1)

    def with_trained_combiner(self, X: Matrix, y: Ints, n_templates: int, seed: int) -> ClassTree:
        profile, n_classes = self.profile(X), len(self.nodes) + 1
        learnt = learn_combiner(self.combiner, n_templates, profile, y, n_classes, seed)
        return ClassTree(self.hierarchy, self.nodes, self.combiner, learnt)

    def support(self, X: Matrix) -> Floats:
        size = max(PROFILE_CELLS // len(self.nodes), 1)
        blocks = (slice(start, start + size) for start in range(0, max(count_rows(X), 1), size))
        return np.concatenate([self._combine(self.profile(take_rows(X, b))) for b in blocks])

    def predict(self, X: Matrix) -> Floats:
        return normalised(self.support(X))

    def _combine(self, profile: Floats) -> Floats:
        if self.combiner in _FIXED:
            return _FIXED[self.combiner](profile, self.hierarchy.children)
        return trained_support(self.combiner, self.learnt, profile)

    def check(self) -> None:
        require(
            isinstance(self.hierarchy, Hierarchy)
            and len(self.nodes) == len(self.hierarchy)
            and all(hasattr(node, "predict") for node in self.nodes),
            "a class tree to hold a predictor for each node",
        )
        require(self.combiner in COMBINERS, "a known combiner")
        if self.combiner in _SIMILARITIES:
            shape = len(self.nodes) + 1, len(self.nodes), 2
            require_array(self.learnt, "templates", np.floating, shape)
        elif self.combiner == "rbf":
            require(isinstance(self.learnt, RBFClassifier), "the combiner to be an RBF network")


@stored("class-forest")
@dataclass(frozen=True, eq=False)
class ClassForest:
    """Trees joined by a rule over their supports for each class (thesis 14.3.1.3)."""

    members: tuple[ClassTree, ...]
    rule: str = "mean"

    def outputs(self, X: Matrix) -> Floats:
        """Each tree's probabilities, (trees, rows, classes)."""
        return np.stack([tree.predict(X) for tree in self.members])

    def predict(self, X: Matrix) -> Floats:
        supports = np.stack([tree.support(X) for tree in self.members])
        mean = normalised(supports.mean(axis=0))
        if self.rule == "mean":
            return mean
        if self.rule == "vote":
            votes = np.eye(mean.shape[1])[supports.argmax(axis=2)].sum(axis=0)
            return normalised(votes + 1e-6 * mean)  # the supports only break ties
        if self.rule == "product":
            with np.errstate(divide="ignore"):
                logs = np.log(supports).sum(axis=0)
            joint = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True), -1e300))
        else:
            joint = supports.min(axis=0) if self.rule == "min" else supports.max(axis=0)
        # Where every class is vetoed by some tree, the mean still has an answer.
        return np.where(joint.any(axis=1, keepdims=True), normalised(joint), mean)

    def check(self) -> None:
        require(
            len(self.members) and all(isinstance(tree, ClassTree) for tree in self.members),
            "a forest to hold class trees",
        )
        require(self.rule in RULES, "a known rule")
