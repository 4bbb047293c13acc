"""What a sample of the pool shows: regions that no label reaches, and the columns that matter."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Matrix, count_rows, is_sparse
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.ensemble.metrics import mistakes
from raysl.learners.linear.projection import Projection
from raysl.learners.neighbors.exact import nearest
from raysl.methods.graph.choosing import centres
from raysl.storage.model import Model

AXES, MARKS = 30, 4
REGIONS = (3, 6, 10, 15, 25)  # a fine split cuts a large cluster up, and a coarse one hides a small
EXPECTED_LABELS = 5  # random labels miss a region that should hold this many in under 1% of draws
SHUFFLED_ROWS, MOST_COLUMNS, SHOWN_COLUMNS = 200, 60, 15


def unreached(sample: Matrix, known: Matrix, encoder: Encoder) -> list[dict[str, Any]]:
    """Clusters of the sample without a labeled row: their shares, and what sets them apart."""
    axes = Projection.principal(sample, AXES, 0)
    points, labeled = (np.ascontiguousarray(axes(X), np.float32) for X in (sample, known))

    def without_labels(count: int) -> list[NDArray[np.bool_]]:
        centers = centres(points, count)
        regions, reached = (nearest(centers, X, 1)[0][:, 0] for X in (points, labeled))
        empty = (regions == region for region in np.setdiff1d(regions, reached))
        return [rows for rows in empty if rows.mean() * len(labeled) >= EXPECTED_LABELS]

    splits = [without_labels(count) for count in REGIONS if 20 * count <= len(points)]
    usual, names, found = _mean(sample), _output_names(encoder), []
    best = max(splits, key=lambda split: sum(map(np.count_nonzero, split)), default=[])
    for rows in sorted(best, key=np.count_nonzero, reverse=True):
        gaps = _mean(sample[rows]) - usual
        sizes = np.abs(gaps)
        clear = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > sizes.max() / 3)]
        order = [at for at in clear if at in names][:MARKS]
        marks = dict.fromkeys(names[at][int(gaps[at] > 0)] for at in order)
        found.append({"share": float(rows.mean()), "marks": list(marks)})
    return found


def _mean(X: Matrix) -> Floats:
    return np.asarray(X.mean(axis=0)).ravel()


def _output_names(encoder: Encoder) -> dict[int, tuple[str, str]]:
    """For each encoded column, the phrases for a low and for a high value."""
    if encoder.raw or encoder.layout.is_sparse:
        return {}
    columns = [encoder.layout.column_names[at] for at in encoder.sources()[: encoder.n_structured]]
    values = [value for known in encoder.categories for value in known]
    numbers = [(f"low {name}", f"high {name}") for name in columns[: len(encoder.center)]]
    pairs = zip(columns[len(numbers) :], values, strict=True)
    kinds = [(f"{name} is not {value}", f"{name} is {value}") for name, value in pairs]
    return dict(enumerate(numbers + kinds))


def importance(model: Model, sample: Matrix, seed: int) -> dict[str, float]:
    """How far shuffling an input column moves the predictions: the share of classes that change,
    or the root mean square of the change in value. Empty for wide rows."""
    layout, sources = model.encoder.layout, model.encoder.sources()
    if not 1 < len(columns := np.unique(sources)) <= MOST_COLUMNS or layout.is_sparse:
        return {}
    X = sample[:SHUFFLED_ROWS]
    shuffled = X[keyed_rng(seed, "importance").permutation(count_rows(X))]
    before, moved = model.output(X), {}
    for column in columns:
        in_column = (sources == column).astype(X.dtype)
        if is_sparse(X):
            after = model.output((X.multiply(1 - in_column) + shuffled.multiply(in_column)).tocsr())
        else:
            after = model.output(np.where(in_column, shuffled, X))
        moved[layout.column_names[column]] = float(
            np.sqrt(np.mean((after - before) ** 2))
            if before.ndim == 1
            else np.mean(mistakes(model.codes(before), after))
        )
    return dict(sorted(moved.items(), key=lambda item: -item[1])[:SHOWN_COLUMNS])
