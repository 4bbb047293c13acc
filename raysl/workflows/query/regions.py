"""Rows to label that cover a pool, chosen on the graph that a fit on it also uses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.backends.local import LocalBackend
from raysl.backends.threads import one_thread
from raysl.core.backend import Backend
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints, Matrix, is_sparse, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.features.unread import has_images, unread_among
from raysl.data.labels.known_rows import KnownRows, sketch
from raysl.data.media.words import Words
from raysl.data.pool.samples import read_rows
from raysl.engine.context import RunContext
from raysl.learners.linear.reshaping import Unskewed
from raysl.learners.neighbors.exact import nearest
from raysl.methods.active.variance import (
    doubted,
    focused,
    lowering_variance,
    ranks,
    smooth_covariance,
    word_covariance,
)
from raysl.methods.auto.candidates.whole_pool import NEIGHBORS, NODES
from raysl.methods.graph.build import pool_graph
from raysl.methods.graph.choosing import EXPLORING, Regions
from raysl.methods.graph.geometry import likeliest
from raysl.methods.setup.embedding_stage import embed_pool
from raysl.methods.setup.training import of_pool_alone
from raysl.runs.listener import Listener
from raysl.schema.layout import Layout

VARIANCE = "variance"
# The share of a batch that goes to regions without a label.
STRATEGIES = {"auto": EXPLORING, "coverage": 1.0, "density": 0.0, VARIANCE: 1.0}
CANDIDATES, CANDIDATE_CELLS = 40_000, 2**25
# A Gaussian process weighs so many rows, and chooses some. Coverage chooses any others.
PROCESS_ROWS, WORD_ROWS, MOST_CHOSEN, PROCESS_COLUMNS = 2_000, 4_000, 1_000, 100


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
    encoder: Encoder  # on the pool's scales
    seed: int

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
        regions = Regions.of(graph, nodes, rng)
        return Candidates(graph.rows[nodes], parts, regions, data.encoder, seed)

    def encoded(self, encoder: Encoder) -> Matrix:
        return stack_rows([encoder.transform(part) for part in self.parts])

    @property
    def is_of_short_texts(self) -> bool:
        """Whether the rows are a few words each, whose graph tells less than the words do."""
        features = [block.features for block in self.encoder.blocks]
        is_short = all(isinstance(each, Words) and each.pairs for each in features)
        return bool(features) and is_short and not self.encoder.n_structured

    def choose(
        self,
        count: int,
        strategy: str,
        seen: Seen | None,
        doubts: Floats | None = None,
        values: Floats | None = None,
    ) -> Ints:
        """The positions, among the candidates, of the rows to label.

        ``doubts`` are a model's, and ``values`` a regressor's predictions.
        """
        labeled, free = np.empty(0, np.int64), np.ones(len(self.rows), bool)
        if seen is not None:
            labeled = nearest(sketch(seen.X).astype(np.float32), seen.known.sketches, 1)[0][:, 0]
            free = seen.known.find(seen.X, seen.ids) < 0
        first = labeled[:0]
        if strategy == VARIANCE:
            first = self._by_variance(count, labeled, free, doubts, values)
        if len(first) == count:
            return first
        free[first], labeled, left = False, np.r_[labeled, first], count - len(first)
        return np.r_[first, self.regions.choose(left, labeled, doubts, free, STRATEGIES[strategy])]

    def _by_variance(
        self,
        count: int,
        labeled: Ints,
        free: NDArray[np.bool_],
        doubts: Floats | None,
        values: Floats | None,
    ) -> Ints:
        rng = keyed_rng(self.seed, VARIANCE, len(labeled))
        labeled = rng.permutation(labeled)[:MOST_CHOSEN]
        others = rng.permutation(np.flatnonzero(free))
        rows = np.r_[labeled, others[: WORD_ROWS if self.is_of_short_texts else PROCESS_ROWS]]
        if len(rows) == len(labeled):
            return rows[:0]
        masses = np.where(np.arange(len(rows)) < len(labeled), 0.0, self.regions.masses[rows])
        with one_thread():
            prior = self._covariance(rows, values)
            prior = prior if doubts is None else doubted(prior, doubts[rows])
            return rows[lowering_variance(prior, masses, len(labeled), min(count, MOST_CHOSEN))]

    def _covariance(self, rows: Ints, values: Floats | None) -> Floats:
        X = take_rows(self.encoded(self.encoder), rows)
        if self.is_of_short_texts:
            return word_covariance(X[:, self.encoder.views()["words"]])
        views: list[Any] = [self.regions.coordinates[rows]]
        if not (is_sparse(X) or self.encoder.shared) and X.shape[1] <= PROCESS_COLUMNS:
            views = [Unskewed.of(X)(X), ranks(X)]
        views = [
            each.astype("d") if values is None else focused(each, values[rows]) for each in views
        ]
        return np.asarray(sum(map(smooth_covariance, views)))
