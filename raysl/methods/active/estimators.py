"""Active learning as scikit-learn estimators: query by committee and Co-Testing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY
from types import SimpleNamespace
from typing import Any, ClassVar, Self

from raysl.core.method import Outcome
from raysl.core.rows import Ints
from raysl.ensemble.informativeness import AMBIGUITY, CO_TESTING, COMMITTEE, RANDOM
from raysl.methods.active.cold_start import ColdStart, cold_start
from raysl.methods.active.new_classes import with_new_classes
from raysl.methods.active.querying import Active, Asked
from raysl.methods.base import checks
from raysl.methods.base.committee import CommitteeSpec
from raysl.methods.base.estimator import CommitteeClassifier, CommitteeEstimator, CommitteeRegressor
from raysl.methods.base.members import make_committee
from raysl.methods.base.parameters import parameters
from raysl.methods.base.training import Training
from raysl.methods.base.views import view_committee
from raysl.methods.cobc.estimators import make_cobc

_SHARED = """max_iter : int, default=10
        Rounds of queries.
    n_queries : int, default=10
        Labels asked for in a round.
    pool_size : int or "all", default=5000
        Candidates for the queries of a round.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    queried_ : list of int
        The rows that the oracle was asked for, in order.
    history_ : list of dict
        One record a round, with ``labels_spent``."""


def _documented(cls: Any) -> Any:
    cls.__doc__ = (cls.__doc__ or "").replace("{shared}", _SHARED)
    return cls


class _ActiveEstimator(CommitteeEstimator):
    _labels_pool = False
    _small: ClassVar[dict[str, Any]] = {"max_iter": 2, "n_queries": 4}
    max_iter: int
    n_queries: int
    pool_size: int | str
    strategy: str
    _cold: ColdStart | None = None  # while a fit goes on from its first random queries

    def fit(
        self,
        X: Any,
        y: Any,
        unlabeled: Any = None,
        *,
        oracle: Callable[[Ints], Any] | None = None,
        checkpoint: Any = None,
        time_limit: float | None = None,
        groups: Any = None,
    ) -> Self:
        """Train as `CoBCClassifier.fit` does, asking ``oracle`` for labels.

        The oracle gets an array of row positions, in ``unlabeled`` if that is given and otherwise
        in ``X``, and returns their labels. It may name a new class, or give None to skip a row.
        It runs in this process. With no labels, or one class, the first rounds ask for random
        rows. A checkpoint does not hold those rounds, so a resumed fit asks for them again.
        """
        checks.whole("max_iter", self.max_iter, 0), checks.whole("n_queries", self.n_queries)
        cold = cold_start(self, X, y, unlabeled, oracle) if oracle else None
        if cold is None:
            return self._fit(X, y, unlabeled, checkpoint, time_limit, oracle, groups)
        self._cold = cold
        try:
            return self._fit(
                cold.X, cold.y, unlabeled, checkpoint, time_limit, oracle, barred=cold.barred
            )
        finally:
            del self._cold

    def _active(self, committee: CommitteeSpec, strategies: tuple[str, ...], **more: Any) -> Active:
        return Active(
            committee,
            checks.choice("strategy", self.strategy, [*strategies, RANDOM]),
            checks.whole("max_iter", self.max_iter, 0) - (self._cold.rounds if self._cold else 0),
            checks.whole("n_queries", self.n_queries),
            checks.whole("pool_size", self.pool_size, words=["all"]),
            **more,
        )

    def _concluded(self, outcome: Outcome, data: Training) -> tuple[Outcome, Training]:
        found = outcome.state.found if isinstance(outcome.state, Asked) else ()
        return with_new_classes(outcome, data, found) if found else (outcome, data)

    def _details(self, method: Any, outcome: Outcome, data: Training) -> dict[str, Any]:
        picks = outcome.state.picks
        first = self._cold.answered.tolist() if self._cold else []
        return {"queried": first + data.origin(picks.rows.ids[picks.members < 0])[1].tolist()}


@_documented
@parameters
class QBCClassifier(_ActiveEstimator, CommitteeClassifier):
    """Query by committee: ask an oracle for the rows that the members are least sure of.

    Algorithms 8 and 16 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.
    With ``n_estimators=1`` it is uncertainty sampling.

    Parameters
    ----------
    estimator, n_estimators, max_features, bootstrap
        The committee, as in `CoBCClassifier`.
    strategy : str, default="margin"
        "least-confidence", "margin", "entropy", "vote-entropy", "jensen-shannon", or "random"
        as a control.
    balance : bool, default=True
        Share a round's queries among the predicted classes by their priors, if there are at
        least as many queries as classes.
    cobc : {None, "then", "with"}, default=None
        Also pseudo-label with CoBC: after all queries, or after each round of them.
    cobc_params : dict, optional
        CoBC's ``max_iter`` (10 for "then", and 1 each time for "with"), ``pool_size``,
        ``growth``, ``confidence`` and ``n_neighbors``.
    {shared}
    """

    _name = "qbc"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["knn", "tree", "lda"],
        "strategy": list(COMMITTEE),
        "cobc": [None, "then", "with"],
    }
    _small: ClassVar[dict[str, Any]] = _ActiveEstimator._small | {"n_estimators": 3, "cobc": "with"}

    estimator: Any = "knn"
    _: KW_ONLY
    n_estimators: int = 10
    max_features: float | str | None = "auto"
    bootstrap: bool | str = "auto"
    strategy: str = "margin"
    balance: bool = True
    cobc: str | None = None
    cobc_params: dict[str, Any] | None = None
    max_iter: int = 10
    n_queries: int = 10
    pool_size: int | str = 5000

    def _method(self, data: Training) -> Active:
        committee = make_committee(
            data, self.estimator, self.n_estimators, self.max_features, self.bootstrap
        )
        balance = checks.flag("balance", self.balance) and self.strategy != RANDOM
        cobc = None
        if checks.choice("cobc", self.cobc, [None, "then", "with"]):
            params: dict[str, Any] = {
                "max_iter": 1 if self.cobc == "with" else 10,
                "n_neighbors": 10,
            }
            params |= dict.fromkeys(["pool_size", "growth", "confidence"], "auto")
            for name, value in dict(self.cobc_params or {}).items():
                params[checks.choice("a key of cobc_params", name, list(params))] = value
            cobc = make_cobc(SimpleNamespace(estimator=self.estimator, **params), data, committee)
        interleave = self.cobc == "with"
        return self._active(committee, COMMITTEE, balance=balance, cobc=cobc, interleave=interleave)


@_documented
@parameters
class QBCRegressor(_ActiveEstimator, CommitteeRegressor):
    """Query by committee for regression: ask for the rows on which the members differ most.

    Krogh and Vedelsby's ambiguity, as in section 6.4.4 of the thesis.

    Parameters
    ----------
    estimator : str, scikit-learn regressor, or a list of them, default="rbf"
    n_estimators, max_features, bootstrap
        The committee, as in `CoBCClassifier`. By default ten members, bagged, on all columns.
    strategy : {"ambiguity", "random"}, default="ambiguity"
    {shared}
    """

    _name = "qbc"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["rbf", "tree", "svm"],
        "n_estimators": {"low": 4, "high": 20},
    }
    _small: ClassVar[dict[str, Any]] = _ActiveEstimator._small | {"n_estimators": 3}

    estimator: Any = "rbf"
    _: KW_ONLY
    n_estimators: int = 10
    max_features: float | str | None = 1.0
    bootstrap: bool | str = "auto"
    strategy: str = AMBIGUITY
    max_iter: int = 10
    n_queries: int = 10
    pool_size: int | str = 5000

    def _method(self, data: Training) -> Active:
        committee = make_committee(
            data, self.estimator, self.n_estimators, self.max_features, self.bootstrap
        )
        return self._active(committee, (AMBIGUITY,))


@_documented
@parameters
class CoTestingClassifier(_ActiveEstimator, CommitteeClassifier):
    """Co-Testing: ask an oracle for rows on which the members of different views disagree.

    Muslea, Minton and Knoblock's method, as in section 6.4.3 of the thesis.

    Parameters
    ----------
    estimator : str, scikit-learn classifier, or a list with one a view, default="lda"
    views : list or int, optional
        As in `CoTrainingClassifier`.
    strategy : {"naive", "aggressive", "conservative", "random"}, default="naive"
        Among the rows in contention: any, those where even the least sure view is sure, or
        those where the views are equally sure. "random" ignores contention, as a control.
    {shared}
    """

    _name = "co-testing"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["lda", "knn", "bayes"],
        "strategy": list(CO_TESTING),
    }

    estimator: Any = "lda"
    _: KW_ONLY
    views: Any = None
    strategy: str = "naive"
    max_iter: int = 10
    n_queries: int = 10
    pool_size: int | str = 5000

    def _method(self, data: Training) -> Active:
        return self._active(view_committee(data, self.estimator, self.views), CO_TESTING)
