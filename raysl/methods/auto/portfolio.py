"""The named candidates: supervised ones first, then one stage of pool candidates per round."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.members import Learner
from raysl.core.rows import Matrix, is_sparse
from raysl.learners.kernel.gaussian_process import GaussianProcessLearner
from raysl.learners.kernel.ridge import KernelRidgeLearner
from raysl.learners.linear.discriminants import DiscriminantLearner
from raysl.learners.network import NetworkLearner
from raysl.learners.sklearn.adapter import SklearnLearner
from raysl.learners.sklearn.presets import PresetLearner
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.auto.candidates.base import Candidate, Name, Supervised
from raysl.methods.auto.candidates.pseudo_labels import PseudoLabeled, RevisedCoTraining
from raysl.methods.auto.candidates.regression import Logged
from raysl.methods.auto.candidates.sample_graph import SampleSpreading
from raysl.methods.auto.candidates.views import Viewed

NARROW = 300  # columns up to which a covariance matrix or boosting is cheap
GP_COLUMNS, GP_ROWS = 100, 2_000
GP_CLASSES, GP_CLASS_ROWS = 100, 1_000
LOGGED_SKEW, NETWORK_AXES = 1.0, 16
KERNEL_ROWS = 10_000

Candidates = dict[Name, Candidate]


@dataclass(frozen=True)
class Stage:
    """A round's candidates. Its ``teachers``, equally weighted, first label the pool for them."""

    name: str
    candidates: Candidates
    teachers: tuple[Candidate, ...] = ()  # without any, those of the stage before stand


def is_narrow(X: Matrix, columns: int = NARROW) -> bool:
    return not is_sparse(X) and X.shape[1] <= columns


def labels_only(X: Matrix, n_classes: int, n_trees: int) -> Candidates:
    from sklearn import linear_model, neighbors

    n_rows = X.shape[0]
    near = neighbors.KNeighborsClassifier if n_classes else neighbors.KNeighborsRegressor
    found: Candidates = {
        Name("extra trees"): Supervised(_extra_trees(X, n_classes, n_trees)),
        Name("SVM"): Supervised(PresetLearner("svm"), KERNEL_ROWS),
        Name("neighbours"): Supervised(SklearnLearner(near(5, weights="distance")), KERNEL_ROWS),
    }
    if not is_sparse(X) and X.shape[1] <= 1_000 and n_rows >= 40 and n_classes <= 30:
        found[Name("boosting")] = Supervised(_boosting(n_rows, n_classes, n_trees))
    if n_classes:
        found[Name("logistic regression")] = Supervised(PresetLearner("linear"))
        found[Name("kernel ridge")] = Supervised(KernelRidgeLearner(), KERNEL_ROWS)
        if not is_sparse(X):
            found[Name("LDA")] = Supervised(PresetLearner("lda"))
        if is_narrow(X):
            for metric in "relevance", "discriminant":
                learner = KernelRidgeLearner(ridge=0.1, metric=metric)
                found[Name("kernel ridge", f"{metric} metric")] = Supervised(learner, KERNEL_ROWS)
        return found
    ridge = linear_model.RidgeCV(np.logspace(-3, 3, 13))
    tuned = n_rows >= 5 and (n_rows <= GP_ROWS or is_narrow(X))
    found[Name("ridge")] = Supervised(SklearnLearner(ridge) if tuned else PresetLearner("linear"))
    return found


def for_tables(X: Matrix, n_classes: int, usual: Candidates) -> Candidates:
    """The ``usual`` ones, with Gaussian processes and views that undo skew."""
    if is_sparse(X) or n_classes > GP_CLASSES:
        return usual
    rows = GP_CLASS_ROWS if n_classes else GP_ROWS
    name = Name("low-rank Gaussian process")
    mixed = Supervised(GaussianProcessLearner(not n_classes, 4, 30), rows)
    if not is_narrow(X, GP_COLUMNS):
        return usual | {name: Viewed("axes", mixed)}
    if n_classes:  # here kernel ridge does the work of neighbours, and predicts no slower
        ridge = Viewed("residuals", Supervised(KernelRidgeLearner(0.7), KERNEL_ROWS))
        others = {each: usual[each] for each in usual if each.family != "neighbours"}
        return others | {name: Viewed("power", mixed), Name("kernel ridge of residuals"): ridge}
    additive = Viewed("residuals", Supervised(GaussianProcessLearner(True, steps=20), rows))
    logged = Viewed("power", Logged(mixed, LOGGED_SKEW))
    return usual | {Name("additive Gaussian process"): additive, name: logged}


def stages(X: Matrix, n_classes: int, whole_pool: bool = False) -> list[Stage]:
    """The stages on the sample. ``X`` has the shape of the labeled rows in its encoding.

    For classes there is one fewer if a round on the ``whole_pool`` follows.
    """
    if not n_classes:
        return _for_values(X)
    first, graphs, mixed = _for_classes(X, n_classes)
    if not whole_pool:
        return [first, graphs, mixed]
    both = graphs.candidates | mixed.candidates
    return [first, Stage("graphs and co-training", both, graphs.teachers)]


def most_axes(n_classes: int) -> int:
    """Bounds the coefficients of a quadratic discriminant."""
    return int((100_000 / n_classes) ** 0.5)


def _for_classes(X: Matrix, n_classes: int) -> list[Stage]:
    axes = min(50, most_axes(n_classes))
    qda = DiscriminantLearner(pooling=2.0)
    lda = DiscriminantLearner(shrinkage=0.01, temperature=2.0)
    ridge = KernelRidgeLearner(sharpness=2.0, ridge=0.3, landmarks=200)
    trees = _extra_trees(X, n_classes, 20, leaf=3)
    teachers = (
        Supervised(_extra_trees(X, n_classes, 50)),
        Supervised(KernelRidgeLearner(), KERNEL_ROWS),
        Supervised(PresetLearner("lda")),
        Supervised(PresetLearner("linear")),
    )
    gaussians: Candidates = {
        Name("self-trained LDA"): RevisedCoTraining(((lda, None),)),
        Name("self-trained QDA"): RevisedCoTraining(((qda, axes),)),
    }
    if X.shape[1] > 2 * NETWORK_AXES and n_classes <= GP_CLASSES:
        network = Supervised(NetworkLearner(48, 3.0), GP_ROWS)
        gaussians[Name("network on the pool's axes")] = Viewed("axes", network, NETWORK_AXES)
    if X.shape[1] > (few := axes // 3):
        gaussians[Name("self-trained QDA", "leading axes")] = RevisedCoTraining(((qda, few),))
    graphs: Candidates = {
        Name("graph"): SampleSpreading(k=7, reach=0.99),
        Name("graph", "relevance metric"): SampleSpreading("relevance"),
        Name("graph", "discriminant metric"): SampleSpreading("discriminant"),
    }
    mixed = RevisedCoTraining(((qda, axes), (ridge, axes), (trees, None)), (0.3, 0.6, 0.9))
    return [
        Stage("self-training", gaussians, teachers),
        Stage("graphs", graphs, (teachers[0], gaussians[Name("self-trained QDA")])),
        Stage("co-training", {Name("co-trained committee"): mixed}),
    ]


def _for_values(X: Matrix) -> list[Stage]:
    process = Supervised(GaussianProcessLearner(), GP_ROWS)
    smooth: Candidate = Supervised(PresetLearner("svm"), KERNEL_ROWS)
    found = []
    if is_narrow(X, GP_COLUMNS):
        smooth = Viewed("ranks", process)
        ranked: Candidates = {
            Name("Gaussian process", "pool ranks"): smooth,
            Name("Gaussian process", "pool ranks, log target"): Viewed("ranks", Logged(process)),
        }
        found.append(Stage("ranks", ranked))
    taught: Candidates = {
        Name("co-trained extra trees"): PseudoLabeled(_extra_trees(X, 0, 40, leaf=2))
    }
    teachers = smooth, Supervised(_boosting(X.shape[0], 0, 100))
    return [*found, Stage("co-training", taught, teachers)]


def _extra_trees(X: Matrix, n_classes: int, count: int, leaf: int = 1) -> Learner:
    return TreeLearner(
        max_features=0.7 if not n_classes and is_narrow(X) else "sqrt",
        min_samples_leaf=max(leaf, X.shape[0] // 5_000),  # bounds the model's size
        laplace=False,
        n_trees=count,
        random_cuts=True,
    )


def _boosting(n_rows: int, n_classes: int, rounds: int) -> Learner:
    return SklearnLearner(boosting_model(n_rows, n_classes, rounds))


def boosting_model(n_rows: int, n_classes: int, rounds: int) -> Any:
    from sklearn import ensemble

    few = n_rows < 1_000
    if few and n_classes:  # a round grows a tree for each class
        rounds = max(1, rounds * max(15, 120 // n_classes) // 100)
    return (
        ensemble.HistGradientBoostingClassifier
        if n_classes
        else ensemble.HistGradientBoostingRegressor
    )(
        max_iter=rounds,
        learning_rate=min(0.3, (6 if n_classes and few else 10) / rounds),
        max_depth=3 if few else None,
        min_samples_leaf=4 if few else 20,
        max_features=0.4,
        max_bins=32 if few and n_classes else 255,
        l2_regularization=1.0,
        early_stopping=False,
    )
