"""COREG as a scikit-learn regressor."""

from __future__ import annotations

from typing import Any, ClassVar

from raysl.core.errors import InputError
from raysl.estimators import checks
from raysl.estimators.base import CommitteeRegressor
from raysl.estimators.rounds import round_sizes
from raysl.estimators.training import Training
from raysl.estimators.views import make_two_views
from raysl.learners.neighbors import NeighborsLearner
from raysl.methods.coreg import CoReg
from raysl.methods.roster import Roster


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

    def __init__(
        self,
        *,
        n_neighbors: int = 3,
        orders: Any = None,
        views: Any = None,
        max_iter: int = 100,
        pool_size: int | str = "auto",
        growth: int | str = 1,
        preprocess: str | None = "auto",
        missing_label: Any = None,
        backend: Any = "auto",
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.orders = orders
        self.views = views
        self.max_iter = max_iter
        self.pool_size = pool_size
        self.growth = growth
        self.preprocess = preprocess
        self.missing_label = missing_label
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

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
        return CoReg(Roster(learners, views=views), max_iter, *round_sizes(self, data, 2))
