"""How alike rows are by chance alone: when each column is shuffled by itself."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Ints, Matrix, is_sparse
from raysl.core.seeds import keyed_rng, keyed_uniform
from raysl.data.features.encoder import Encoder

Points = NDArray[np.float32]
MOST_COLUMNS = 256


def as_points(X: Matrix) -> Points:
    """Preprocessed rows as few dense columns. Wide ones are hashed, which keeps their distances."""
    from scipy import sparse

    if (width := X.shape[1]) > MOST_COLUMNS:
        places = np.arange(width)
        signs = np.where(keyed_uniform(places, 1) < 0.5, -1, 1).astype(np.float32)
        buckets = (keyed_uniform(places) * MOST_COLUMNS).astype(np.int64)
        X = X @ sparse.csr_matrix((signs, (places, buckets)), (width, MOST_COLUMNS))
    points = np.nan_to_num(X.toarray() if is_sparse(X) else X).clip(-1e6, 1e6)
    return np.ascontiguousarray(points + 0.0, np.float32)  # and no -0.0


def shuffled(points: Points, encoder: Encoder) -> Points:
    """The indicators of one category column move together, unless they were hashed."""
    rng = keyed_rng("chance")
    mixed, start = rng.permuted(points, axis=0), len(encoder.scale)
    for known in encoder.categories if points.shape[1] == encoder.n_outputs else ():
        block = slice(start, start := start + len(known))
        mixed[:, block] = points[rng.permutation(len(points)), block]
    return np.ascontiguousarray(mixed)


def equal_rows(points: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first row of each distinct value, and which of those each row has."""
    whole = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[1]}").ravel()
    _, firsts, values = np.unique(whole, return_index=True, return_inverse=True)
    return firsts, values
