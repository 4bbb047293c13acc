"""From the ``growth`` and ``pool_size`` parameters to the sizes of a round."""

from __future__ import annotations

from typing import Any

from raysl.estimators import checks
from raysl.estimators.training import Training
from raysl.methods.selection import PoolSize
from raysl.methods.sizes import auto_growth, auto_pool_size

SAMPLE_ROWS = (2_000, 20_000)  # the least and most that "auto" means


def round_sizes(params: Any, data: Training, members: int) -> tuple[PoolSize, int]:
    """``pool_size`` and ``growth`` of a method whose members pick their best candidates."""
    growth = checks.whole("growth", params.growth, words=["auto"])
    if growth == "auto":
        growth = auto_growth(len(data.y), data.pool.n_rows, data.n_classes, members)
    pool_size = checks.whole("pool_size", params.pool_size, words=["all", "auto"])
    return auto_pool_size(growth) if pool_size == "auto" else pool_size, growth


def sample_size(pool_size: Any, data: Training) -> int:
    """``pool_size`` of a method that may learn from every row that it draws."""
    size = checks.whole("pool_size", pool_size, words=["all", "auto"])
    if size == "auto":
        size = min(max(10 * len(data.y), SAMPLE_ROWS[0]), SAMPLE_ROWS[1])
    return data.pool.n_rows if size == "all" else min(size, data.pool.n_rows)
