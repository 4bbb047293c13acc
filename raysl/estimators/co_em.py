"""Co-EM as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.rounds import sample_size
from raysl.estimators.training import Training
from raysl.estimators.views import view_roster
from raysl.methods.co_em import CoEM


class CoEMClassifier(CommitteeClassifier):
    """Co-EM: each view in turn is retrained on the pool, with soft labels from the other views.

    K. Nigam and R. Ghani, 2000. No label is final, so an early mistake can be undone.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list with one a view, default="lda"
        It should take weights and give good probabilities.
    views : list or int, optional
        Each view is a list of column names, positions or patterns such as ``"pix_*"``. A number
        splits the columns at random into that many views, and the default into two.
    max_iter : int, default=10
        The most rounds. Every view is retrained once in each.
    pool_size : int, "all" or "auto", default="auto"
        Rows that get soft labels. "auto" is ten a labelled row, from 2,000 to 20,000.
        "all" holds the whole pool in memory.
    unlabeled_weight : float or "auto", default="auto"
        What a pool row counts for, beside a labelled row. The paper's is 1. With "auto" all of
        them together count for a quarter of the labelled rows.
    keep_priors : bool, default=True
        Rescale the soft labels so that the classes keep their shares of the labelled rows.
    tol : float, default=0.001
        Stop when a round moves less than this share of the pool's probability between classes.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "co-em"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["lda", "bayes", "linear"],
        "max_iter": {"low": 0, "high": 10},
        "unlabeled_weight": {"low": 0.003, "high": 1.0, "log": True},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    def __init__(
        self,
        estimator: Any = "lda",
        *,
        views: Any = None,
        max_iter: int = 10,
        pool_size: int | str = "auto",
        unlabeled_weight: float | str = "auto",
        keep_priors: bool = True,
        tol: float = 1e-3,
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
        self.unlabeled_weight = unlabeled_weight
        self.keep_priors = keep_priors
        self.tol = tol
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, data: Training) -> CoEM:
        size = sample_size(self.pool_size, data, copies=data.n_classes)
        weight = self.unlabeled_weight
        if weight == "auto":
            weight = min(len(data.y) / max(size, 1) / 4, 1.0)
        return CoEM(
            view_roster(data, self.estimator, self.views),
            checks.whole("max_iter", self.max_iter, 0),
            size,
            checks.positive("unlabeled_weight", weight),
            checks.flag("keep_priors", self.keep_priors),
            checks.number("tol", self.tol),
        )
