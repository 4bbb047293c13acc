"""Democratic co-learning as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

from raysl.core.errors import InputError
from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.members import listed, make_learners
from raysl.estimators.rounds import sample_size
from raysl.estimators.training import Training
from raysl.learners.neighbors import NeighborsLearner
from raysl.methods.democratic import Democratic
from raysl.methods.roster import Roster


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
        Rows put to the vote, the same each round. "auto" is ten a labelled row, from 2,000 to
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

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_iter: int = 10,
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

    def _method(self, data: Training) -> Democratic:
        paper = ["tree", "bayes", NeighborsLearner(3)]
        kinds = paper if self.estimator is None else listed(self.estimator)
        if len(kinds) < 3:
            raise InputError(
                "Democratic co-learning needs a majority, so estimator must list at least three "
                "members of different kinds, such as ['tree', 'bayes', 'knn']."
            )
        roster = Roster(make_learners(kinds, len(kinds), data.task))
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        return Democratic(roster, max_iter, sample_size(self.pool_size, data))
