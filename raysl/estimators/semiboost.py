"""SemiBoost as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

from raysl.core.limits import check_limit
from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.rounds import require_numbers, sample_size
from raysl.estimators.training import Training
from raysl.learners.names import make_learner
from raysl.methods.roster import Roster
from raysl.methods.semiboost import SemiBoost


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
        Pool rows in the graph. "auto" is ten a labelled row, from 2,000 to 20,000.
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

    def __init__(
        self,
        estimator: Any = "tree",
        *,
        max_iter: int = 20,
        pool_size: int | str = "auto",
        n_neighbors: int = 10,
        sample_fraction: float = 0.1,
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.n_neighbors = n_neighbors
        self.sample_fraction = sample_fraction
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, data: Training) -> SemiBoost:
        require_numbers(data, "SemiBoost")
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        check_limit("members", max_iter, "max_iter")
        return SemiBoost(
            Roster((make_learner(self.estimator, data.task),)),
            max_iter,
            sample_size(self.pool_size, data),
            checks.whole("n_neighbors", self.n_neighbors),
            checks.number("sample_fraction", self.sample_fraction, 0, 1),
        )
