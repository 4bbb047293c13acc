"""Approximate nearest neighbours among many points, by an inverted file."""

from __future__ import annotations

import operator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from raysl.core.rows import Ints
from raysl.core.stored import require, require_array, stored
from raysl.learners.matrices import as_numbers, require_runs
from raysl.learners.neighbors.clusters import Apply, Points, cluster, nearest_centres
from raysl.learners.neighbors.exact import nearest
from raysl.learners.neighbors.lists import Lists

EXACT_POINTS = 4_000  # up to this many points, one list holds all and the search is exact
PROBES = 8  # lists that a search looks into


def list_centres(points: Points, apply: Apply = operator.call) -> Points:
    if len(points) <= EXACT_POINTS:
        return points[:1].copy()
    centres = cluster(points, int(2 * np.sqrt(len(points))), apply=apply)
    regions = nearest_centres(cluster(centres, int(np.sqrt(len(centres)))), centres)
    return centres[np.argsort(regions, kind="stable")]  # so that neighbours lie close in memory


@stored("point-index")
@dataclass(frozen=True, eq=False)
class PointIndex:
    """Points in the order of their lists. List ``j`` holds those nearest to centre ``j``."""

    points: Points  # (points, features)
    centres: Points  # (lists, features)
    starts: Ints  # (lists + 1,)

    def __len__(self) -> int:
        return len(self.points)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def of(points: Points, centres: Points, lists: Ints | None = None) -> tuple[PointIndex, Ints]:
        """The index, and the order in which it holds ``points``."""
        lists = nearest_centres(centres, points) if lists is None else lists
        order = np.argsort(lists, kind="stable")
        starts = np.r_[0, np.bincount(lists, minlength=len(centres)).cumsum()]
        return PointIndex(points[order], centres, starts), order

    @property
    def enough_probes(self) -> int:
        """The lists to search for a prediction. In low dimensions a list has few neighbours."""
        return PROBES // 2 if self.points.shape[1] <= 16 else PROBES

    @cached_property
    def _tiled(self) -> tuple[Lists, Lists]:
        return Lists.of(self.points, self.starts), Lists.of(self.centres)

    def search(self, rows: Points, k: int, probes: int = PROBES) -> tuple[Ints, Points]:
        """Indices and squared distances of the ``k`` nearest points, each (rows, k), nearest
        first."""
        rows, k = as_numbers(rows, self.points.shape[1]), min(k, len(self))
        point_lists, centres = self._tiled
        lists, apart = centres.nearest(rows, min(probes, len(self.centres)))
        best = found, squares = point_lists.start(len(rows), k)
        point_lists.visit(rows, np.arange(len(rows)), lists[:, 0], best)
        # Another list's points lie beyond the plane between the two centres, which is this far.
        apart = np.sqrt(apart)
        near, rank = np.nonzero(np.square(apart[:, 1:] - apart[:, :1]) < 4 * squares[:, -1:])
        point_lists.visit(rows, near, lists[near, rank + 1], best)
        if len(short := np.flatnonzero(squares[:, -1] == np.inf)):  # their lists hold too few
            found[short], distances = nearest(self.points, rows[short], k)
            squares[short] = np.square(distances)
        return found, squares

    def check(self) -> None:
        require_array(self.points, "points", np.float32, (None, None))
        require_array(self.centres, "centres", np.float32, (None, self.points.shape[1]))
        require(self.points.size and self.centres.size, "at least one point")
        require_runs(self.starts, "the lists", len(self.centres), len(self.points))
