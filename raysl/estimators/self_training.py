"""Self-training as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.cobc import make_cobc
from raysl.estimators.training import Training
from raysl.learners.names import make_learner
from raysl.methods.cobc import CoBC
from raysl.methods.roster import Roster


class SelfTrainingClassifier(CommitteeClassifier):
    """Self-training: one model learns from the rows that it is itself surest of.

    This is CoBC with a committee of one (Abdel Hady 2010, sections 5.3 and 9.4.2.2).

    Parameters
    ----------
    estimator : str or scikit-learn classifier, default="knn"
    max_iter : int, default=10
        Rounds. 0 gives the model trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that the model sees in a round.
    growth : int or "auto", default="auto"
        Rows that it picks in a round, shared by the class priors, at least one a class.
    confidence : {"auto", "probability", "competence"}, default="auto"
        How rows are ranked. "auto" is local competence for a single tree, and else probability.
    n_neighbors : int, default=10
        Labelled neighbours that local competence looks at.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "self-training"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["knn", "tree", "lda", "svm", "linear"],
        "max_iter": {"low": 0, "high": 20},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    def __init__(
        self,
        estimator: Any = "knn",
        *,
        max_iter: int = 10,
        pool_size: int | str = "auto",
        growth: int | str = "auto",
        confidence: str = "auto",
        n_neighbors: int = 10,
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.growth = growth
        self.confidence = confidence
        self.n_neighbors = n_neighbors
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _method(self, data: Training) -> CoBC:
        return make_cobc(self, data, Roster((make_learner(self.estimator, data.task),)))
