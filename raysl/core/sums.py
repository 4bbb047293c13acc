"""Sums over a pool that do not depend on how it is cut into files, shards or blocks.

Floating-point sums change with their order. Sums of whole numbers do not, so each row's terms are
rounded to a fixed point first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.core.rows import Floats, Ints, Matrix, is_sparse

EXACT_ROWS = 2**13  # with terms below 2**40, their float64 sum is exact in any order


def fixed(values: Matrix, bits: int) -> Matrix:
    """Round ``values * 2**bits`` to whole numbers. Sparse input stays sparse."""
    if is_sparse(values):
        whole = values.copy()
        whole.data = fixed(whole.data, bits)
        return whole
    return np.rint(np.asarray(values, np.float64) * 2.0**bits)


def products(A: Matrix, B: Floats) -> Ints:
    """The exact ``A.T @ B``, (a, b), of whole numbers whose products are below 2**40.

    ``A`` is (rows, a) and may be sparse. ``B`` is (rows, b).
    """
    parts = (slice(start, start + EXACT_ROWS) for start in range(0, max(len(B), 1), EXACT_ROWS))
    return np.asarray(sum((A[part].T @ B[part]).astype(np.int64) for part in parts))


def add(a: Any, b: Any) -> Any:
    """The sum of arrays, or of equally shaped tuples of them."""
    return tuple(map(add, a, b)) if isinstance(a, tuple) else a + b
