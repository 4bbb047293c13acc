"""Labeled rows that are copies or near-copies of each other, and so must share a fold.

Near-copies are rows much closer to each other than to their next neighbour, and closer than
chance would give, or rows with equal values in most columns. Matches are ignored if shuffled
columns give as many, as happens in a table with few distinct values.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix, evenly_spaced, is_sparse
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.labels.chance import Points, as_points, equal_rows, shuffled
from raysl.ensemble.tags import strata
from raysl.ensemble.validation import joined_units
from raysl.learners.matrices import dense
from raysl.learners.neighbors.index import PointIndex, list_centres

NEIGHBORS, FEWEST_ROWS = 64, 10
# The distance of a near-copy: as a share of the next neighbour's, and of what chance gives. Texts
# that differ in one word are further apart, and unrelated texts all lie about equally far.
DENSE_LIMITS, SPARSE_LIMITS = (1 / 3, 0.4), (0.65, 0.8)
# A set above these shares of all rows, or of its class, is a cluster and not a set of copies.
MOST_OF_ROWS, MOST_OF_CLASS = 0.2, 0.4
# Rows are one record if they share a rare value in this share of the columns, and in this many.
AGREEING_SHARE, FEWEST_AGREEING = 0.6, 3
COMPARED_COLUMNS, RARE, MOST_PAIRS = 24, 32, 2e7


def find_copies(X: Matrix, y: NDArray[Any], encoder: Encoder) -> tuple[Ints, Ints]:
    """Two arrays of set ids, each (rows,): one shared by near-copies, and one shared by
    equal rows."""
    if len(y) < FEWEST_ROWS:
        return np.arange(len(y)), np.arange(len(y))
    near, equal = _by_distance(X, y := strata(y), encoder)
    records = _by_values(X, encoder)
    return near if records is None else joined_units(near, _split_large_sets(records, y)), equal


def find_equal(X: Matrix, y: NDArray[Any], encoder: Encoder) -> Ints:
    """The second result of `find_copies`, which needs no search."""
    return _by_distance(X, strata(y), encoder, search=False)[1]


def are_near(X: Matrix, known: Matrix, encoder: Encoder) -> NDArray[np.bool_]:
    """Which rows of ``X`` are near-copies of ``known`` rows."""
    is_near = np.zeros(X.shape[0], bool)
    if min(X.shape[0], known.shape[0]) < FEWEST_ROWS:
        return is_near
    points, queries = as_points(X), as_points(known)
    gap, reach = SPARSE_LIMITS if is_sparse(X) else DENSE_LIMITS
    index, order = PointIndex.of(points, list_centres(points))
    (found, squares), (_, by_chance) = (
        index.search(each, NEIGHBORS) for each in (queries, shuffled(queries, encoder))
    )
    radius = reach * float(np.sqrt(np.median(by_chance[:, 0]).clip(0)))
    real, mixed = (_before_gap(np.sqrt(each.clip(0)), gap, radius) for each in (squares, by_chance))
    if real[:, 0].sum() > 2 * mixed[:, 0].sum() + 4:
        is_near[order[found[real]]] = True
    return is_near & (is_near.mean() <= 0.5)  # more would be whole clusters


def _by_values(X: Matrix, encoder: Encoder) -> Ints | None:
    """Sets of rows that agree in most columns, as a record does that was entered twice."""
    if encoder.layout.is_sparse:
        return None
    places = np.unique(encoder.sources()[: len(encoder.scale)], return_index=True)[1]
    if len(places) < max(FEWEST_AGREEING, encoder.layout.n_columns / 2):
        return None
    columns = dense(X[:, places[evenly_spaced(len(places), COMPARED_COLUMNS)]])
    found, by_chance = map(_agreeing, (columns, keyed_rng("chance").permuted(columns, axis=0)))
    return found if _rows_with_copies(found) > 2 * _rows_with_copies(by_chance) + 4 else None


def _agreeing(columns: Floats) -> Ints:
    from scipy.sparse import csgraph, csr_matrix

    n_rows, width = columns.shape
    codes = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns.T])
    codes += n_rows * np.arange(width)
    most = min(RARE, n_rows / 10, MOST_PAIRS / codes.size)
    rows, places = np.nonzero(np.bincount(codes.ravel())[codes] <= max(most, 3))
    has = csr_matrix(
        (np.ones(len(rows), np.int8), (rows, codes[rows, places])), (n_rows, codes.size)
    )
    links = has @ has.T >= max(FEWEST_AGREEING, AGREEING_SHARE * width)
    return csgraph.connected_components(links, directed=False)[1]


def _by_distance(
    X: Matrix, y: NDArray[Any], encoder: Encoder, search: bool = True
) -> tuple[Ints, Ints]:
    alone = np.arange(len(y))
    points = as_points(X)
    mixed = shuffled(points, encoder)
    (firsts, values), (mixed_firsts, mixed_values) = equal_rows(points), equal_rows(mixed)
    if 2 * _rows_with_copies(mixed_values) >= len(y):
        return alone, alone
    beyond_chance = _rows_with_copies(values) > 2 * _rows_with_copies(mixed_values)
    equal = _split_large_sets(values, y) if beyond_chance else alone
    if not search or min(len(firsts), len(mixed_firsts)) < 3:
        return equal, equal

    gap, reach = SPARSE_LIMITS if is_sparse(X) else DENSE_LIMITS
    by_chance = _neighbors(mixed[mixed_firsts])
    radius = reach * float(np.median(by_chance[1][:, 0]))
    near = _linked(*_neighbors(points[firsts]), gap, radius)
    if _rows_with_copies(near) <= 2 * _rows_with_copies(_linked(*by_chance, gap, radius)) + 4:
        return equal, equal
    sets = np.where(np.bincount(near)[near][values] > 1, near[values], len(y) + equal)
    return joined_units(_split_large_sets(sets, y), equal), equal


def _rows_with_copies(sets: Ints) -> int:
    return int(np.count_nonzero(np.bincount(sets)[sets] > 1))


def _neighbors(points: Points) -> tuple[Ints, Floats]:
    """Each distinct point's nearest others and their distances, both (points, neighbours)."""
    index, order = PointIndex.of(points, list_centres(points))
    found, squares = index.search(points, NEIGHBORS + 1)
    return order[found[:, 1:]], np.sqrt(squares[:, 1:].clip(0), dtype=np.float64)


def _linked(neighbors: Ints, distances: Floats, gap: float, radius: float) -> Ints:
    """The sets that result from linking each point to its neighbours up to the last wide gap."""
    from scipy.sparse import csgraph, csr_matrix

    rows, ranks = np.nonzero(_before_gap(distances, gap, radius))
    links = csr_matrix((np.ones(len(rows)), (rows, neighbors[rows, ranks])), (len(distances),) * 2)
    return csgraph.connected_components(links, directed=False)[1]


def _before_gap(distances: Floats, gap: float, radius: float) -> NDArray[np.bool_]:
    # A set that fills the whole list shows no gap, so it has to be closer still.
    following = np.column_stack([distances[:, 1:], np.full(len(distances), radius)])
    is_last = (distances <= gap * following) & (distances < radius)
    return np.logical_or.accumulate(is_last[:, ::-1], axis=1)[:, ::-1]


def _split_large_sets(sets: Ints, y: NDArray[Any]) -> Ints:
    """Split sets that are whole clusters: holding one out would test on an unseen kind of row."""
    sizes = np.bincount(sets)[sets]
    is_kind = sizes > max(MOST_OF_ROWS * len(y), 2)
    if y.dtype.kind != "f" and (sizes > 1).any():
        _, pairs, counts = np.unique(sets * (y.max() + 1) + y, False, True, True)
        fills_class = (sizes > 1) & (counts[pairs] > MOST_OF_CLASS * np.bincount(y)[y])
        if 2 * fills_class.sum() > (sizes > 1).sum():  # and not just by a small class's chance
            is_kind |= fills_class
    apart = np.where(is_kind, sets.max() + 1 + np.arange(len(y)), sets)
    return np.unique(apart, return_inverse=True)[1]
