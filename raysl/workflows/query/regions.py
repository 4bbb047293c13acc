"""Rows to label that cover a pool, chosen on the graph that a fit on it also uses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.backends.local import LocalBackend
from raysl.core.backend import Backend
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints, Matrix, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.features.unread import has_images, unread_among
from raysl.data.labels.known_rows import KnownRows, sketch
from raysl.data.pool.samples import read_rows
from raysl.engine.context import RunContext
from raysl.learners.neighbors.exact import nearest
from raysl.methods.auto.candidates.whole_pool import NEIGHBORS, NODES
from raysl.methods.graph.build import pool_graph
from raysl.methods.graph.choosing import EXPLORING, Regions
from raysl.methods.graph.geometry import likeliest
from raysl.methods.setup.embedding_stage import embed_pool
from raysl.methods.setup.training import of_pool_alone
from raysl.runs.listener import Listener
from raysl.schema.layout import Layout

# The share of a batch that goes to regions without a label.
STRATEGIES = {"auto": EXPLORING, "coverage": 1.0, "density": 0.0}
CANDIDATES, CANDIDATE_CELLS = 40_000, 2**25


@dataclass(frozen=True, eq=False)
class Seen:
    """The rows not to ask for again, and the candidates' encoded rows and ids to match."""

    known: KnownRows
    X: Matrix
    ids: Any


@dataclass(frozen=True, eq=False)
class Candidates:
    rows: Ints  # in the pool, in order
    parts: list[Matrix]  # those rows, before preprocessing
    regions: Regions

    @staticmethod
    def of(
        pool: Pool, layout: Layout, count: int, backend: Backend, seed: int, listener: Listener
    ) -> Candidates:
        """Sample enough candidates to choose ``count`` rows from."""
        embed_pool(pool, layout, backend, listener.advance)
        data = of_pool_alone(pool, layout, seed)
        context = RunContext(data.X, data.y, 0, data.encoded_pool(), backend, LocalBackend, (seed,))
        survey, (name, columns) = data.survey, likeliest(data.encoder, data.survey)
        graph, rng = (
            pool_graph(context, name, NEIGHBORS, NODES, columns),
            keyed_rng(seed, "regions"),
        )
        most = min(CANDIDATES, max(CANDIDATE_CELLS * survey.shape[0] // max(survey.size, 1), 2000))
        nodes = rng.permutation(len(graph.index))[: max(most, 2 * count)]
        nodes = nodes[np.argsort(graph.rows[nodes])]
        parts = read_rows(pool, graph.rows[nodes], backend)
        if has_images(layout):  # nobody can label a broken image
            rows = stack_rows(parts)
            unread = list(unread_among(data.encoder, rows, data.encoder.transform(rows)))
            kept = np.delete(np.arange(len(nodes)), unread)
            nodes, parts = nodes[kept], [take_rows(rows, kept)]
        return Candidates(graph.rows[nodes], parts, Regions.of(graph, nodes, rng))

    def encoded(self, encoder: Encoder) -> Matrix:
        return stack_rows([encoder.transform(part) for part in self.parts])

    def choose(
        self, count: int, strategy: str, seen: Seen | None, doubts: Floats | None = None
    ) -> Ints:
        """The positions, among the candidates, of the rows to label."""
        labeled, free = np.empty(0, np.int64), np.ones(len(self.rows), bool)
        if seen is not None:
            labeled = nearest(sketch(seen.X).astype(np.float32), seen.known.sketches, 1)[0][:, 0]
            free = seen.known.find(seen.X, seen.ids) < 0
        return self.regions.choose(count, labeled, doubts, free, STRATEGIES[strategy])
