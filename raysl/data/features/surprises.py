"""Whether rows to predict are unlike the labeled rows: unseen, missing or far away."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from raysl.core.rows import Floats, Matrix

if TYPE_CHECKING:
    from raysl.data.features.encoder import Encoder

KINDS = ("missing", "far from the labeled values", "of categories that the labeled rows lack")
FAR = 10.0  # standard deviations
MARGIN = 0.25  # above the share that the labeled rows lead one to expect
LOOKED_AT, FEWEST_ROWS, MOST_COLUMNS = 256, 10, 5


def shares(encoder: Encoder, X: Matrix, fitting: bool = False) -> Floats:
    """For each of `KINDS` and each input column, the share of preprocessed rows ``X``."""
    found = np.zeros((len(KINDS), encoder.layout.n_columns))
    sources = encoder.sources()
    start = len(encoder.scale)
    numbers, own = X[:, :start], sources[:start]
    widths = np.bincount(own, minlength=found.shape[1]).clip(1)
    missing = (numbers == 0).mean(axis=0) * (encoder.scale != 0)  # they were given the mean
    for kind, share in enumerate((missing, (np.abs(numbers) > FAR).mean(axis=0))):
        found[kind] = np.bincount(own, share, found.shape[1]) / widths
    for known in encoder.categories:
        counts = X[:, start : start + len(known)].sum(axis=0)
        found[0, sources[start]] = counts[known.index("")] / len(X) if "" in known else 0
        # Categories seen once tell how often new ones turn up (Good and Turing).
        found[2, sources[start]] = 1 - counts[counts > fitting].sum() / len(X)
        start += len(known)
    return found


def warnings_of(encoder: Encoder, found: Floats, n_rows: int) -> list[str]:
    if n_rows < FEWEST_ROWS:
        return []
    excess = found - (0 if encoder.usual_shares is None else encoder.usual_shares)
    worst = np.argsort(-excess, axis=None, kind="stable")[:MOST_COLUMNS]
    kinds = (*KINDS[:2], f"missing, or {KINDS[2]}")
    return [
        f"In column {encoder.layout.column_names[column]!r}, {found[kind, column]:.0%} of the "
        f"values are {kinds[kind]}. Check its type and units: the predictions may be poor."
        for kind, column in zip(*np.unravel_index(worst, found.shape), strict=True)
        if excess[kind, column] > MARGIN + 1 / np.sqrt(n_rows)
    ]
