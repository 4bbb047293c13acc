"""Graphs of the whole pool as candidates. All folds and settings share one graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, is_sparse
from raysl.core.stored import stored
from raysl.ensemble.validation import Mask
from raysl.learners.linear.projection import Transformed
from raysl.learners.neighbors.clusters import Points
from raysl.methods.auto.candidates.base import Name, Split
from raysl.methods.auto.candidates.whole_em import ByEM
from raysl.methods.graph import geometry
from raysl.methods.graph.build import Graph, pool_graph
from raysl.methods.graph.spreading import NodeValues, Spreading

FEWEST_ROWS = 1_000  # the sample's candidates do as well on a smaller pool
NEIGHBORS, NODES = 10, 200_000
MOST_NODES, MOST_NODE_VALUES, MOST_NODE_CELLS = 4_000_000, 2**25, 2**28  # times classes, or columns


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
    nodes: int = MOST_NODES

    def budget(self, context: Context) -> int:
        width = geometry.of_pool(context, self.geometry, self.columns).width
        return min(
            self.nodes, MOST_NODE_VALUES // max(context.n_classes, 1), MOST_NODE_CELLS // width
        )

    def validate(self, context: Context, splits: Sequence[Split]) -> list[Any]:
        """Each split's outputs for its held-out rows or, where it has none, its predictor."""
        budget = self.budget(context)

        def build() -> _Labeled:
            graph = pool_graph(context, self.geometry, NEIGHBORS, budget, self.columns)
            return _Labeled(graph, graph.geometry(context.X), context.y, context.n_classes)

        columns = None if self.columns is None else self.columns.tobytes()
        key = "graph", self.geometry, columns, budget, context.pool_rows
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
        return NodeValues.with_fast_search(
            self.graph.index, values, self.n_classes, self.y.ndim == 2
        )


def _spread(labeled: _Labeled, task: tuple[Spreading, Mask, Mask | None]) -> Any:
    (spreading, train, held), points = task, labeled.points
    values = spreading(labeled.graph, points[train], labeled.y[train], labeled.n_classes)
    return values if held is None else labeled.model(values).predict(points[held])


def candidates(X: Any, n_classes: int, shared: bool) -> dict[Name, OnGraph | ByEM]:
    names = geometry.suited(X, shared)
    found: dict[Name, OnGraph | ByEM] = {
        Name("whole-pool graph", name): OnGraph(name) for name in names
    }
    if n_classes:
        counts = is_sparse(X) and np.min(X.data, initial=0) >= 0
        found[Name("whole-pool EM")] = ByEM(None if counts else names[0])
    return found
