"""Label spreading over the whole pool as scikit-learn estimators."""

from __future__ import annotations

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from raysl.core.pool import Pool
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeClassifier, CommitteeEstimator, CommitteeRegressor
from raysl.methods.base.parameters import parameters
from raysl.methods.committees.rounds import require_numbers, whole_pool_size
from raysl.methods.graph import geometry
from raysl.methods.graph.method import GraphSpreading
from raysl.methods.graph.spreading import Spreading
from raysl.methods.setup.training import Training


@parameters
class _Graph(CommitteeEstimator):
    _keeps_labeled_words = False  # its axes are the pool's, and its graph then serves any labels
    _space: ClassVar[dict[str, Any]] = {
        "geometry": list(geometry.NAMES),
        "reach": {"low": 0.8, "high": 0.995},
    }

    _: KW_ONLY
    n_neighbors: int = 10
    reach: float = 0.99
    geometry: str = "auto"
    max_nodes: int = 1_000_000
    pool_size: int | str = "all"
    max_iter: int = 1

    def _learns_from(self, pool: Pool) -> bool:
        return self.max_iter != 0

    def _spreading(self, reach: float, actively_selected: bool) -> Spreading:
        return Spreading(reach)

    def _method(self, data: Training) -> GraphSpreading:
        require_numbers(data, "graph")
        name = checks.choice("geometry", self.geometry, ["auto", *geometry.NAMES])
        usual, columns = geometry.likeliest(data.encoder, data.X)
        return GraphSpreading(
            checks.whole("max_iter", self.max_iter, 0),
            usual if name == "auto" else name,
            int(
                checks.number("n_neighbors", checks.whole("n_neighbors", self.n_neighbors), 1, 100)
            ),
            int(checks.number("max_nodes", checks.whole("max_nodes", self.max_nodes), 1, 10**7)),
            whole_pool_size(self.pool_size, data),
            self._spreading(checks.number("reach", self.reach, 0, 0.9999), data.is_chosen),
            columns,
        )

    def _seconds(self, method: Any, data: Training) -> float:
        return 6e-5 * min(method.pool_size, method.max_nodes) + 1e-5 * method.pool_size


@parameters
class GraphClassifier(_Graph, CommitteeClassifier):
    """Label spreading over a neighbour graph of the whole pool.

    It suits data whose classes form clusters or smooth sheets, such as images, sensor readings and
    embeddings. The graph holds no labels and is cached on disk, so a refit only spreads again.

    Parameters
    ----------
    n_neighbors : int, default=10
        The edges that each node adds.
    reach : float, default=0.99
        The share of a label that passes along an edge. Nearer to 1, labels travel further.
    geometry : {"auto", "plain", "ranks", "angles"}, default="auto"
        Distances between the preprocessed rows, their columns' ranks, or their directions. Wide
        rows are projected on their principal axes. "auto" is "angles" for columns that share a
        scale, and otherwise "plain".
    max_nodes : int, default=1_000_000
        A pool with more distinct rows gets a sample of them as nodes, which favours rare regions.
        Every row then adds to the mass of its nearest node.
    pool_size : int or "all", default="all"
        A number limits the work to a uniform sample, which is held in memory.
    max_iter : int, default=1
        0 leaves the pool out. There is only one round.
    sharpen : int, default=6
        Rounds that move the class boundaries to where the graph is thin.
    balance : bool, default=True
        Hold the classes to about their shares of the labels, unless raysl chose the labeled rows.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.

    Attributes
    ----------
    pseudo_labels_ : pyarrow.Table
        Up to 5,000 pool rows as the model labels them. ``predict`` gives the rest.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = GraphClassifier().fit(X[:50], y[:50], unlabeled=X[50:1500])
    >>> model.score(X[1500:], y[1500:]) > 0.8
    True
    """

    _name = "graph"

    _: KW_ONLY
    sharpen: int = 6
    balance: bool = True

    def _spreading(self, reach: float, actively_selected: bool) -> Spreading:
        rounds = checks.whole("sharpen", self.sharpen, 0)
        return Spreading(reach, rounds, checks.flag("balance", self.balance), actively_selected)


@parameters
class GraphRegressor(_Graph, CommitteeRegressor):
    """A mean of the labels, weighted by how well a neighbour graph of the pool connects them.

    ``predict(X, return_std=True)`` gives the spread of the labels that reach a row.

    Parameters
    ----------
    n_neighbors, reach, geometry, max_nodes, pool_size, max_iter
        As in `GraphClassifier`, except that ``reach`` is 0.9 by default.
    preprocess, missing_label, backend, random_state, verbose
        As in `CoBCClassifier`.
    """

    _name = "graph"

    _: KW_ONLY
    reach: float = 0.9
