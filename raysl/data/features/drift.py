"""Whether the pool looks unlike the labeled rows, as after a change of units or of source."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Matrix, is_sparse
from raysl.data.features.encoder import Encoder
from raysl.schema.names import listing

_MAX_ROWS, _MAX_COLUMNS = 1000, 512
_FALSE_ALARMS = 1e-4  # the chance of a warning, over all columns, for rows of one distribution
_MIN_GAP = 0.35  # a smaller difference may be real, but other class shares alone can cause it


def drifted_columns(labeled: Matrix, pool: Matrix) -> list[int]:
    """Compare preprocessed rows column by column, by the Kolmogorov-Smirnov distance."""
    are_sparse = is_sparse(labeled) and is_sparse(pool)
    a, b = _of_sparse(labeled, pool) if are_sparse else (_numbers(labeled), _numbers(pool))
    if a is None or b is None or min(len(a), len(b)) < 5 or a.shape[1] != b.shape[1]:
        return []
    columns = _spread(a.shape[1], _MAX_COLUMNS)
    chance = np.log(2 * len(columns) / _FALSE_ALARMS) / 2 * (1 / len(a) + 1 / len(b))
    alike = _surely_alike(*(np.sort(rows.T[columns], axis=1) for rows in (a, b)))
    gaps = np.zeros(len(columns))
    gaps[~alike] = [_gap(a[:, j], b[:, j]) for j in columns[~alike]]
    return [columns[j] for j in np.argsort(-gaps) if gaps[j] > max(_MIN_GAP, np.sqrt(chance))]


def drift_warning(labeled: Matrix, pool: Matrix, encoder: Encoder) -> str | None:
    if not (worst := drifted_columns(labeled, pool)):
        return None
    if is_sparse(labeled):
        where = "the number or size of a row's values"
    else:
        names = encoder.layout.column_names
        found = list(dict.fromkeys(names[j] for j in encoder.sources()[worst]))
        where = f"column{'s' * (len(found) > 1)} {listing(found, 5)}"
    return (
        f"The pool looks unlike the labeled rows in {where}. Check units, missing values and "
        "where the rows came from: pseudo-labels from another population can make a model worse."
    )


def _spread(n: int, most: int) -> NDArray[np.int64]:
    return np.linspace(0, n - 1, min(n, most)).round().astype(np.int64)


def _of_sparse(labeled: Matrix, pool: Matrix) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each row, how many of its columns another labeled row fills, and its size.

    Another row, because a vocabulary from the labeled rows holds every word of theirs. That also
    moves the sizes a little, so these count only where they differ as units do.
    """
    a, b = (X[_spread(X.shape[0], _MAX_ROWS)] for X in (labeled, pool))
    filled = np.bincount(a.indices, minlength=a.shape[1])
    shared = [(X != 0) @ (filled > itself).astype(np.int64) for X, itself in ((a, 1), (b, 0))]
    sizes = [np.asarray(abs(X).sum(axis=1)).ravel() for X in (a, b)]
    low, high = sorted(float(np.median(size)) if len(size) else 0.0 for size in sizes)
    if high <= 2 * low:
        return shared[0][:, None], shared[1][:, None]
    return np.column_stack([shared[0], sizes[0]]), np.column_stack([shared[1], sizes[1]])


def _numbers(X: Matrix) -> NDArray[Any] | None:
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf":
        return X[_spread(len(X), _MAX_ROWS)]
    return None


def _surely_alike(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.bool_]:
    """The sorted columns whose quantiles interleave so closely that the gap is at most 0.3."""
    alike, steps = np.ones(len(a), bool), np.arange(6, 20)
    for one, other in (a, b), (b, a):
        above = one[:, steps * one.shape[1] // 20] >= other[:, (steps - 5) * other.shape[1] // 20]
        alike &= above.all(axis=1) & np.isfinite(one[:, [0, -1]]).all(axis=1)
    return alike


def _gap(a: NDArray[Any], b: NDArray[Any]) -> float:
    a, b = (np.sort(values[np.isfinite(values)].astype(np.float64)) for values in (a, b))
    if not (len(a) and len(b)):
        return float(len(a) != len(b) and max(len(a), len(b)) > 0)
    slack = 0.02 * a.std() + 1e-6 * abs(a).max()  # so that rounding does not part equal values
    return ks_distance(a, b, slack)


def ks_distance(a: NDArray[Any], b: NDArray[Any], slack: float) -> float:
    """Kolmogorov and Smirnov's, of sorted samples. Values within ``slack`` count as tied."""

    def lead(one: NDArray[Any], other: NDArray[Any]) -> float:
        behind = np.searchsorted(other, one + slack, "right") / len(other)
        return float((np.arange(1, len(one) + 1) / len(one) - behind).max())

    return max(lead(a, b), lead(b, a))
