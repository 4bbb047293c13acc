"""Tri-Training as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

from raysl.core.errors import InputError
from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.members import listed, make_learners
from raysl.estimators.rounds import sample_size
from raysl.estimators.training import Training
from raysl.methods.roster import Roster
from raysl.methods.tri_training import TriTraining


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
        Rows put to the vote in a round. "auto" is ten a labelled row, from 2,000 to 20,000.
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

    def __init__(
        self,
        estimator: Any = "tree",
        *,
        max_iter: int = 20,
        pool_size: int | str = "auto",
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, data: Training) -> TriTraining:
        if (count := len(listed(self.estimator))) not in (1, 3):
            raise InputError(f"Tri-Training has three members, but estimator lists {count}.")
        roster = Roster(make_learners(self.estimator, 3, data.task), bootstrap=True)
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        return TriTraining(roster, max_iter, sample_size(self.pool_size, data))
