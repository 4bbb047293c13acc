"""Co-Training by Committee as a scikit-learn classifier."""

from __future__ import annotations

from typing import Any, ClassVar

from sklearn.tree import DecisionTreeClassifier

from raysl.core.errors import InputError
from raysl.core.rows import is_numeric
from raysl.estimators import checks
from raysl.estimators.base import CommitteeClassifier
from raysl.estimators.members import listed, make_roster
from raysl.estimators.rounds import round_sizes
from raysl.estimators.training import Training
from raysl.methods.cobc import CoBC
from raysl.methods.roster import Roster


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
        Bag the labelled rows; picks then go to the picking member only. "auto" does so when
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
        Labelled neighbours that local competence looks at.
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

    def __init__(
        self,
        estimator: Any = "knn",
        *,
        n_estimators: int = 10,
        max_features: float | str | None = "auto",
        bootstrap: bool | str = "auto",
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
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.bootstrap = bootstrap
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
        roster = make_roster(
            data, self.estimator, self.n_estimators, self.max_features, self.bootstrap
        )
        return make_cobc(self, data, roster)

    def _details(self, method: Any, outcome: Any, data: Training) -> dict[str, Any]:
        return {"pool_size": method.pool_size, "growth": method.growth}


def make_cobc(params: Any, data: Training, roster: Roster) -> CoBC:
    """CoBC from an estimator that has CoBCClassifier's parameters for the rounds."""
    pool_size, growth = round_sizes(params, data, len(roster))
    confidence = checks.choice(
        "confidence", params.confidence, ["auto", "probability", "competence"]
    )
    if confidence == "auto":
        trees = all(
            item == "tree" or isinstance(item, DecisionTreeClassifier)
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
        roster, max_iter, pool_size, growth, n_neighbors if confidence == "competence" else None
    )
