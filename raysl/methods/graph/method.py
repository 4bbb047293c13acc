"""The graph method: neighbours among the labels, and then one round that spreads over the pool."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.backends.threads import usable_cpus
from raysl.core.members import Predictor
from raysl.core.method import Context, Step
from raysl.core.rows import Ints, Matrix, stack_rows
from raysl.learners.linear.projection import Transformed
from raysl.learners.neighbors.index import PROBES
from raysl.methods.committees.samples import SHOWN_ROWS, labeled_by
from raysl.methods.graph.build import Graph, link, pool_graph
from raysl.methods.graph.geometry import Geometry
from raysl.methods.graph.spreading import ATTACHED, NodeValues, Spreading

ROWS_A_LABEL = 10  # with fewer pool rows per label, the labeled rows become nodes too


@dataclass(frozen=True)
class GraphSpreading:
    max_iter: int
    geometry: str
    k: int
    max_nodes: int
    pool_size: int
    spreading: Spreading
    columns: Ints | None = None

    def start(self, context: Context) -> Predictor:
        return self._fit(context, self._small_graph(context, context.X), Spreading(0.5, 0, False))

    def step(self, state: Predictor, context: Context) -> Step[Predictor]:
        shown = context.at(0).draw(SHOWN_ROWS, "shown")
        if not len(shown):
            return Step(state, stop="pool_exhausted", idle=True)
        pool = context.limited(self.pool_size)
        if pool.pool_rows < min(ROWS_A_LABEL * len(context.y), self.max_nodes):
            rows = stack_rows([context.X, pool.draw(pool.pool_rows, "nodes").X])
            graph = self._small_graph(context, rows)
        else:
            graph = pool_graph(pool, self.geometry, self.k, self.max_nodes, self.columns)
        model = self._fit(context, graph, self.spreading)
        record = {"nodes": len(graph.index), "pool_rows_used": pool.pool_rows}
        return Step(model, labeled_by(model, shown, context), record=record, stop="converged")

    def model(self, state: Predictor) -> Predictor:
        return state

    def _small_graph(self, context: Context, X: Matrix) -> Graph:
        geometry = Geometry.of(self.geometry, X, self.columns)
        points, rows, masses = np.unique(geometry(X), True, return_counts=True, axis=0)
        return link(context, geometry, points, masses, rows, self.k)

    def _fit(self, context: Context, graph: Graph, spreading: Spreading) -> Predictor:
        labeled = graph.geometry(context.X), context.y, context.n_classes
        # A step of diffusion is too short for a task, so the driver's own cores share it.
        values = spreading(graph, *labeled, threads=min(context.cpus, usable_cpus()))
        model = NodeValues(graph.index, values, not context.n_classes, ATTACHED, PROBES)
        return Transformed(graph.geometry, model)
