"""Label spreading over a sparse graph of neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats
from raysl.ensemble.shares import rebalanced
from raysl.learners.kernel.gaussian_process import TUNING_ROWS, GaussianProcessLearner
from raysl.learners.linear.discriminants import Metric, learn_metric
from raysl.learners.linear.projection import Projection, Transformed
from raysl.learners.neighbors.exact import nearest
from raysl.learners.neighbors.soft import SoftNeighbors, affinities
from raysl.methods.auto.candidates.base import FoldData
from raysl.methods.auto.candidates.pseudo_labels import LABELED_ROWS, class_priors, training_set
from raysl.methods.graph.diffusion import Diffusion

INDEXED_NODES = 1_000
POOL_NODES = 20_000  # the neighbour search is quadratic in this


def neighbor_graph(points: NDArray[Any], k: int) -> Any:
    """Sparse affinities (points, points), normalised as ``D^-1/2 W D^-1/2``."""
    from scipy import sparse

    indices, distances = nearest(points, points, k + 1)
    indices, distances = indices[:, 1:], distances[:, 1:]  # the nearest is the row itself
    starts = np.arange(len(points) + 1) * indices.shape[1]
    entries = affinities(np.square(distances)).ravel(), indices.ravel(), starts
    graph = sparse.csr_array(entries, shape=(len(points), len(points)))
    graph = graph + graph.T
    scale = sparse.diags_array(graph.sum(axis=1) ** -0.5)
    return (scale @ graph @ scale).tocsr()


@dataclass(frozen=True)
class SampleSpreading:
    """Zhou et al.'s label spreading, rebalanced to the priors.

    With ``metric``, distances are learned from the fold's labels and pseudo-labels first, or
    with "process" by a Gaussian process on the labels.
    """

    metric: Metric | Literal["process"] | None = None
    k: int = 10
    reach: float = 0.95
    rounds: int = 1  # each further one learns the metric from the last one's pseudo-labels
    rank: int = 4  # of the process

    def fit(self, fold: FoldData) -> Predictor:
        fold = fold.at_most(LABELED_ROWS)
        assert fold.pool_predictions is not None
        priors = class_priors(fold.y, fold.pool_predictions)
        rows = np.vstack([fold.X, fold.pool])
        if self.metric is None:
            return self._spread(fold, rows, priors)
        if self.metric == "process":
            some = fold.at_most(TUNING_ROWS)
            process: Any = some.train(GaussianProcessLearner(False, self.rank, 40), some.X, some.y)
            axes = np.vstack([np.diag(process.stretch), *[process.mixing] * bool(self.rank)])
            metric = Projection(axes, np.zeros(len(axes)))
            return Transformed(metric, self._spread(fold, metric(rows), priors))
        soft_labels = fold.pool_predictions
        for _ in range(self.rounds):
            chosen, labels, weights = training_set(fold, soft_labels, 0.9)
            metric = learn_metric(self.metric, rows[chosen], labels, weights)
            model = self._spread(fold, points := metric(rows), priors)
            soft_labels = model.predict(points[len(fold.y) :]) if self.rounds > 1 else soft_labels
        return Transformed(metric, model)

    def _spread(self, fold: FoldData, rows: NDArray[Any], priors: Floats) -> SoftNeighbors:
        count = len(fold.y)
        points = rows[: count + POOL_NODES].astype(np.float32)
        sources = np.zeros((len(points), fold.n_classes), np.float32)
        sources[np.arange(count), fold.y] = 1
        spread = Diffusion(neighbor_graph(points, self.k)).solve(sources, self.reach)
        mass = spread.clip(0).astype(np.float64) + 1e-12
        probabilities = rebalanced((mass / mass.sum(axis=1, keepdims=True)) ** 3, priors)
        exact = SoftNeighbors(points, probabilities.astype(np.float32), self.k)
        return exact.indexed() if len(points) >= INDEXED_NODES else exact
