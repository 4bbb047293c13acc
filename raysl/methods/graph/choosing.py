"""Choose rows to label that represent the regions of the pool's graph.

The nodes' places, smoothed along the edges, are coordinates in which k-means finds the graph's
clusters. The row nearest to a centre is typical of its cluster, and no two are alike.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints
from raysl.learners.linear.projection import Projection
from raysl.learners.neighbors.clusters import Points, cluster
from raysl.learners.neighbors.exact import nearest
from raysl.methods.graph.build import Graph
from raysl.methods.graph.diffusion import Diffusion

COLUMNS, STEPS = 64, 10
LIFT = 0.3  # a constant column, so that rows in one direction from the mean stay apart
UNSURE = 1 / 7  # the share of the rows among which uncertain ones are chosen
EXPLORING = 0.25  # the share of a batch that may go to regions without a label
MOST_REGIONS = 500
MOST_CLUSTERS = 4_000  # k-means is quadratic in this, and any such number of rows covers a pool


def centres(points: Points, count: int) -> Points:
    """k-means centres, from k-means++ where affordable: random starts miss small clusters."""
    from sklearn.cluster import kmeans_plusplus

    count, starts = min(count, len(points)), None
    if count <= MOST_REGIONS:
        starts = kmeans_plusplus(points, count, random_state=0, n_local_trials=3)[0]
    return cluster(points, count, 15, starts)


@dataclass(frozen=True, eq=False)
class Regions:
    """Smoothed coordinates of a subset of a graph's nodes. Results index into that subset."""

    coordinates: Points
    masses: Ints

    @staticmethod
    def of(graph: Graph, nodes: Ints, rng: np.random.Generator) -> Regions:
        points, roots = graph.index.points, graph.roots[:, None].astype(np.float32)
        some = points[rng.permutation(len(points))[:5000]]
        places = np.asarray(Projection.principal(some, COLUMNS, 0)(points), np.float32)
        steps = min(STEPS, len(points) // 100)  # more would flatten a small graph
        smooth = Diffusion(graph.edges).walk(places * roots, steps)[nodes] / roots[nodes]
        lift = LIFT * np.sqrt(np.square(smooth).sum(axis=1).mean()) + 1e-30
        smooth = np.column_stack([smooth, np.full(len(nodes), lift, np.float32)])
        # On a sphere, a wide cluster draws no more centres than a tight one.
        smooth /= np.linalg.norm(smooth, axis=1, keepdims=True)
        return Regions(smooth, graph.masses[nodes])

    def split(self, count: int, among: Ints) -> tuple[Ints, Ints]:
        """The region of each of the nodes ``among``, and the typical node of each region."""
        points = self.coordinates[among]
        found = nearest(centres(points, count), points, 1)
        regions, distances = found[0][:, 0], found[1][:, 0]
        order = np.lexsort((distances, regions))
        _, firsts, regions[order] = np.unique(
            regions[order], return_index=True, return_inverse=True
        )
        return regions, among[order[firsts]]

    def unreached(self, count: int, labeled: Ints) -> tuple[Ints, Floats]:
        """Of ``count`` regions, those without a ``labeled`` node: typical nodes and shares of the
        pool, the largest first."""
        regions, typical = self.split(count, np.arange(len(self.masses)))
        shares = np.bincount(regions, self.masses) / self.masses.sum()
        empty = np.setdiff1d(np.arange(len(typical)), regions[labeled])
        empty = empty[np.argsort(-shares[empty], kind="stable")]
        return typical[empty], shares[empty]

    def choose(
        self,
        count: int,
        labeled: Ints,
        uncertainty: Floats | None,
        free: NDArray[np.bool_],
        explore: float,
    ) -> Ints:
        """Choose ``count`` of the ``free`` nodes: up to a share ``explore`` from regions without
        a label, and the rest as cluster centres among the most uncertain nodes."""
        chosen = np.empty(0, np.int64)
        if wanted := round(explore * count):
            regions = len(labeled) + count if explore == 1 else max(len(labeled) // 3, 2 * wanted)
            most = int(np.clip(count, MOST_REGIONS, MOST_CLUSTERS))
            typical, _ = self.unreached(min(regions, most), labeled)
            chosen = typical[free[typical]][:wanted]
        rest, left = np.setdiff1d(np.flatnonzero(free), chosen), count - len(chosen)
        if left and len(rest):
            if uncertainty is not None:
                most = max(int(UNSURE * len(rest)), 3 * left)
                rest = np.sort(rest[np.argsort(-uncertainty[rest], kind="stable")[:most]])
            if count <= MOST_CLUSTERS:
                chosen = np.r_[chosen, self.split(left, rest)[1]]
        spare = np.setdiff1d(rest, chosen)  # k-means may leave a cluster empty
        left = min(count - len(chosen), len(spare))
        return np.r_[chosen, spare[np.arange(left) * len(spare) // max(left, 1)]]
