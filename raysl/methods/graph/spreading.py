"""From labeled rows to a value at every node, and from there to new rows.

Label spreading is by Zhou, Bousquet, Lal, Weston and Schölkopf (2004). The sharpening rounds are a
soft form of the volume-constrained MBO steps of Calder, Cook, Thorpe and Slepčev (2020).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix, evenly_spaced
from raysl.core.stored import require, require_array, stored
from raysl.ensemble.shares import balancing_factors, label_shares, normalised, share_thresholds
from raysl.jit.compile import kernel
from raysl.learners.combine.tags import log_odds
from raysl.learners.links import sigmoid
from raysl.learners.matrices import as_numbers, require_count
from raysl.learners.neighbors.clusters import Points
from raysl.learners.neighbors.exact import nearest
from raysl.learners.neighbors.index import PROBES, PointIndex
from raysl.learners.neighbors.soft import affinities, weighted_means
from raysl.methods.graph.build import Graph
from raysl.methods.graph.diffusion import Diffusion

ATTACHED = 10  # the nodes that a labeled or new row joins
WALK = 12  # steps in a round of sharpening
TAG_SLOPE = 5.0  # on the standardised log-odds
UNREACHED = 1e-6  # of the largest value; less is within the solver's error
BALANCED_NODES, MOST_FACTOR = 20_000, 30.0


def attach(index: PointIndex, points: Points) -> tuple[Ints, Floats]:
    """Each row's nearest nodes and their weights, which sum to 1. Both are (rows, neighbours)."""
    found, squares = index.search(points, ATTACHED)
    weights = affinities(squares).astype(np.float64)
    return found, weights / weights.sum(axis=1, keepdims=True)


@stored("node-values")
@dataclass(frozen=True, eq=False)
class NodeValues:
    """The weighted mean at a row's nearest nodes, of probabilities or of a value and a spread."""

    index: PointIndex
    values: Points
    is_regression: bool
    k: int = 5
    probes: int = PROBES
    of_tags: bool = False

    @staticmethod
    def with_fast_search(
        index: PointIndex, values: Points, n_classes: int, of_tags: bool = False
    ) -> NodeValues:
        """Search fewer neighbours and lists: faster and nearly as accurate, for use in a blend."""
        return NodeValues(index, values, not n_classes, probes=index.enough_probes, of_tags=of_tags)

    def _mean(self, X: Matrix) -> Floats:
        points = np.asarray(as_numbers(X, self.index.points.shape[1]), np.float32)
        return weighted_means(self.values, *self.index.search(points, self.k, self.probes))

    def predict(self, X: Matrix) -> Floats:
        if self.of_tags:
            return self._mean(X).clip(0, 1)
        return self._mean(X)[:, 0] if self.is_regression else normalised(self._mean(X))

    def spread(self, X: Matrix) -> Floats:
        return self._mean(X)[:, 1]

    def check(self) -> None:
        require(isinstance(self.index, PointIndex), "an index")
        require_count(self.k, "k", 1)
        require_count(self.probes, "probes", 1)
        width = 2 if self.is_regression else None
        require_array(self.values, "values", np.floating, (len(self.index), width))


@dataclass(frozen=True)
class Spreading:
    reach: float = 0.99
    sharpen: int = 6
    balance: bool = True
    actively_selected: bool = False  # whether raysl chose which rows to label

    def __call__(
        self, graph: Graph, points: Points, y: NDArray[Any], n_classes: int, threads: int = 1
    ) -> Points:
        """Probabilities (nodes, classes), or for regression a mean and a spread (nodes, 2).

        ``points`` (labeled rows, width) are in the graph's geometry.
        """
        diffusion = Diffusion(graph.edges, threads) if threads > 1 else graph.diffusion
        if not n_classes:
            return self._values(graph, diffusion, points, y)
        if y.ndim == 2:
            return self._tags(graph, diffusion, points, y)
        targets = np.eye(n_classes, dtype=np.float32)[y]
        sources, spread = self._spread(graph, diffusion, points, targets)
        probabilities = _powered(spread, 3)
        shares = (
            _expected_shares(probabilities, graph.masses, y, self.actively_selected)
            if self.balance
            else None
        )
        roots = graph.roots[:, None]
        for _ in range(self.sharpen):
            probabilities = _balanced(probabilities, graph.masses, shares)
            walked = diffusion.walk(probabilities * roots, WALK) / roots
            probabilities = _powered(walked + sources, 4)
        return _balanced(probabilities, graph.masses, shares)

    def _spread(
        self, graph: Graph, diffusion: Diffusion, points: Points, targets: Points
    ) -> tuple[Points, Points]:
        found, weights = attach(graph.index, points)
        sources = np.zeros((len(graph.index), targets.shape[1]), np.float32)
        for nodes, weight in zip(found.T, weights.T, strict=True):
            np.add.at(sources, nodes, (weight[:, None] * targets).astype(np.float32))
        spread = diffusion.solve(sources / graph.roots[:, None], self.reach)
        far = spread.max(axis=1) <= UNREACHED * spread.max()
        if far.any():  # copy the nearest reached node by edges, or else the nearest label
            from scipy.sparse.csgraph import dijkstra

            border = np.flatnonzero(~far & (graph.edges @ far.astype(np.float32) > 0))
            leaders = np.full(len(far), -1)
            if len(border):
                leaders = dijkstra(
                    graph.edges,
                    indices=border,
                    return_predecessors=True,
                    unweighted=True,
                    min_only=True,
                )[2]
            led, apart = far & (leaders >= 0), far & (leaders < 0)
            spread[led] = spread[leaders[led]]
            spread[apart] = targets[nearest(points, graph.index.points[apart], 1)[0][:, 0]]
        return sources, spread

    def _tags(self, graph: Graph, diffusion: Diffusion, points: Points, y: NDArray[Any]) -> Points:
        """Each tag against its absence, and held to a share that the labeled rows allow."""
        targets = np.column_stack([np.ones(len(y)), y]).astype(np.float32)
        sources, spread = self._spread(graph, diffusion, points, targets)
        some, roots = evenly_spaced(len(spread), BALANCED_NODES), graph.roots[:, None]
        error = np.sqrt((shares := y.mean(axis=0)) * (1 - shares) / len(y))
        likely = [(shares + side * error).clip(shares / 2, 1) for side in (2, -2)]
        for left in range(self.sharpen, -1, -1):
            scores = log_odds((spread[:, 1:] / spread[:, :1].clip(1e-30)).clip(0, 1))
            if self.balance:
                ends = (share_thresholds(scores[some], s, graph.masses[some]) for s in likely)
                scores -= np.clip(log_odds(shares) / 2, *ends)
            scores /= scores[some].std(axis=0) + 1e-6
            spread[:, 0], spread[:, 1:] = 1, sigmoid((TAG_SLOPE * scores).clip(-20, 20))
            if left:
                spread = diffusion.walk(spread * roots, WALK) / roots + sources
        return spread[:, 1:].copy()

    def _values(self, graph: Graph, diffusion: Diffusion, points: Points, y: Floats) -> Points:
        """A mean of the labels, weighted by how strongly each reaches the node."""
        low, span = y.min(), np.ptp(y) or 1.0
        unit = (y - low) / span
        moments = np.column_stack([np.ones(len(y)), unit, unit**2]).astype(np.float32)
        spread = self._spread(graph, diffusion, points, moments)[1].astype(np.float64)
        mean, square = (spread[:, 1:] / spread[:, :1].clip(1e-30)).clip(0, 1).T
        return np.column_stack([low + span * mean, span * np.sqrt((square - mean**2).clip(0))])


@kernel(_nrt=False)
def _to_power(mass: Any, fourth: bool) -> None:
    for row in mass:
        top, total = np.float32(1e-30), np.float32(0)
        for j in range(len(row)):
            top = row[j] if row[j] > top else top
        for j in range(len(row)):
            share = row[j] / top if row[j] > np.float32(1e-4) * top else np.float32(1e-4)
            row[j] = share * share * (share * share if fourth else share)
            total += row[j]
        for j in range(len(row)):
            row[j] /= total


def _powered(mass: Points, power: int) -> Points:
    """Each row's shares of its third or fourth powers, in place."""
    _to_power(mass, power == 4)
    return mass


def _expected_shares(
    probabilities: Points, masses: Ints, y: Ints, actively_selected: bool
) -> Floats:
    """Expected class proportions (classes,), from node ``probabilities`` (nodes, classes).

    They are the labeled ones, capped where the graph finds a class far rarer, since rare classes
    are often sought out for labeling.
    """
    found = np.bincount(probabilities.argmax(axis=1), masses, probabilities.shape[1]) / masses.sum()
    shares = label_shares(y, probabilities.shape[1])
    if actively_selected:  # both estimates then overstate the hard classes
        shares = np.cbrt(shares * found) / np.cbrt(shares * found).sum()
    shares = np.minimum(shares, 3 * found) + 1e-9
    return shares / shares.sum()


def _balanced(probabilities: Points, masses: Ints, shares: Floats | None) -> Points:
    """Rescale ``probabilities`` (nodes, classes) so that the pool has about ``shares``."""
    if shares is None:
        return probabilities
    heavy = masses > masses.sum() / BALANCED_NODES  # the others are sampled
    step = 1 + len(masses) // BALANCED_NODES
    chosen = heavy | (np.arange(len(masses)) % step == 0)
    some, weights = (
        probabilities[chosen].astype(np.float64),
        (masses * np.where(heavy, 1, step))[chosen],
    )
    factors = balancing_factors(some, shares, 20, weights, MOST_FACTOR)
    probabilities = probabilities * factors.astype(np.float32)
    probabilities /= np.einsum("ij->i", probabilities)[:, None]
    return probabilities
