"""The candidates that learn from every row: graphs and EM. All folds share each pass."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, is_sparse
from raysl.core.stored import stored
from raysl.ensemble.validation import Folds, Mask
from raysl.learners.linear.projection import Transformed
from raysl.methods.auto.candidate import Name, training_rows
from raysl.methods.em.densities import Gaussians
from raysl.methods.em.estimators import for_weighted_words
from raysl.methods.em.method import EM
from raysl.methods.graph import geometry
from raysl.methods.graph.build import Graph, pool_graph
from raysl.methods.graph.spreading import NodeValues, Spreading

FEWEST_ROWS = 1_000  # the sample's candidates do as well on a smaller pool
NEIGHBORS, NODES = 10, 200_000
MOST_NODE_VALUES = 2**25  # nodes times classes
WORD_ROUNDS, GAUSSIAN_ROUNDS = 10, 4
POOL_TO_LABELS_WEIGHT = 10  # in a Gaussian mixture
Validated = tuple[Predictor, Floats]  # fitted on all labels, and the folds' held-out outputs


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
    actively_selected: bool = False

    def validate(self, context: Context, folds: Folds) -> Validated:
        budget = min(NODES, MOST_NODE_VALUES // max(context.n_classes, 1))
        graph = pool_graph(context, self.geometry, NEIGHBORS, budget, self.columns)
        spreading = (
            Spreading(actively_selected=self.actively_selected)
            if context.n_classes
            else Spreading(0.9)
        )
        labeled = graph.geometry(context.X), context.y, context.n_classes
        task = partial(_spread, spreading, graph, labeled)
        *outputs, values = context.map(task, training_rows(folds))
        model = NodeValues.with_fast_search(graph.index, values, context.n_classes)
        return Transformed(graph.geometry, model), folds.in_row_order(outputs)


def _spread(
    spreading: Spreading, graph: Graph, labeled: Any, rows: tuple[Mask, Mask | None]
) -> Any:
    (points, y, n_classes), (train, held) = labeled, rows
    values = spreading(graph, points[train], y[train], n_classes)
    if held is None:
        return values
    return NodeValues.with_fast_search(graph.index, values, n_classes).predict(points[held])


@dataclass(frozen=True, eq=False)
class ByEM:
    """Multinomial on words, or else Gaussian in a graph's geometry."""

    geometry: str | None
    columns: Ints | None = None

    def validate(self, context: Context, folds: Folds) -> Validated:
        X, sample, placed = context.X, context.survey()[::4], None
        if self.geometry is None:
            method = for_weighted_words(context.survey(), WORD_ROUNDS, self.columns)
        else:
            placed = geometry.of_pool(context, self.geometry, self.columns)
            X, sample = placed(X), placed(sample)
            weight = min(1.0, POOL_TO_LABELS_WEIGHT * len(context.y) / context.pool_rows)
            method = EM(
                GAUSSIAN_ROUNDS, Gaussians.of(sample, 5.0), pool_weight=weight, balance=True
            )
        statistics = method.density(X)
        labels = [(statistics[train], context.y[train]) for train, _ in training_rows(folds)]
        models = [method.first(labeled, context.n_classes) for labeled in labels]
        derived = placed.derived() if placed else None
        for _ in range(method.max_iter):
            models = method.improve(context, models, labels, sample, derived)
        outputs = [model.predict(X[held]) for model, (_, held) in zip(models, folds, strict=False)]
        final = Transformed(placed, models[-1]) if placed else models[-1]
        return final, folds.in_row_order(outputs)


def candidates(X: Any, n_classes: int, shared: bool) -> dict[Name, OnGraph | ByEM]:
    names = geometry.suited(X, shared)
    found: dict[Name, OnGraph | ByEM] = {
        Name("whole-pool graph", name): OnGraph(name) for name in names
    }
    if n_classes:
        counts = is_sparse(X) and np.min(X.data, initial=0) >= 0
        found[Name("whole-pool EM")] = ByEM(None if counts else names[0])
    return found
