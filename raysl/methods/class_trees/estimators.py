"""Class trees and multi-view forests as scikit-learn classifiers."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY
from itertools import combinations
from typing import Any, ClassVar

import numpy as np

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.rows import count_columns
from raysl.learners.names import make_learner
from raysl.learners.rbf.network import RBFLearner
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.base.specs import to_spec
from raysl.methods.base.types import EstimatorLike, HierarchyLike, ViewsLike
from raysl.methods.class_trees.hierarchy import SPLITS, Hierarchy
from raysl.methods.class_trees.predictor import COMBINERS, RULES, ClassTree
from raysl.methods.class_trees.supervised import MultiViewForest, TreeLearn, Views
from raysl.methods.committees.views import make_views
from raysl.methods.setup.training import Training


class TreeEstimator(CommitteeClassifier):
    """What the estimators that are made of class trees share."""

    _space: ClassVar[dict[str, Any]] = {
        "hierarchy": list(SPLITS),
        "combiner": ["product", "dempster-shafer", "rbf"],
        "n_centers": {"low": 3, "high": 30},
        "width": {"low": 0.5, "high": 3.0},
    }

    estimator: Any
    views: Any
    hierarchy: Any
    combiner: Any
    n_centers: Any
    width: Any
    n_templates: Any

    def _trees(self, data: Training) -> TreeLearn:
        rbf = RBFLearner(
            checks.whole("n_centers", self.n_centers), checks.positive("width", self.width)
        )
        learner = rbf if self.estimator == "rbf" else make_learner(self.estimator, data.task)
        if isinstance(self.hierarchy, str):
            hierarchy = checks.choice("hierarchy", self.hierarchy, list(SPLITS))
        else:
            hierarchy = Hierarchy.from_nested(self.hierarchy, _labels(data))
        combiner = checks.choice("combiner", self.combiner, COMBINERS)
        return TreeLearn(
            learner, hierarchy, combiner, checks.whole("n_templates", self.n_templates)
        )

    def _seconds(self, method: Any, data: Training) -> float:
        # A row passes through about log2(classes) nodes in training, and all of them in scoring.
        cells = count_columns(data.X) if isinstance(data.X, np.ndarray) else 100
        row_seconds = 5e-6 + 5e-8 * cells
        fit = 1e-3 * data.n_classes + row_seconds * len(data.y) * (1 + math.log2(data.n_classes))
        rows = getattr(method, "pool_size", 0)
        rows = data.pool.n_rows if rows == "all" else min(rows, data.pool.n_rows)
        round_seconds = fit + 0.1 * row_seconds * rows * data.n_classes
        return len(method.views) * (fit + method.max_iter * round_seconds)


def _labels(data: Training) -> list[Any]:
    assert data.classes is not None
    return data.classes.tolist()


def nested(tree: ClassTree, data: Training) -> list[Any]:
    """A tree's hierarchy in the user's class labels."""
    return tree.hierarchy.nested(to_spec(_labels(data)))


def _node_views(tree: Any, views: Views) -> list[int]:
    keys = [None if view is None else view.tolist() for view in views]
    return [keys.index(None if n.columns is None else n.columns.tolist()) for n in tree.nodes]


@parameters
class ClassTreeClassifier(TreeEstimator):
    """A class tree: similar classes are grouped, and one binary classifier decides each split.

    Supervised: unlabeled rows are ignored. Algorithms 4 to 6, 25 and 26 and chapter 13 of
    M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.

    Parameters
    ----------
    estimator : str or scikit-learn classifier, default="rbf"
        The classifier at each node.
    views : list of views, optional
        Each a list of column names, indices or patterns. Every node then uses the view that
        separates its two groups of classes best.
    hierarchy : {"top-down", "bottom-up"} or nested pairs of classes, default="top-down"
        Split the class centroids by 2-means, merge the closest ones, or follow a given tree
        such as ``[["cat", "dog"], "car"]``.
    combiner : str, default="rbf"
        How the nodes' outputs become a class: "hard", "product", "dempster-shafer",
        "templates-s1", "templates-euclidean", or "rbf", a network on clustered templates.
    n_centers : int, default=10
        Hidden units for each side of an ``"rbf"`` node.
    width : float, default=1.0
        Their width, as a multiple of the distance to the nearest centre of the other side.
    n_templates : int, default=3
        Clustered templates for each class in the "rbf" combiner.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    hierarchy_ : list
        Nested pairs of class labels.
    node_views_ : list of int
        Each node's view, level by level and from left to right.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> ClassTreeClassifier(random_state=0).fit(*load_iris(return_X_y=True)).hierarchy_
    [0, [1, 2]]
    """

    _name = "class-tree"
    _labels_pool = False

    estimator: EstimatorLike = "rbf"
    _: KW_ONLY
    views: ViewsLike = None
    hierarchy: HierarchyLike = "top-down"
    combiner: str = "rbf"
    n_centers: int = 10
    width: float = 1.0
    n_templates: int = 3

    def _method(self, data: Training) -> MultiViewForest:
        views: Views = (None,) if self.views is None else make_views(data, self.views, least=1)
        return MultiViewForest(self._trees(data), views, (tuple(range(len(views))),))

    def _details(self, method: Any, outcome: Any, data: Training) -> dict[str, Any]:
        (tree,) = outcome.model.members
        return {"hierarchy": nested(tree, data), "node_views": _node_views(tree, method.views)}


@parameters
class MultiViewForestClassifier(TreeEstimator):
    """A multi-view forest: a class tree for each view, or for each combination of views.

    Supervised: unlabeled rows are ignored. Chapter 14 of M. F. Abdel Hady, *Semi-Supervised
    Learning with Committees*, 2010.

    Parameters
    ----------
    estimator, hierarchy, combiner, n_centers, width, n_templates
        As for `ClassTreeClassifier`, for every tree. The default combiner is "dempster-shafer".
    views : list of views or int, optional
        Each a list of column names, indices or patterns. A number splits the columns at
        random, and the default is two such views.
    max_views : int or "all", default=1
        Grow a tree for every set of up to this many views. It takes the best at each node.
    n_estimators : int, optional
        Keep this many trees: the most accurate on the labeled rows, and then in turn the one
        least like any kept so far, by kappa.
    rule : {"mean", "vote", "min", "max", "product"}, default="mean"
        How the trees' supports for a class are joined.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    hierarchies_ : list
        For each tree, nested pairs of class labels.
    node_views_ : list of list of int
        For each tree, each node's view, level by level and from left to right.
    """

    _name = "multi-view-forest"
    _labels_pool = False
    _space: ClassVar[dict[str, Any]] = TreeEstimator._space | {"rule": list(RULES)}

    estimator: EstimatorLike = "rbf"
    _: KW_ONLY
    views: ViewsLike = None
    max_views: int | str = 1
    n_estimators: int | None = None
    rule: str = "mean"
    hierarchy: HierarchyLike = "top-down"
    combiner: str = "dempster-shafer"
    n_centers: int = 10
    width: float = 1.0
    n_templates: int = 3

    def _method(self, data: Training) -> MultiViewForest:
        views = make_views(data, self.views, least=1)
        most = checks.whole("max_views", self.max_views, words=["all"])
        sizes = range(1, (len(views) if most == "all" else min(most, len(views))) + 1)
        count = sum(math.comb(len(views), size) for size in sizes)
        check_limit("members", count, "max_views")
        keep = checks.whole("n_estimators", self.n_estimators, words=[None])
        if keep is not None and keep > count:
            raise InputError(
                f"n_estimators is {keep}, but {len(views)} views with max_views={most!r} give "
                f"only {count} trees to choose from."
            )
        sets = tuple(
            view_set for size in sizes for view_set in combinations(range(len(views)), size)
        )
        rule = checks.choice("rule", self.rule, RULES)
        return MultiViewForest(self._trees(data), views, sets, rule, keep)

    def _details(self, method: Any, outcome: Any, data: Training) -> dict[str, Any]:
        trees = outcome.model.members
        return {
            "hierarchies": [nested(tree, data) for tree in trees],
            "node_views": [_node_views(tree, method.views) for tree in trees],
        }
