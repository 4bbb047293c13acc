"""Approximate nearest neighbours among many points, through FAISS's inverted file."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Ints
from raysl.core.stored import require, require_array, stored
from raysl.learners.matrices import require_runs
from raysl.learners.neighbors.exact import nearest

Points = NDArray[np.float32]
EXACT_POINTS = 4_000  # up to here one list holds them all
PROBES = 8  # lists that a search looks into


def cluster(points: Points, count: int, rounds: int = 6, starts: Points | None = None) -> Points:
    """The centres of a quick k-means."""
    import faiss

    means = faiss.Kmeans(
        points.shape[1],
        min(count, len(points)),
        niter=rounds,
        seed=0,
        min_points_per_centroid=1,
        max_points_per_centroid=40 if starts is None else len(points),
    )
    means.train(points, init_centroids=starts)
    return np.array(means.centroids)


def list_centres(points: Points) -> Points:
    if len(points) <= EXACT_POINTS:
        return points[:1].copy()
    return cluster(points, int(2 * np.sqrt(len(points))))


@stored("point-index")
@dataclass(frozen=True, eq=False)
class PointIndex:
    """Points in the order of their lists. List ``j`` holds those nearest to centre ``j``."""

    points: Points
    centres: Points
    starts: Ints

    def __len__(self) -> int:
        return len(self.points)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _faiss(self) -> Any:
        import faiss
        from faiss.contrib.ivf_tools import add_preassigned

        width, lists = self.points.shape[1], len(self.centres)
        quantizer = faiss.IndexFlatL2(width)
        quantizer.add(self.centres)
        index = faiss.IndexIVFFlat(quantizer, width, lists)
        add_preassigned(index, self.points, np.repeat(np.arange(lists), np.diff(self.starts)))
        return index

    def search(self, rows: Points, k: int, probes: int = PROBES) -> tuple[Ints, Points]:
        """Each row's ``k`` nearest points and their squared distances, nearest first."""
        k = min(k, len(self))
        if len(self.centres) == 1 or not len(rows):
            found, distances = nearest(self.points, rows, k)
            return found, np.square(distances).astype(np.float32)
        # FAISS would choose the lists by a matrix product, whose rounding depends on the batch.
        lists, distances = nearest(self.centres, rows, probes)
        self._faiss.nprobe = lists.shape[1]
        order = np.argsort(lists[:, 0], kind="stable")  # keeps each list in the processor's cache
        found, squares = np.empty((len(rows), k), np.int64), np.empty((len(rows), k), np.float32)
        squares[order], found[order] = self._faiss.search_preassigned(
            rows[order], k, lists[order], distances[order].astype(np.float32)
        )
        if len(short := np.flatnonzero(found[:, -1] < 0)):  # their lists hold too few points
            found[short], distances = nearest(self.points, rows[short], k)
            squares[short] = np.square(distances)
        return found, squares

    def check(self) -> None:
        require_array(self.points, "points", np.float32, (None, None))
        require_array(self.centres, "centres", np.float32, (None, self.points.shape[1]))
        require(self.points.size and self.centres.size, "at least one point")
        require_runs(self.starts, "the lists", len(self.centres), len(self.points))
