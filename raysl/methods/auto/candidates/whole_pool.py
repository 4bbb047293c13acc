"""The candidates that learn from every row: graphs and EM. All folds share each pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import stored
from raysl.ensemble.validation import Mask
from raysl.learners.linear.projection import Transformed
from raysl.learners.neighbors.clusters import Points
from raysl.methods.auto.candidates.base import Name, Split
from raysl.methods.em.densities import Gaussians
from raysl.methods.em.estimators import for_weighted_words
from raysl.methods.em.method import EM, expectations
from raysl.methods.graph import geometry
from raysl.methods.graph.build import Graph, pool_graph
from raysl.methods.graph.spreading import NodeValues, Spreading

FEWEST_ROWS = 1_000  # the sample's candidates do as well on a smaller pool
NEIGHBORS, NODES = 10, 200_000
MOST_NODE_VALUES = 2**25  # nodes times classes
WORD_ROUNDS, GAUSSIAN_ROUNDS = 10, 4
POOL_TO_LABELS_WEIGHT = 10  # in a Gaussian mixture


@stored("auto-curve")
@dataclass(frozen=True, eq=False)
class CurvePoint:
    """The held-out outputs of a blend whose whole-pool candidate saw this many rows."""

    rows: int
    outputs: Floats


@dataclass(frozen=True, eq=False)
class OnGraph:
    geometry: str
    columns: Ints | None = None
    spreading: Spreading = field(default_factory=Spreading)
    k: int = NEIGHBORS

    def validate(self, context: Context, splits: Sequence[Split]) -> list[Any]:
        """Each split's outputs for its held-out rows or, where it has none, its predictor."""
        budget = min(NODES, MOST_NODE_VALUES // max(context.n_classes, 1))

        def build() -> _Labeled:
            graph = pool_graph(context, self.geometry, self.k, budget, self.columns)
            return _Labeled(graph, graph.geometry(context.X), context.y, context.n_classes)

        columns = None if self.columns is None else self.columns.tobytes()
        key = "graph", self.geometry, columns, self.k, context.pool_rows
        labeled = context.result(context.begin(key, build))
        found = context.train(_spread, labeled, [(self.spreading, *split) for split in splits])
        return [
            Transformed(labeled.graph.geometry, labeled.model(result)) if held is None else result
            for result, (_, held) in zip(found, splits, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class _Labeled:
    """A graph and the labeled rows in its geometry, which the actors keep."""

    graph: Graph
    points: Points
    y: Any
    n_classes: int

    def model(self, values: Points) -> NodeValues:
        return NodeValues.with_fast_search(self.graph.index, values, self.n_classes)


def _spread(labeled: _Labeled, task: tuple[Spreading, Mask, Mask | None]) -> Any:
    (spreading, train, held), points = task, labeled.points
    values = spreading(labeled.graph, points[train], labeled.y[train], labeled.n_classes)
    return values if held is None else labeled.model(values).predict(points[held])


@dataclass(frozen=True, eq=False)
class ByEM:
    """Multinomial on words, or else Gaussian in a graph's geometry."""

    geometry: str | None
    columns: Ints | None = None
    # Factors on the usual settings.
    pool_weight: float = 1.0
    smoothing: float = 1.0
    sharpness: float = 1.0

    def method(self, context: Context, sample: Matrix) -> EM:
        if self.geometry is None:
            usual = for_weighted_words(context.survey(), WORD_ROUNDS, self.columns)
        else:
            weight = min(1.0, POOL_TO_LABELS_WEIGHT * len(context.y) / context.pool_rows)
            usual = EM(GAUSSIAN_ROUNDS, Gaussians.of(sample, 5.0), pool_weight=weight, balance=True)
        return replace(
            usual,
            density=replace(usual.density, alpha=usual.density.alpha * self.smoothing),
            pool_weight=(usual.pool_weight or 1.0) * self.pool_weight,
            sharpness=usual.sharpness * self.sharpness,
        )


def validate_by_em(
    context: Context, candidates: Sequence[ByEM], splits: Sequence[Split]
) -> list[list[Any]]:
    """As `OnGraph.validate`, for candidates of one geometry. They all share each pass."""
    X, sample, placed, first = context.X, context.survey()[::4], None, candidates[0]
    if first.geometry is not None:
        placed = geometry.of_pool(context, first.geometry, first.columns)
        X, sample = placed(X), placed(sample)
    methods = [candidate.method(context, sample) for candidate in candidates]
    statistics, of_sample = methods[0].density(X), methods[0].density(sample)
    labels = [(statistics[train], context.y[train]) for train, _ in splits]
    fits = list(product(methods, labels))
    models = [method.first(labeled, context.n_classes) for method, labeled in fits]
    for _ in range(methods[0].max_iter):
        totals = expectations(context, models, placed.derived() if placed else None)
        models = [
            method.improved(model, labeled, total, of_sample)
            for (method, labeled), model, total in zip(fits, models, totals, strict=True)
        ]

    def result(model: Predictor, held: Mask | None) -> Any:
        if held is None:
            return Transformed(placed, model) if placed else model
        return model.predict(X[held])

    each = iter(models)
    return [[result(next(each), held) for _, held in splits] for _ in candidates]


def candidates(X: Any, n_classes: int, shared: bool) -> dict[Name, OnGraph | ByEM]:
    names = geometry.suited(X, shared)
    found: dict[Name, OnGraph | ByEM] = {
        Name("whole-pool graph", name): OnGraph(name) for name in names
    }
    if n_classes:
        counts = is_sparse(X) and np.min(X.data, initial=0) >= 0
        found[Name("whole-pool EM")] = ByEM(None if counts else names[0])
    return found
