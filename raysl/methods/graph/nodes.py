"""Which pool rows become nodes: every distinct one, or past the budget a sample that covers them.

Each distinct row draws a priority from its own values, and the lowest ones win. That choice merges
exactly, so it does not depend on the files or the cluster.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Rows
from raysl.core.seeds import keyed_uniform
from raysl.learners.neighbors.clusters import Points, cluster
from raysl.learners.neighbors.exact import nearest
from raysl.methods.graph.geometry import Geometry

REGIONS, SPARE = 64, 1.3


@dataclass(frozen=True, eq=False)
class Nodes:
    """Distinct rows in the order of their priorities."""

    priorities: Floats
    hashes: Ints
    ids: Ints  # of each one's first copy
    copies: Ints
    points: Points  # without columns while most of the candidates will still be dropped


@dataclass(frozen=True, eq=False)
class Coverage:
    """Favours rows that are far from the usual ones or in a small region, as a coreset does."""

    centres: Points
    sizes: Floats  # of the regions, 1 on average
    typical: float  # squared distance to a centre

    @staticmethod
    def of(points: Points) -> Coverage:
        centres = cluster(points, REGIONS)
        regions, distances = nearest(centres, points, 1)
        sizes = np.bincount(regions[:, 0], minlength=len(centres)).clip(1)
        return Coverage(centres, sizes / sizes.mean(), float(np.mean(distances**2)) or 1.0)

    def __call__(self, points: Points) -> Floats:
        regions, distances = nearest(self.centres, points, 1)
        return 2 + distances[:, 0] ** 2 / self.typical + 1 / self.sizes[regions[:, 0]]


def choose_nodes(context: Context, geometry: Geometry, budget: int) -> Nodes:
    derived, merge = geometry.derived(), partial(_merged, budget)
    if context.pool_rows <= budget:
        return _lowest(budget, context.gather(_as_nodes, derived))
    coverage = Coverage.of(sample := geometry(context.survey()))
    # Rows far from winning are dropped at once. Only many duplicates need the second pass.
    cutoffs = SPARE * budget / context.pool_rows / float(coverage(sample).mean()), np.inf
    for cutoff in cutoffs:
        parts = context.sum(
            partial(_candidates, coverage, cutoff), merge, derived, include_barred=True
        )
        assert parts is not None
        if (
            sum(len(part.ids) for part in parts)
            and len((nodes := _lowest(budget, parts)).ids) == budget
        ):
            break
    order = np.argsort(nodes.ids)
    points = context.gather(partial(_points_at, nodes.ids[order]), derived)
    return replace(nodes, points=_taken(points, np.argsort(order)))


def _hashes(points: Points) -> Ints:
    total = np.zeros(len(points), np.uint64)
    for column in points.view(np.uint32).T:
        total = (total ^ (total >> np.uint64(29)) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return total.view(np.int64)


def _as_nodes(rows: Rows) -> Nodes:
    hashes = _hashes(rows.X)
    return Nodes(keyed_uniform(hashes), hashes, rows.ids, np.ones(len(rows), np.int64), rows.X)


def _candidates(coverage: Coverage, cutoff: float, rows: Rows) -> list[Nodes]:
    hashes, copies = _hashes(rows.X), np.ones(len(rows), np.int64)
    priorities = keyed_uniform(hashes) / coverage(rows.X)
    kept = np.flatnonzero(priorities <= cutoff)
    bare = np.empty((len(kept), 0), np.float32)
    return [Nodes(priorities[kept], hashes[kept], rows.ids[kept], copies[kept], bare)]


def _merged(budget: int, a: list[Nodes], b: list[Nodes]) -> list[Nodes]:
    """Concatenate, and prune only past 1.5 times the budget. The result is order-independent."""
    parts = a + b
    return (
        [_lowest(budget, parts)] if sum(len(part.ids) for part in parts) > 1.5 * budget else parts
    )


def _lowest(budget: int, parts: list[Nodes]) -> Nodes:
    small = ((part.priorities, part.hashes, part.ids, part.copies) for part in parts)
    priorities, hashes, ids, copies = map(np.concatenate, zip(*small, strict=True))
    order = np.lexsort((hashes, priorities))
    starts = np.flatnonzero(np.r_[True, hashes[order[1:]] != hashes[order[:-1]]])
    kept = order[starts[:budget]]  # the sort is stable, so these are the first copies
    copies = np.add.reduceat(copies[order], starts)[:budget]
    points = _taken([part.points for part in parts], kept)
    return Nodes(priorities[kept], hashes[kept], ids[kept], copies, points)


def _taken(parts: list[Points], rows: Ints) -> Points:
    """``np.concatenate(parts)[rows]`` for distinct rows, in half the memory."""
    ends = np.cumsum([len(part) for part in parts])
    places, out = np.full(ends[-1], -1), np.empty((len(rows), parts[0].shape[1]), np.float32)
    places[rows] = np.arange(len(rows))
    for part, destinations in zip(parts, np.split(places, ends[:-1]), strict=True):
        out[destinations[destinations >= 0]] = part[destinations >= 0]
    return out


def _points_at(ids: Ints, rows: Rows) -> Points:
    start, end = np.searchsorted(ids, [rows.ids[0], rows.ids[-1] + 1])
    return rows.X[ids[start:end] - rows.ids[0]]
