"""Least squares through the Gram matrix, for as long as that is exact enough."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats
from raysl.jit.simd import add_multiple, dot, inner, tight

# Singular values below this share of the largest are dropped. NumPy's default keeps directions
# that are only rounding noise, and no two solvers agree on those.
RCOND = 1e-10
_TOLERANCE = 1e-9
_WORST_CONDITION = 1e14  # of the Gram matrix; past it, refinement may not converge


@tight
def factor(gram: Floats, reciprocals: Floats) -> int:
    """Overwrite ``gram``, which is L D L', with the inverse of L. ``reciprocals`` gets 1 / D.

    Returns how often to solve, each time for the residual, or 0 if only an SVD will do. Rows may
    be padded with zeros: they are always worked on whole, which vectorises.
    """
    k = len(reciprocals)
    trace = inverse_trace = 0.0
    for j in range(k):
        trace += gram[j, j]
    for j in range(k):
        row = gram[j]
        if not row[j] > 0:
            return 0
        reciprocals[j] = 1 / row[j]
        for i in range(j + 1, k):
            multiple = -row[i] * reciprocals[j]
            add_multiple(multiple, row, gram[i])
            gram[i, j] = multiple
        for i in range(j, k):
            row[i] = i == j
    for j in range(k):
        inverse_trace += dot(gram[j], gram[j], gram.shape[1]) * reciprocals[j]
    condition = trace * inverse_trace  # an upper bound
    if not condition < _WORST_CONDITION:
        return 0
    # Each pass shrinks the error by about the condition number times the rounding unit.
    passes, error = 1, condition * 1e-16
    while error > _TOLERANCE:
        passes, error = passes + 1, error * condition * 1e-16
    return passes


@inner
def add_solution(inverse: Floats, reciprocals: Floats, right: Floats, solution: Floats) -> None:
    """Add to ``solution`` the x for which ``gram @ x == right``, given what `factor` left."""
    for j in range(len(reciprocals)):
        add_multiple(dot(inverse[j], right, len(right)) * reciprocals[j], inverse[j], solution)


def least_squares(columns: Floats, targets: Floats) -> Floats:
    """``pinv(columns.T, RCOND) @ targets``."""
    inverse, reciprocals = columns @ columns.T, np.empty(len(columns))
    passes = factor(inverse, reciprocals)
    if not passes:
        return np.asarray(np.linalg.lstsq(columns.T, targets, rcond=RCOND)[0], np.float64)
    solution = np.zeros((len(columns), targets.shape[1]))
    for _ in range(passes):
        right = columns @ (targets - columns.T @ solution)
        solution += inverse.T @ (reciprocals[:, None] * (inverse @ right))
    return solution
