"""What the report shows of a sample of the pool."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.backends.threads import one_thread
from raysl.core.rows import Floats, Matrix, evenly_spaced, is_numeric, is_sparse
from raysl.data.features.encoder import Encoder
from raysl.learners.linear.projection import Projection
from raysl.methods.setup.training import Training
from raysl.storage.model import Model
from raysl.workflows.fit.insights import importance, unreached

POOL_ROWS, LABELED_ROWS = 1000, 200
FARTHEST = 20.0  # standard deviations


def about_pool(model: Model, data: Training, sample: Matrix) -> dict[str, Any]:
    if sample is None or not is_numeric(sample) or min(sample.shape) < 2:
        return {}
    with one_thread():
        labeled = model.encoder.transform(data.labeled.rows)
        if not all(np.isfinite(X.data if is_sparse(X) else X).all() for X in (sample, labeled)):
            return {}
        shown = _clipped(sample, model.encoder), _clipped(labeled, model.encoder)
        return {
            # A row with several tags has no one colour.
            "pool_map": None
            if model.tag_form
            else _pool_map(*shown, model.output(sample[:POOL_ROWS]), data.y),
            "unreached": unreached(*shown, model.encoder.main),
            "importance": {} if data.encoder.raw else importance(model, sample, data.seed),
        }


def _clipped(X: Matrix, encoder: Encoder) -> Matrix:
    """Clip outliers, so that one extreme value does not decide an axis or form a region."""
    if encoder.raw:
        return X
    X = X[:, : encoder.main.n_outputs]
    return X.minimum(FARTHEST).maximum(-FARTHEST) if is_sparse(X) else X.clip(-FARTHEST, FARTHEST)


def _pool_map(sample: Matrix, labeled: Matrix, outputs: Floats, y: Any) -> dict[str, Any]:
    """For "pool" and "labeled", the lists of x, of y, and of class codes or values."""
    sample, some = sample[:POOL_ROWS], evenly_spaced(len(y), LABELED_ROWS)
    axes = Projection.principal(sample, 2, 0)
    points = [axes(X) for X in (sample, labeled[some])]
    low, high = np.quantile(points[0], [0.005, 0.995], axis=0)  # outliers go to the edge
    points = [((xy - low) / (high - low + 1e-300)).clip(-0.05, 1.05).round(3) for xy in points]
    labels = outputs.argmax(axis=1) if outputs.ndim == 2 else outputs, y[some]
    pairs = zip(("pool", "labeled"), points, labels, strict=True)
    return {name: [*xy.T.tolist(), values.tolist()] for name, xy, values in pairs}
