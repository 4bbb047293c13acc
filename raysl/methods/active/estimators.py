"""Active learning as scikit-learn estimators: query by committee and Co-Testing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, field, replace
from types import SimpleNamespace
from typing import Any, ClassVar, Self

from raysl.core.errors import InputError
from raysl.core.method import Outcome
from raysl.core.rows import Ints
from raysl.data.labels.provenance import from_python
from raysl.ensemble.informativeness import AMBIGUITY, CO_TESTING, COMMITTEE, RANDOM
from raysl.methods.active.cold_start import ColdStart, cold_start
from raysl.methods.active.new_classes import with_new_classes
from raysl.methods.active.querying import Active, Asked
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier, CommitteeEstimator, CommitteeRegressor
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import (
    ColumnLike,
    MatrixLike,
    MembersLike,
    PathLike,
    PoolSource,
    TargetLike,
    ViewsLike,
)
from raysl.methods.cobc.estimators import make_cobc
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.members import make_committee
from raysl.methods.committees.views import view_committee
from raysl.methods.setup.training import Training
from raysl.methods.views.estimators import CoEMClassifier, make_co_em
from raysl.schema.inputs import as_rows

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
    _cold: ColdStart | None = None  # set while a fit continues from its initial random queries

    def fit(
        self,
        X: MatrixLike,
        y: TargetLike,
        unlabeled: PoolSource | None = None,
        *,
        oracle: Callable[[Ints], Any] | None = None,
        checkpoint: PathLike | None = None,
        time_limit: float | None = None,
        groups: ColumnLike | None = None,
        time: ColumnLike | None = None,
    ) -> Self:
        """Train as `CoBCClassifier.fit` does, asking ``oracle`` for labels.

        The oracle gets an array of row positions, in ``unlabeled`` if that is given and otherwise
        in ``X``, and returns their labels. It may name a new class, or give None to skip a row.
        It runs in this process. With no labels, or one class, the first rounds ask for random
        rows. A checkpoint does not hold those rounds, so a resumed fit asks for them again.
        """
        checks.whole("max_iter", self.max_iter, 0), checks.whole("n_queries", self.n_queries)
        X, _ = from_python(as_rows(X, self.preprocess), groups, time)  # these methods have no folds
        cold = cold_start(self, X, y, unlabeled, oracle) if oracle else None
        if cold is None:
            data = self._prepared(X, y, unlabeled, None, None)
            return self._fit(data, checkpoint, time_limit, oracle=oracle)
        self._cold = cold
        try:
            data = self._prepared(cold.X, cold.y, unlabeled, None, None)
            return self._fit(data, checkpoint, time_limit, oracle=oracle, barred=cold.barred)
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

    Algorithm 16 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010, or its
    Algorithm 8 with ``redraw=True, balance=False, pool_size="all"``.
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
    redraw : bool, default=False
        Draw new bags and subspaces each round. Otherwise each member keeps its own.
    em : {None, "then", "with"}, default=None
        Improve each member by EM on a sample of the pool: after all queries, or before each round
        of them. It suits ``estimator="bayes"``.
    {shared}
    """

    _name = "qbc"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["knn", "tree", "lda"],
        "strategy": list(COMMITTEE),
        "cobc": [None, "then", "with"],
    }
    _small: ClassVar[dict[str, Any]] = _ActiveEstimator._small | {"n_estimators": 3, "cobc": "with"}

    estimator: MembersLike = "knn"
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
    redraw: bool = field(default=False, kw_only=True)
    em: str | None = field(default=None, kw_only=True)

    def _method(self, data: Training) -> Active:
        committee = make_committee(
            data, self.estimator, self.n_estimators, self.max_features, self.bootstrap
        )
        more: dict[str, Any] = {"redraw": checks.flag("redraw", self.redraw)}
        if checks.choice("em", self.em, [None, "then", "with"]):
            em = replace(make_co_em(CoEMClassifier(), data, committee), self_training=True)
            more |= {"em": em, "em_each_round": self.em == "with"}
        if sum(map(bool, (self.redraw, self.em, self.cobc))) > 1:
            raise InputError("Give only one of redraw, em and cobc.")
        more["balance"] = checks.flag("balance", self.balance) and self.strategy != RANDOM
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
        return self._active(committee, COMMITTEE, cobc=cobc, interleave=interleave, **more)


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

    estimator: MembersLike = "rbf"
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
    co_em : bool, default=False
        Run Co-EM before each round of queries and after the last, which is Co-EMT.
    {shared}
    """

    _name = "co-testing"
    _space: ClassVar[dict[str, Any]] = {
        "estimator": ["lda", "knn", "bayes"],
        "strategy": list(CO_TESTING),
    }

    estimator: MembersLike = "lda"
    _: KW_ONLY
    views: ViewsLike = None
    strategy: str = "naive"
    max_iter: int = 10
    n_queries: int = 10
    pool_size: int | str = 5000
    co_em: bool = field(default=False, kw_only=True)

    def _method(self, data: Training) -> Active:
        committee, em = view_committee(data, self.estimator, self.views), None
        if checks.flag("co_em", self.co_em):
            em = make_co_em(CoEMClassifier(), data, committee)
        return self._active(committee, CO_TESTING, em=em)
