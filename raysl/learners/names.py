"""From what a user passes as ``estimator`` to a learner."""

from __future__ import annotations

from typing import Any

from raysl.core.errors import InputError, suggest
from raysl.core.members import Learner

NAMES = ("knn", "tree", "rbf", "svm", "linear", "bayes", "lda", "forest", "extra-trees", "boosting")


# The thesis's further classifiers: C4.5, nearest prototypes, and RBF networks in three phases.
_LVQ = ("lvq1", "olvq1", "lvq2.1", "lvq3")
VARIANTS = ("c45", *_LVQ, *(f"rbf-{placing}" for placing in ("k-means", "tree", *_LVQ)))
TUNING_STEPS = 50


def make_learner(estimator: Any, task: str) -> Learner:
    """The learner for a short name or a scikit-learn estimator. A learner is returned as is.

    For the ``task`` "multilabel" it is a classifier, of one tag.
    The learner's ``storable`` says whether its
    members will be plain arrays, which save and load without pickle.
    """
    classes = task != "regression"
    if isinstance(estimator, str):
        return _named(estimator, classes)
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InputError(f"estimator must be an instance: write {name}(), not {name}.")
    if hasattr(estimator, "storable"):
        return estimator
    # Some estimators, such as StackingClassifier, gain ``predict`` only when they are fitted.
    predicts = hasattr(type(estimator), "predict")
    if not (predicts and hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(
            f"estimator must be a scikit-learn estimator or one of {', '.join(NAMES)}, "
            f"not {estimator!r}."
        )
    from sklearn.base import clone, is_classifier, is_regressor

    from raysl.learners.sklearn.adapter import SklearnLearner

    other = is_regressor if classes else is_classifier
    if hasattr(estimator, "__sklearn_tags__") and other(estimator):
        kind = "regressor" if classes else "classifier"
        raise InputError(f"{type(estimator).__name__} is a {kind}, but the task is {task}.")
    if hasattr(estimator, "_as_learner"):  # one of our own plain estimators
        return estimator._as_learner()
    return SklearnLearner(clone(estimator))


def _variant(name: str) -> Learner:
    from raysl.learners.rbf.prototypes import PrototypeLearner
    from raysl.learners.trees.c45 import C45Learner

    if name == "c45":
        return C45Learner()
    return PrototypeLearner(name.removeprefix("rbf-"), None if name in _LVQ else TUNING_STEPS)


def _named(name: str, classes: bool) -> Learner:
    if name in VARIANTS:
        if not classes:
            raise InputError(f"The estimator {name!r} only classifies.")
        return _variant(name)
    if name not in NAMES:
        raise InputError(f"Unknown estimator {name!r}. {suggest(name, NAMES)}")
    if name == "lda" and not classes:
        raise InputError("The estimator 'lda' only classifies. For regression use 'linear'.")
    if name == "knn":
        from raysl.learners.neighbors.exact import NeighborsLearner

        return NeighborsLearner(1 if classes else 3)
    if name == "rbf":
        from raysl.learners.rbf.network import RBFLearner

        return RBFLearner(n_centers=10, width=1.0) if classes else RBFLearner()
    if name in ("tree", "forest", "extra-trees"):
        from raysl.learners.trees.learner import TreeLearner

        if name == "tree":
            return TreeLearner()
        return TreeLearner(
            max_features="sqrt" if classes else None,
            min_samples_leaf=1,
            laplace=False,
            n_trees=100,
            bootstrap=name == "forest",
            random_cuts=name == "extra-trees",
        )
    from raysl.learners.sklearn.presets import PresetLearner

    return PresetLearner(name)
