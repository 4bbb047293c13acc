"""Scales that are taken from the pool, and are one for the columns that share a unit.

Standardising pixels or spectra one by one blows up the noise of those that hardly vary.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix
from raysl.data.features.encoder import Encoder

FEWEST_COLUMNS, FEWEST_IN_VECTOR = 50, 16
TAILS = 0.005  # left out of a column's spread at each end, so that outliers do not crush the rest


def rescaled(encoder: Encoder, X: Matrix) -> Encoder:
    """``X`` is the conformed rows that ``encoder`` was fitted on."""
    if encoder.raw or not len(encoder.scale):
        return encoder
    if encoder.layout.is_sparse:
        return replace(encoder, scale=np.full(len(encoder.scale), encoder.scale.min()), shared=True)
    numbers = np.sort(encoder.structured(X)[:, : len(encoder.scale)].T, axis=1)
    cut, varies = int(TAILS * numbers.shape[1]), encoder.scale > 0
    inner = numbers.clip(numbers[:, [cut]], numbers[:, [-1 - cut]]).std(axis=1, dtype=np.float64)
    scale = encoder.scale / np.where(inner > 0.01, inner, 1)
    spread = np.where(varies, 1 / np.where(varies, encoder.scale, 1), 0)
    ranges, count = (numbers[:, -1] - numbers[:, 0]) * spread, 0
    for group, is_vector in _groups(encoder):
        varying = group[varies[group]]
        if len(varying) and (
            is_vector or _alike(encoder.center[varying], spread[varying], ranges[varying])
        ):
            top = spread[varying].max()
            scale[group] = 1 / (top * np.sqrt(np.mean(np.square(spread[varying] / top))))
            count += len(group)
    return replace(encoder, scale=scale, shared=2 * count > encoder.n_structured)


def _groups(encoder: Encoder) -> list[tuple[Ints, bool]]:
    """The outputs of each embedding, and those of all plain numbers."""
    sources, columns = encoder.sources()[: len(encoder.scale)], encoder.layout.columns()
    plain = np.flatnonzero([columns[at][1] == "number" for at in sources])
    vectors = [
        at for at, (_, kind, n) in enumerate(columns) if kind == "vector" and n >= FEWEST_IN_VECTOR
    ]
    groups = [(np.flatnonzero(sources == at), True) for at in vectors]
    return groups + [(plain, False)] * (len(plain) >= FEWEST_COLUMNS)


def _alike(means: Floats, spreads: Floats, ranges: Floats) -> bool:
    """Most columns span about the same range, or they are principal components."""
    falling = (np.diff(spreads) < 0.05 * spreads[1:]).all() and (
        np.abs(means) < 0.2 * spreads
    ).all()
    return bool(np.median(ranges) >= 0.4 * ranges.max() or falling)
