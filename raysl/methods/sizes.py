"""What ``"auto"`` means for CoBC's ``growth`` and ``pool_size``. It depends on the data alone."""

from __future__ import annotations


def auto_growth(labeled: int, pool_rows: int, n_classes: int, members: int) -> int:
    """Rows that each member picks in a round. Independent of ``max_iter``, so that a shorter
    run is the start of a longer one."""
    return max(n_classes, min(labeled // 2, pool_rows // 16) // members)


def auto_pool_size(growth: int) -> int:
    return max(100, 10 * growth)
