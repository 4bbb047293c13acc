"""Co-Forest as a scikit-learn classifier."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.members import make_roster
from raysl.estimators.rounds import sample_size
from raysl.estimators.training import Training
from raysl.learners.tree_learner import TreeLearner
from raysl.methods.co_forest import CoForest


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
        The most rows drawn for a member. "auto" is ten a labelled row, from 2,000 to 20,000.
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

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 30,
        max_features: float | None = None,
        threshold: float | str = "auto",
        max_iter: int = 20,
        pool_size: int | str = "auto",
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.threshold = threshold
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, data: Training) -> CoForest:
        tree = TreeLearner(max_features="log2", min_samples_leaf=1, laplace=False)
        estimator = tree if self.estimator is None else self.estimator
        count = checks.whole("n_estimators", self.n_estimators, 2)
        usual = 0.75 if data.n_classes == 2 else 0.5
        return CoForest(
            make_roster(data, estimator, count, self.max_features, bootstrap=True),
            checks.whole("max_iter", self.max_iter, 0),
            sample_size(self.pool_size, data, copies=count),
            checks.number("threshold", usual if self.threshold == "auto" else self.threshold, 0, 1),
        )

    def _seconds(self, method: Any, data: Training) -> float:
        # It seldom takes more rounds.
        return super()._seconds(replace(method, max_iter=min(method.max_iter, 3)), data)
