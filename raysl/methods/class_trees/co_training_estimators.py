"""The two ways to join class trees with Co-Training, as scikit-learn classifiers."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from raysl.methods.base import checks
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import EstimatorLike, HierarchyLike, ViewsLike
from raysl.methods.class_trees.cotrain_of_trees import CoTrainOfTrees
from raysl.methods.class_trees.estimators import TreeEstimator, nested
from raysl.methods.class_trees.tree_of_cotrains import TreeOfCoTrains
from raysl.methods.committees.views import make_views
from raysl.methods.setup.training import Training


@parameters
class _TreeCoTraining(TreeEstimator):
    _space: ClassVar[dict[str, Any]] = TreeEstimator._space | {"max_iter": {"low": 0, "high": 40}}
    _small: ClassVar[dict[str, Any]] = {"max_iter": 2, "n_centers": 4}

    estimator: EstimatorLike = "rbf"
    _: KW_ONLY
    views: ViewsLike = None
    self_training: bool = False
    max_iter: int = 20
    pool_size: int | str = "auto"
    growth: int | str = "auto"
    hierarchy: HierarchyLike = "top-down"
    combiner: str = "dempster-shafer"
    n_centers: int = 10
    width: float = 1.0
    n_templates: int = 3

    def _settings(self, data: Training) -> dict[str, Any]:
        """What both methods take. ``growth`` is None for "auto"."""
        self_training = checks.flag("self_training", self.self_training)
        growth = checks.whole("growth", self.growth, words=["auto"])
        growth = None if growth == "auto" else growth
        pool_size = checks.whole("pool_size", self.pool_size, words=["all", "auto"])
        if pool_size == "auto":
            pool_size = max(100, 10 * (growth or data.n_classes))
        return {
            "trees": self._trees(data),
            "views": make_views(data, self.views, least=1 if self_training else 2),
            "self_training": self_training,
            "max_iter": checks.whole("max_iter", self.max_iter, 0),
            "pool_size": pool_size,
            "growth": growth,
        }


class CoTrainOfTreesClassifier(_TreeCoTraining):
    """Cotrain-of-trees: a class tree for each view, which labels rows for the other trees.

    Algorithms 9 and 11 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.

    Parameters
    ----------
    estimator, hierarchy, combiner, n_centers, width, n_templates
        As for `ClassTreeClassifier`, for every tree. The default combiner is "dempster-shafer".
    views : list of views or int, optional
        Each a list of column names, indices or patterns. A number splits the columns at
        random, and the default is two such views.
    self_training : bool, default=False
        Each tree keeps its picks for itself: the thesis's selftrain-of-trees.
    max_iter : int, default=20
        Rounds. 0 gives the trees trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each tree sees in a round. "auto" is ten a pick, and at least 100.
    growth : int or "auto", default="auto"
        Rows that each tree picks in a round, shared by the class priors. "auto" is one a class.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    hierarchies_ : list
        For each view's tree, nested pairs of class labels.
    history_, pseudo_labels_, n_iter_, termination_condition_
        As for `CoBCClassifier`.
    """

    _name = "cotrain-of-trees"

    def _method(self, data: Training) -> CoTrainOfTrees:
        settings = self._settings(data)
        settings["growth"] = settings["growth"] or data.n_classes
        return CoTrainOfTrees(**settings)

    def _details(self, method: Any, outcome: Any, data: Training) -> dict[str, Any]:
        return {"hierarchies": [nested(tree, data) for tree in outcome.model.members]}


class TreeOfCoTrainsClassifier(_TreeCoTraining):
    """Tree-of-cotrains: one class tree, with Co-Training between the views at each node.

    Algorithm 10 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010. It works
    on a uniform sample of at most 50,000 pool rows.

    Parameters
    ----------
    estimator, hierarchy, combiner, n_centers, width, n_templates
        As for `ClassTreeClassifier`, for every tree. The default combiner is "dempster-shafer".
    views : list of views or int, optional
        Each a list of column names, indices or patterns. A number splits the columns at
        random, and the default is two such views.
    self_training : bool, default=False
        Self-train one classifier a node on all the views: the thesis's tree-of-selftrains.
    max_iter : int, default=20
        Rounds at each node. 0 gives the tree trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each view sees in a node's round, from the rows sent to that node.
    growth : int or "auto", default="auto"
        Rows that each view picks in a node's round. "auto" is one for each class under the node.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    hierarchy_ : list
        Nested pairs of class labels.
    history_ : list of dict
        One record for each level of the tree. Levels past ``max_iter`` share the last.
    pseudo_labels_ : pyarrow.Table
        ``member`` is the node, and ``label`` the likeliest class on the side that it chose.
    n_iter_ : int
    termination_condition_ : str
    """

    _name = "tree-of-cotrains"

    def _method(self, data: Training) -> TreeOfCoTrains:
        return TreeOfCoTrains(**self._settings(data))

    def _details(self, method: Any, outcome: Any, data: Training) -> dict[str, Any]:
        return {"hierarchy": nested(outcome.model, data)}
