"""ASSEMBLE as a scikit-learn classifier."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from raysl.core.limits import check_limit
from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.rounds import require_numbers, sample_size
from raysl.estimators.training import Training
from raysl.learners.names import make_learner
from raysl.learners.tree_learner import TreeLearner
from raysl.methods.assemble import Assemble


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
        Pool rows in the cost. "auto" is ten a labelled row, from 2,000 to 20,000.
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

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 50,
        max_iter: int | str = "auto",
        pool_size: int | str = "auto",
        unlabeled_share: float = 0.1,
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.unlabeled_share = unlabeled_share
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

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
