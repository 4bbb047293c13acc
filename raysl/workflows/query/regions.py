"""Rows to label that cover a pool, chosen on the graph that a fit on it also uses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.backends.local import LocalBackend
from raysl.core.backend import Backend
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints, Matrix, stack_rows
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.labels.known_rows import KnownRows, sketch
from raysl.engine.context import RunContext
from raysl.engine.encoded_pool import read_rows
from raysl.learners.neighbors.exact import nearest
from raysl.methods.auto.whole_pool import NEIGHBORS, NODES
from raysl.methods.base.embedding_stage import embed_pool
from raysl.methods.base.survey import survey_of
from raysl.methods.base.training import Training
from raysl.methods.graph.build import pool_graph
from raysl.methods.graph.choosing import EXPLORING, Regions
from raysl.methods.graph.geometry import likeliest
from raysl.runs.listener import Listener

# The share of a batch that goes to regions without a label.
STRATEGIES = {"auto": EXPLORING, "coverage": 1.0, "density": 0.0}
CANDIDATES, CANDIDATE_CELLS = 40_000, 2**25


@dataclass(frozen=True, eq=False)
class Candidates:
    rows: Ints  # in the pool, in order
    X: Matrix
    regions: Regions

    @staticmethod
    def of(
        pool: Pool, encoder: Encoder, backend: Backend, seed: int, listener: Listener
    ) -> Candidates:
        embed_pool(pool, encoder.layout, backend, listener.advance)
        survey = stack_rows([encoder.transform(part) for part in survey_of(pool, encoder.layout)])
        none = np.empty(0, np.int64)
        data = Training(survey[:1], none, None, encoder, pool, none, seed, survey)
        context = RunContext(data.X, none, 0, data.encoded_pool(), backend, LocalBackend, (seed,))
        name, columns = likeliest(encoder, survey)
        graph, rng = (
            pool_graph(context, name, NEIGHBORS, NODES, columns),
            keyed_rng(seed, "regions"),
        )
        most = min(CANDIDATES, max(CANDIDATE_CELLS * survey.shape[0] // max(survey.size, 1), 2000))
        nodes = rng.permutation(len(graph.index))[:most]
        nodes = nodes[np.argsort(graph.rows[nodes])]
        parts = read_rows(pool, graph.rows[nodes], backend)
        X = stack_rows([encoder.transform(part) for part in parts])
        return Candidates(graph.rows[nodes], X, Regions.of(graph, nodes, rng))

    def choose(
        self,
        count: int,
        strategy: str,
        known: KnownRows | None,
        doubts: Floats | None,
        ids: Any = None,
    ) -> Ints:
        """Places among the candidates."""
        labeled, free = np.empty(0, np.int64), np.ones(len(self.rows), bool)
        if known is not None:
            labeled = nearest(sketch(self.X).astype(np.float32), known.sketches, 1)[0][:, 0]
            free = known.find(self.X, ids) < 0
        return self.regions.choose(count, labeled, doubts, free, STRATEGIES[strategy])
