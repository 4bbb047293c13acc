"""ASSEMBLE and SemiBoost as scikit-learn classifiers."""

from __future__ import annotations

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar

from raysl.core.limits import check_limit
from raysl.learners.names import make_learner
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import EstimatorLike
from raysl.methods.boosting.assemble import Assemble
from raysl.methods.boosting.semiboost import SemiBoost
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.rounds import require_numbers, sample_size
from raysl.methods.setup.training import Training


@parameters
class AssembleClassifier(CommitteeClassifier):
    """ASSEMBLE: AdaBoost in which each pool row carries the label that the ensemble now gives it.

    K. Bennett, A. Demiriz and R. Maclin, 2002. Boosting widens the margins of the pool rows too,
    which moves the boundary to where rows are few. Without a pool it is plain AdaBoost.

    Parameters
    ----------
    estimator : str or scikit-learn classifier, optional
        By default a tree of depth 4, as in the paper, or deeper where the classes need more leaves.
    n_estimators : int, default=50
        Members of the ensemble.
    max_iter : int or "auto", default="auto"
        Rounds, each of which adds a member. "auto" is ``n_estimators``. 0 gives AdaBoost with
        ``n_estimators`` members on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Pool rows in the cost. "auto" is ten a labeled row, from 2,000 to 20,000.
        "all" holds the whole pool in memory.
    unlabeled_share : float, default=0.1
        The most that the pool rows together may hold of a round's weight. The paper has no
        such limit, which is 1.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "assemble"
    _space: ClassVar[dict[str, Any]] = {
        "n_estimators": {"low": 10, "high": 200, "log": True},
        "unlabeled_share": {"low": 0.01, "high": 1.0, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"n_estimators": 3}

    estimator: EstimatorLike | None = None
    _: KW_ONLY
    n_estimators: int = 50
    max_iter: int | str = "auto"
    pool_size: int | str = "auto"
    unlabeled_share: float = 0.1

    def _method(self, data: Training) -> Assemble:
        require_numbers(data, "ASSEMBLE")
        tree = TreeLearner(max_depth=max(4, data.n_classes.bit_length() + 2))
        count = checks.whole("n_estimators", self.n_estimators)
        max_iter = checks.whole("max_iter", self.max_iter, 0, ["auto"])
        max_iter = count if max_iter == "auto" else max_iter
        check_limit("members", max(count, max_iter))
        return Assemble(
            make_learner(tree if self.estimator is None else self.estimator, data.task),
            count,
            max_iter,
            sample_size(self.pool_size, data),
            checks.number("unlabeled_share", self.unlabeled_share, 0, 1),
        )

    def _seconds(self, method: Any, data: Training) -> float:
        # Members come one by one, so Ray only helps to read the pool.
        return super()._seconds(replace(method, max_iter=0), data)


@parameters
class SemiBoostClassifier(CommitteeClassifier):
    """SemiBoost: boosts any classifier towards giving neighbouring rows the same class.

    P. K. Mallapragada, R. Jin, A. K. Jain and Y. Liu, 2009, on a sparse graph and for any number
    of classes. It suits data whose classes form clusters or manifolds.

    Parameters
    ----------
    estimator : str or scikit-learn classifier, default="tree"
    max_iter : int, default=20
        The most rounds, each of which adds a member. 0 gives one member, trained on the labels.
    pool_size : int, "all" or "auto", default="auto"
        Pool rows in the graph. "auto" is ten a labeled row, from 2,000 to 20,000.
        "all" holds the whole pool in memory.
    n_neighbors : int, default=10
        Nearest rows that each row is linked to.
    sample_fraction : float, default=0.1
        The share of the graph's pool rows that each member is given.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "semiboost"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["tree", "lda", "svm", "linear"],
        "n_neighbors": {"low": 3, "high": 30, "log": True},
        "sample_fraction": {"low": 0.02, "high": 0.5, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    estimator: EstimatorLike = "tree"
    _: KW_ONLY
    max_iter: int = 20
    pool_size: int | str = "auto"
    n_neighbors: int = 10
    sample_fraction: float = 0.1

    def _method(self, data: Training) -> SemiBoost:
        require_numbers(data, "SemiBoost")
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        check_limit("members", max_iter, "max_iter")
        return SemiBoost(
            CommitteeSpec((make_learner(self.estimator, data.task),)),
            max_iter,
            sample_size(self.pool_size, data),
            checks.whole("n_neighbors", self.n_neighbors),
            checks.number("sample_fraction", self.sample_fraction, 0, 1),
        )
