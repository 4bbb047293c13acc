"""What the report shows of a sample of the pool."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.backends.threads import one_thread
from raysl.core.rows import Matrix, evenly_spaced, is_numeric, is_sparse
from raysl.learners.linear.projection import Projection
from raysl.methods.base.training import Training
from raysl.storage.model import Model
from raysl.workflows.fit.insights import importance, unreached

POOL_ROWS, LABELED_ROWS = 1000, 200


def about_pool(model: Model, data: Training, sample: Matrix) -> dict[str, Any]:
    if sample is None or not is_numeric(sample) or min(sample.shape) < 2:
        return {}
    if not all(np.isfinite(X.data if is_sparse(X) else X).all() for X in (sample, data.X)):
        return {}
    with one_thread():
        return {
            "pool_map": _pool_map(model, data, sample),
            "unreached": unreached(data, sample),
            "importance": {} if data.encoder.raw else importance(model, sample, data.seed),
        }


def _pool_map(model: Model, data: Training, sample: Matrix) -> dict[str, Any]:
    """For "pool" and "labeled", the lists of x, of y, and of class codes or values."""
    sample, some = sample[:POOL_ROWS], evenly_spaced(len(data.y), LABELED_ROWS)
    axes, said = Projection.principal(sample, 2, 0), model.output(sample)
    places = [axes(X) for X in (sample, data.X[some])]
    low, high = np.quantile(places[0], [0.005, 0.995], axis=0)  # outliers go to the edge
    places = [((own - low) / (high - low + 1e-300)).clip(-0.05, 1.05).round(3) for own in places]
    labels = said.argmax(axis=1) if said.ndim == 2 else said, data.y[some]
    pairs = zip(("pool", "labeled"), places, labels, strict=True)
    return {name: [*own.T.tolist(), values.tolist()] for name, own, values in pairs}
