"""Canonical correlation analysis of two views, for the rows that it is given."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.core.rows import Floats

RIDGE = 0.1  # regularisation, as a share of a view's mean variance


def canonical_projections(first: Any, second: Any, count: int) -> tuple[Floats, Floats, Floats]:
    """Project two views, each (rows, features), onto up to ``count`` canonical pairs.

    Returns both projections, (rows, pairs) with unit variance, and the correlations, (pairs,).
    """
    a, b = _whitened(first), _whitened(second)
    left, strengths, right = np.linalg.svd(a.T @ b, full_matrices=False)
    count = min(count, int((strengths > 1e-9).sum()))
    a, b = a @ left[:, :count], b @ right[:count].T
    a, b = a / a.std(axis=0), b / b.std(axis=0)
    return a, b, (a * b).mean(axis=0)


def _whitened(X: Any) -> Floats:
    """The principal components, each divided by its spread. ``X`` may be sparse and wide."""
    X = X.astype(np.float64)
    if X.shape[1] > X.shape[0]:  # the same components, from the smaller side
        gram = X @ X.T
        gram = gram.toarray() if hasattr(gram, "toarray") else gram
        gram -= gram.mean(axis=0)
        squares, vectors = np.linalg.eigh(gram - gram.mean(axis=1, keepdims=True))
        components = vectors * np.sqrt(squares.clip(0))
    else:
        X = X.toarray() if hasattr(X, "toarray") else X
        X = X - X.mean(axis=0)
        squares, vectors = np.linalg.eigh(X.T @ X)
        components = X @ vectors
    kept = squares > 1e-10 * squares.max()
    return components[:, kept] / np.sqrt(squares[kept] + RIDGE * squares.sum() / max(kept.sum(), 1))
