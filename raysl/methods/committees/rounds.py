"""What the committee methods check before their rounds: the sizes, and the kind of rows."""

from __future__ import annotations

from typing import Any

from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.rows import count_bytes
from raysl.learners.matrices import as_finite
from raysl.methods.base import checks
from raysl.methods.committees.selection import PoolSize
from raysl.methods.committees.sizes import auto_growth, auto_pool_size
from raysl.methods.setup.training import Training

SAMPLE_ROWS = (2_000, 20_000)  # the least and most that "auto" means
SAMPLE_CELLS = 2**26  # in all copies of a sample; wide rows get fewer than the above


def round_sizes(params: Any, data: Training, members: int) -> tuple[PoolSize, int]:
    """``pool_size`` and ``growth`` of a method whose members pick their best candidates."""
    growth = checks.whole("growth", params.growth, words=["auto"])
    if growth == "auto":
        growth = auto_growth(len(data.y), data.pool.n_rows, data.n_classes, members)
    pool_size = checks.whole("pool_size", params.pool_size, words=["all", "auto"])
    if isinstance(pool_size, int):
        require_room(pool_size, data)
    return auto_pool_size(growth) if pool_size == "auto" else pool_size, growth


def sample_size(pool_size: Any, data: Training, copies: int = 1) -> int:
    """``pool_size`` of a method that may hold ``copies`` of every row that it draws."""
    size = checks.whole("pool_size", pool_size, words=["all", "auto"])
    if size == "auto":
        size = min(max(10 * len(data.y), SAMPLE_ROWS[0]), SAMPLE_ROWS[1])
        row_cells = max(getattr(data.X, "size", 0) // len(data.y), 1)
        size = min(size, max(SAMPLE_CELLS // (copies * row_cells), 100))
        return min(size, data.pool.n_rows)
    size = data.pool.n_rows if size == "all" else min(size, data.pool.n_rows)
    require_room(size, data, copies)
    return size


def whole_pool_size(pool_size: Any, data: Training) -> int:
    """``pool_size`` of a method that reads the whole pool where it lies, unless it is limited."""
    size = checks.whole("pool_size", pool_size, words=["all", "auto"])
    if isinstance(size, str) or size >= data.pool.n_rows:
        return data.pool.n_rows
    require_room(size, data)
    return int(size)


def require_room(size: int, data: Training, copies: int = 1) -> None:
    """Refuse a sample that the driver should not hold. Ids, labels and scores count too."""
    rows, row_bytes = min(size, data.pool.n_rows), 64 + count_bytes(data.X) // len(data.y)
    check_limit("sample_bytes", rows * row_bytes * copies, f"pool_size asks for {rows:,} rows")


def require_numbers(data: Training, method: str) -> None:
    """For a method that compares rows itself, whatever its members can take."""
    try:
        as_finite(data.X)
    except InputError:
        raise InputError(
            f"{method} compares rows with each other, so it needs numbers and no missing values. "
            'Use preprocess="auto", or encode X before the fit.'
        ) from None
