"""A sparse neighbour graph of a pool. It holds no labels, so one serves every fit on that pool."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.method import Context
from raysl.core.rows import Ints, Rows, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.learners.matrices import require_points
from raysl.learners.neighbors.clusters import Points, nearest_centres
from raysl.learners.neighbors.index import PointIndex, list_centres
from raysl.learners.neighbors.soft import affinities
from raysl.methods.graph.diffusion import Diffusion
from raysl.methods.graph.geometry import Geometry, of_pool
from raysl.methods.graph.nodes import choose_nodes

TASK_NODES = 16_384
MASS_PROBES = 2  # a row only has to find a node nearby


@stored("graph")
@dataclass(frozen=True, eq=False)
class Graph:
    geometry: Geometry
    index: PointIndex
    masses: Ints  # (nodes,): the number of pool rows that each node represents
    edges: Any  # (nodes, nodes): symmetric, and divided on both sides by ``roots``
    roots: Points  # (nodes,): square roots of the degrees
    rows: Ints  # (nodes,): each node's pool row

    @cached_property
    def diffusion(self) -> Diffusion:
        return Diffusion(self.edges)

    def check(self) -> None:
        require(isinstance(self.geometry, Geometry) and isinstance(self.index, PointIndex), "nodes")
        count = len(self.index)
        require(is_sparse(self.edges) and self.edges.shape == (count, count), "edges between nodes")
        require_points(self.edges, "the edges")
        require_array(self.masses, "masses", np.int64, (count,))
        require_array(self.rows, "rows", np.int64, (count,))
        require_array(self.roots, "roots", np.float32, (count,))


def pool_graph(
    context: Context, name: str, k: int, budget: int, columns: Ints | None = None
) -> Graph:
    def build() -> Graph:
        geometry = of_pool(context, name, columns)
        nodes = choose_nodes(context, geometry, budget)
        graph = link(context, geometry, nodes.points, nodes.copies, nodes.ids, k)
        if nodes.copies.sum() == context.pool_rows:
            return graph
        count = partial(_masses, graph.index)
        everyone: Any = context.sum(count, derived=geometry.derived(), include_barred=True)
        return replace(graph, masses=everyone)

    chosen = None if columns is None else columns.tolist()
    return context.cached(f"graph 3 {name} {k} {min(budget, context.pool_rows)} {chosen}", build)


def link(
    context: Context, geometry: Geometry, points: Points, masses: Ints, rows: Ints, k: int
) -> Graph:
    """Join each point to its ``k`` nearest, in tasks that share one index."""
    from scipy import sparse

    centres = list_centres(points, context.predict)
    lists, count = context.predict(partial(nearest_centres, centres), points), len(points)
    index, order = PointIndex.of(points, centres, lists)
    found = context.map(partial(_neighbors, index, k), range(0, count, TASK_NODES))
    others, weights = (np.concatenate(parts) for parts in zip(*found, strict=True))
    entries = weights.ravel(), others.ravel(), np.arange(count + 1) * others.shape[1]
    edges = sparse.csr_matrix(entries, (count, count))
    edges = edges + edges.T
    roots = np.sqrt(np.asarray(edges.sum(axis=1)).ravel())
    edges.data /= np.repeat(roots, np.diff(edges.indptr)) * roots[edges.indices]
    return Graph(geometry, index, masses[order], edges, roots, rows[order])


def _neighbors(index: PointIndex, k: int, start: int) -> tuple[NDArray[np.int32], Points]:
    found, squares = index.search(index.points[start : start + TASK_NODES], k + 1)
    others = slice(min(1, len(index) - 1), None)  # the nearest is the node itself
    return found[:, others].astype(np.int32), affinities(squares[:, others])


def _masses(index: PointIndex, rows: Rows) -> Ints:
    return np.bincount(index.search(rows.X, 1, MASS_PROBES)[0][:, 0], minlength=len(index))
