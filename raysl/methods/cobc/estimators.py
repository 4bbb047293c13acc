"""Co-Training by Committee and self-training as scikit-learn classifiers."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from sklearn.tree import DecisionTreeClassifier

from raysl.core.errors import InputError
from raysl.core.rows import is_numeric
from raysl.learners.names import make_learner
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import EstimatorLike, MembersLike
from raysl.methods.cobc.classification import CoBC
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.members import listed, make_committee
from raysl.methods.committees.rounds import round_sizes
from raysl.methods.setup.training import Training


@parameters
class CoBCClassifier(CommitteeClassifier):
    """Co-Training by Committee: each member learns from the rows that the others are sure of.

    Algorithms 14 and 15 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list of them, default="knn"
        The members. ``"knn"`` and ``"tree"`` are the thesis's 1-NN and Laplace-corrected tree.
        A list is repeated until the committee is full.
    n_estimators : int, default=10
    max_features : float, int or "auto", default="auto"
        The fraction or number of columns in each member's random subspace. "auto" is half,
        or all for a Pipeline or an unprocessed data frame.
    bootstrap : bool or "auto", default="auto"
        Bag the labeled rows; picks then go to the picking member only. "auto" does so when
        the members would otherwise be the same.
    max_iter : int, default=10
        Rounds. 0 gives the committee trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each member sees in a round.
    growth : int or "auto", default="auto"
        Rows that each member picks in a round, shared by the class priors, at least one a class.
    confidence : {"auto", "probability", "competence"}, default="auto"
        How rows are ranked. "auto" is local competence for single trees, whose probabilities
        rank badly, and probability otherwise.
    n_neighbors : int, default=10
        Labeled neighbours that local competence looks at.
    preprocess : "auto" or None, default="auto"
        "auto" imputes, encodes categories and scales. None hands X to the members untouched.
    missing_label : optional
        The mark of an unlabeled row, where the rule in `fit` does not suit.
    backend : {"auto", "local", "ray"} or RayOptions, default="auto"
        Where the work runs. The result does not depend on it.
    random_state : int, optional
    verbose : int, default=0

    Attributes
    ----------
    history_ : list of dict
        One record a round.
    pseudo_labels_ : pyarrow.Table
        Which row got which label, in which round, from which member, with what score.
    n_iter_ : int
    termination_condition_ : str
    pool_size_, growth_ : int
        The sizes used, with "auto" settled.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = CoBCClassifier(random_state=0).fit(X[:150], y[:150], unlabeled=X[150:1500])
    >>> model.predict(X[1500:]).shape
    (297,)
    """

    _name = "cobc"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["knn", "tree", "lda", "svm"],
        "n_estimators": {"low": 4, "high": 20},
        "max_features": {"low": 0.3, "high": 0.9},
        "max_iter": {"low": 0, "high": 20},
    }
    _small: ClassVar[dict[str, Any]] = {"n_estimators": 3, "max_iter": 3}

    estimator: MembersLike = "knn"
    _: KW_ONLY
    n_estimators: int = 10
    max_features: float | str | None = "auto"
    bootstrap: bool | str = "auto"
    max_iter: int = 10
    pool_size: int | str = "auto"
    growth: int | str = "auto"
    confidence: str = "auto"
    n_neighbors: int = 10

    def _method(self, data: Training) -> CoBC:
        committee = make_committee(
            data, self.estimator, self.n_estimators, self.max_features, self.bootstrap
        )
        return make_cobc(self, data, committee)

    def _details(self, method: Any, outcome: Any, data: Training) -> dict[str, Any]:
        return {"pool_size": method.pool_size, "growth": method.growth}


def make_cobc(params: Any, data: Training, committee: CommitteeSpec) -> CoBC:
    """CoBC from an estimator that has CoBCClassifier's parameters for the rounds."""
    pool_size, growth = round_sizes(params, data, len(committee))
    confidence = checks.choice(
        "confidence", params.confidence, ["auto", "probability", "competence"]
    )
    if confidence == "auto":
        trees = all(
            item in ("tree", "c45") or isinstance(item, DecisionTreeClassifier)
            for item in listed(params.estimator)
        )
        confidence = "competence" if trees and is_numeric(data.X) else "probability"
    if confidence == "competence" and not is_numeric(data.X):
        raise InputError(
            'confidence="competence" measures distances, so it needs a numeric matrix. '
            'Use confidence="probability", or preprocess="auto".'
        )
    n_neighbors = checks.whole("n_neighbors", params.n_neighbors)
    max_iter = checks.whole("max_iter", params.max_iter, 0)
    return CoBC(
        committee, max_iter, pool_size, growth, n_neighbors if confidence == "competence" else None
    )


@parameters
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
        Labeled neighbours that local competence looks at.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "self-training"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["knn", "tree", "lda", "svm", "linear"],
        "max_iter": {"low": 0, "high": 20},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    estimator: EstimatorLike = "knn"
    _: KW_ONLY
    max_iter: int = 10
    pool_size: int | str = "auto"
    growth: int | str = "auto"
    confidence: str = "auto"
    n_neighbors: int = 10

    def _method(self, data: Training) -> CoBC:
        return make_cobc(self, data, CommitteeSpec((make_learner(self.estimator, data.task),)))
