"""Co-Training as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.rounds import round_sizes
from raysl.estimators.training import Training
from raysl.estimators.views import view_roster
from raysl.methods.co_training import CoTraining


class CoTrainingClassifier(CommitteeClassifier):
    """Co-Training: one member a view, and each labels the rows that it is surest of for all.

    A. Blum and T. Mitchell, 1998, as Algorithm 7 of Abdel Hady, 2010, for any number of views and
    classes. It suits views that are each sufficient and err independently.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list with one a view, default="svm"
    views : list or int, optional
        Each view is a list of column names, positions or patterns such as ``"pix_*"``. A number
        splits the columns at random into that many views, and the default into two.
    max_iter : int, default=10
        Rounds. 0 gives the committee trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each member sees in a round.
    growth : int or "auto", default="auto"
        Rows that each member picks in a round, shared by the class priors, at least one a class.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "co-training"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["lda", "bayes", "knn", "svm", "linear"],
        "max_iter": {"low": 0, "high": 30},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    def __init__(
        self,
        estimator: Any = "svm",
        *,
        views: Any = None,
        max_iter: int = 10,
        pool_size: int | str = "auto",
        growth: int | str = "auto",
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.views = views
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.growth = growth
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, data: Training) -> CoTraining:
        roster = view_roster(data, self.estimator, self.views)
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        return CoTraining(roster, max_iter, *round_sizes(self, data, len(roster)))
