"""Co-Training by Committee and COREG as scikit-learn regressors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Any, ClassVar

from raysl.core.errors import InputError
from raysl.core.method import Outcome
from raysl.core.rows import count_columns
from raysl.learners.neighbors.exact import NeighborsLearner
from raysl.learners.rbf.network import RBFLearner
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeRegressor
from raysl.methods.base.parameters import parameters
from raysl.methods.base.types import MembersLike, ViewsLike
from raysl.methods.cobc.coreg import CoReg
from raysl.methods.cobc.regression import CoBCReg
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.members import listed, make_learners, subspace_size
from raysl.methods.committees.rounds import round_sizes
from raysl.methods.committees.views import make_two_views
from raysl.methods.setup.training import Training

ORDERS = (2, 3, 4, 5)


@parameters
class CoBCRegressor(CommitteeRegressor):
    """Co-Training by Committee for regression: each member takes the rows that help it most.

    The other members label a candidate row, the member is refitted with it, and the rows that
    lower its error on its out-of-bag rows most are kept. Algorithms 17 and 18 of
    M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.

    Parameters
    ----------
    estimator : str, scikit-learn regressor, or a list of them, default="rbf"
        The members, each trained on a bootstrap sample. ``"rbf"`` gives RBF networks whose
        Minkowski orders cycle through 2, 3, 4 and 5. Any other member is refitted from
        scratch for every candidate, which is far slower.
    n_estimators : int, default=4
    max_features : float or int, default=1.0
        The fraction or number of columns that each member sees.
    max_iter : int, default=30
        Rounds. 0 gives the committee trained on the labels alone.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each member tries in a round. "auto" is 200 for RBF networks, and
        otherwise the thesis's 50; more for a large ``growth``.
    growth : int or "auto", default="auto"
        The most rows that a member takes in a round. "auto" is one for every 50 labeled
        rows, from 4 to 20. The thesis uses 1.
    n_centers : int or "auto", default="auto"
        Hidden units of each ``"rbf"`` member. "auto" is the thesis's 20, or fewer where the
        labeled rows are too few for that.
    width : float, default=2.0
        A unit's width, as a multiple of the mean distance to its two nearest centres.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    history_ : list of dict
        One record a round.
    pseudo_labels_ : pyarrow.Table
        Which row got which value, in which round, for which member. The score is the
        relative fall in that member's out-of-bag RMSE.
    n_iter_ : int
    termination_condition_ : str
    pool_size_, growth_ : int
        The sizes used, with "auto" settled.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(1000, n_features=5, random_state=0)
    >>> model = CoBCRegressor(random_state=0).fit(X[:200], y[:200], unlabeled=X[200:900])
    >>> model.predict(X[900:]).shape
    (100,)
    """

    _name = "cobcreg"
    _space: ClassVar[dict[str, Any]] = {
        "n_estimators": {"low": 4, "high": 12},
        "n_centers": {"low": 5, "high": 60},
        "width": {"low": 1.0, "high": 6.0},
        "max_iter": {"low": 0, "high": 40},
    }
    _small: ClassVar[dict[str, Any]] = {"n_estimators": 3, "max_iter": 3, "pool_size": 20}

    estimator: MembersLike = "rbf"
    _: KW_ONLY
    n_estimators: int = 4
    max_features: float | None = 1.0
    max_iter: int = 30
    pool_size: int | str = "auto"
    growth: int | str = "auto"
    n_centers: int | str = "auto"
    width: float = 2.0

    def _method(self, data: Training) -> CoBCReg:
        n_centers = checks.whole("n_centers", self.n_centers, words=["auto"])
        if n_centers == "auto":
            n_centers = min(20, max(len(data.y) // 5, 2))
        width, given = checks.positive("width", self.width), listed(self.estimator)
        learners = list(make_learners(self.estimator, self.n_estimators, data.task))
        named = [m for m in range(len(learners)) if given[m % len(given)] == "rbf"]
        for place, member in enumerate(named):
            learners[member] = RBFLearner(n_centers, width, ORDERS[place % len(ORDERS)])
        n_features = subspace_size(self.max_features, count_columns(data.X))
        growth = checks.whole("growth", self.growth, words=["auto"])
        if growth == "auto":
            growth = min(max(len(data.y) // 50, 4), 20)
        pool_size = checks.whole("pool_size", self.pool_size, words=["all", "auto"])
        if pool_size == "auto":
            compiled = all(isinstance(learner, RBFLearner) for learner in learners)
            pool_size = max(200, 10 * growth) if compiled else max(50, 2 * growth)
        committee = CommitteeSpec(tuple(learners), n_features, bootstrap=True)
        return CoBCReg(committee, checks.whole("max_iter", self.max_iter, 0), pool_size, growth)

    def _details(self, method: Any, outcome: Outcome, data: Training) -> dict[str, Any]:
        return {"pool_size": method.pool_size, "growth": method.growth}

    def _seconds(self, method: CoBCReg, data: Training) -> float:
        rows = data.pool.n_rows
        rows = rows if method.pool_size == "all" else min(rows, method.pool_size)
        compiled = 3e-6 + len(data.y) * (2e-8 + 1e-9 * count_columns(data.X))
        refit = 1e-3 + 1e-5 * len(data.y)
        row_seconds = sum(
            compiled if isinstance(m, RBFLearner) else refit for m in method.committee.learners
        )
        return method.max_iter * rows * row_seconds + 2e-7 * data.pool.n_rows


@parameters
class CoRegRegressor(CommitteeRegressor):
    """COREG: two nearest-neighbour regressors, with different distances, label rows for each other.

    Z.-H. Zhou and M. Li, 2005. Each picks the row that most lowers its error on that row's
    neighbours, and the prediction is the mean of the two.

    Parameters
    ----------
    n_neighbors : int, default=3
    orders : pair of float, optional
        The Minkowski order of each regressor's distance, from 1 to 8. By default 2 and 5.
    views : list of two views, optional
        The columns of each regressor, as in `CoTrainingClassifier`. By default both see all.
    max_iter : int, default=100
        The most rounds.
    pool_size : int, "all" or "auto", default="auto"
        Candidates that each regressor sees in a round. "auto" is 100 for a growth up to 10.
    growth : int or "auto", default=1
        Rows that each regressor picks in a round.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`, whose ``history_`` and ``pseudo_labels_`` it also has.
    """

    _name = "coreg"
    _space: ClassVar[dict[str, Any]] = {
        "n_neighbors": {"low": 2, "high": 10},
        "max_iter": {"low": 0, "high": 200},
    }
    _small: ClassVar[dict[str, Any]] = {"max_iter": 3}

    _: KW_ONLY
    n_neighbors: int = 3
    orders: Sequence[float] | None = None
    views: ViewsLike = None
    max_iter: int = 100
    pool_size: int | str = "auto"
    growth: int | str = 1

    def _method(self, data: Training) -> CoReg:
        orders = (2, 5) if self.orders is None else self.orders
        if not isinstance(orders, list | tuple) or len(orders) != 2:
            raise InputError(f"orders must be two numbers, such as [2, 5], not {orders!r}.")
        k = checks.whole("n_neighbors", self.n_neighbors)
        learners = tuple(
            NeighborsLearner(k, "uniform", checks.number("orders", p, 1, 8)) for p in orders
        )
        views = None if self.views is None else make_two_views(data, self.views, "COREG")
        max_iter = checks.whole("max_iter", self.max_iter, 0)
        return CoReg(CommitteeSpec(learners, views=views), max_iter, *round_sizes(self, data, 2))
