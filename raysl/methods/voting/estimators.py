"""Tri-Training, Co-Forest and Democratic co-learning as scikit-learn classifiers."""

from __future__ import annotations

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

from raysl.core.errors import InputError
from raysl.learners.neighbors.exact import NeighborsLearner
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import MembersLike
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.members import listed, make_committee, make_learners
from raysl.methods.committees.rounds import sample_size
from raysl.methods.setup.training import Training
from raysl.methods.voting.co_forest import CoForest
from raysl.methods.voting.democratic import Democratic
from raysl.methods.voting.tri_training import TriTraining


@parameters
class TriTrainingClassifier(CommitteeClassifier):
    """Tri-Training: where two of three bagged members agree, they teach the third.

    Z.-H. Zhou and M. Li, 2005. A member's pseudo-labels are replaced whenever a larger set is
    expected to hold fewer wrong ones.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list of three, default="tree"
    max_iter : int, default=20
        The most rounds. It usually ends by itself within five.
    pool_size : int, "all" or "auto", default="auto"
        Rows put to the vote in a round. "auto" is ten a labeled row, from 2,000 to 20,000.
        "all" holds the whole pool in memory.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "tri-training"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["tree", "knn", "lda", "svm", "linear"],
        "pool_size": {"low": 100, "high": 20_000, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    estimator: MembersLike = "tree"
    _: KW_ONLY
    max_iter: int = 20
    pool_size: int | str = "auto"

    def _method(self, data: Training) -> TriTraining:
        if (count := len(listed(self.estimator))) not in (1, 3):
            raise InputError(f"Tri-Training has three members, but estimator lists {count}.")
        committee = CommitteeSpec(make_learners(self.estimator, 3, data.task), bootstrap=True)
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        return TriTraining(committee, max_iter, sample_size(self.pool_size, data))


@parameters
class CoForestClassifier(CommitteeClassifier):
    """Co-Forest: each tree of a random forest learns from the rows that most others agree on.

    M. Li and Z.-H. Zhou, 2007. The out-of-bag error of the others, its concomitant ensemble,
    bounds how many rows a tree is given.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list of them, optional
        By default the paper's random tree: unpruned, trying log2(d) + 1 features at a split.
    n_estimators : int, default=30
        The paper has 6.
    max_features : float or int, optional
        The fraction or number of columns in each member's random subspace. By default all.
    threshold : float or "auto", default="auto"
        A row is accepted when more than this share of the other members vote for one class.
        "auto" is the paper's 0.75 for two classes, and 0.5 for more, where votes are more divided.
    max_iter : int, default=20
        The most rounds. It usually ends by itself within five.
    pool_size : int, "all" or "auto", default="auto"
        The most rows drawn for a member. "auto" is ten a labeled row, from 2,000 to 20,000.
        "all" holds the whole pool in memory.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "co-forest"
    _space: ClassVar[dict[str, Any]] = {
        "n_estimators": {"low": 6, "high": 100, "log": True},
        "threshold": {"low": 0.5, "high": 0.95},
    }
    _small: ClassVar[dict[str, Any]] = {"n_estimators": 4, "threshold": 0.6, "max_iter": 3}

    estimator: MembersLike | None = None
    _: KW_ONLY
    n_estimators: int = 30
    max_features: float | None = None
    threshold: float | str = "auto"
    max_iter: int = 20
    pool_size: int | str = "auto"

    def _method(self, data: Training) -> CoForest:
        tree = TreeLearner(max_features="log2", min_samples_leaf=1, laplace=False)
        estimator = tree if self.estimator is None else self.estimator
        count = checks.whole("n_estimators", self.n_estimators, 2)
        usual = 0.75 if data.n_classes == 2 else 0.5
        return CoForest(
            make_committee(data, estimator, count, self.max_features, bootstrap=True),
            checks.whole("max_iter", self.max_iter, 0),
            sample_size(self.pool_size, data, copies=count),
            checks.number("threshold", usual if self.threshold == "auto" else self.threshold, 0, 1),
        )

    def _seconds(self, method: Any, data: Training) -> float:
        # It seldom takes more rounds.
        return super()._seconds(replace(method, max_iter=min(method.max_iter, 3)), data)


@parameters
class DemocraticClassifier(CommitteeClassifier):
    """Democratic co-learning: members of different kinds vote, and those outvoted learn the row.

    Y. Zhou and S. Goldman, 2004. Votes are weighted by cross-validated accuracy, and a member
    takes new rows only if their number makes up for their expected noise.

    Parameters
    ----------
    estimator : list of at least three names or scikit-learn classifiers, optional
        By default the paper's: a tree, naive Bayes and three nearest neighbours.
    max_iter : int, default=10
        The most rounds.
    pool_size : int, "all" or "auto", default="auto"
        Rows put to the vote, the same each round. "auto" is ten a labeled row, from 2,000 to
        20,000. "all" holds the whole pool in memory.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "democratic"
    _space: ClassVar[dict[str, Any]] = {
        "max_iter": {"low": 0, "high": 10},
        "pool_size": {"low": 100, "high": 20_000, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    estimator: MembersLike | None = None
    _: KW_ONLY
    max_iter: int = 10
    pool_size: int | str = "auto"

    def _method(self, data: Training) -> Democratic:
        paper = ["tree", "bayes", NeighborsLearner(3)]
        kinds = paper if self.estimator is None else listed(self.estimator)
        if len(kinds) < 3:
            raise InputError(
                "Democratic co-learning needs a majority, so estimator must list at least three "
                "members of different kinds, such as ['tree', 'bayes', 'knn']."
            )
        committee = CommitteeSpec(make_learners(kinds, len(kinds), data.task))
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        return Democratic(committee, max_iter, sample_size(self.pool_size, data), data.ties)
