"""What ``"auto"`` means for CoBC's ``growth`` and ``pool_size``. It depends on the data alone.

docs/benchmarks/pool-sizes.md has the measurements behind the numbers.
"""

from __future__ import annotations

# The default ``max_iter``. Sizes ignore the actual one, so a short run is the start of a long one.
ROUNDS = 10
PICKS_A_LABEL = 20
QUICK_PICKS = 5_000  # neighbour members' cost grows with the square of the picks
POOL_SHARE = 0.6  # as in the thesis: the remaining rows have low confidence
# Fewer candidates give more wrong picks. More give confident picks that add no information.
CANDIDATES_A_PICK = 10


def auto_growth(labeled: int, pool_rows: int, n_classes: int, members: int) -> int:
    """Rows that each member picks in a round."""
    picks = min(PICKS_A_LABEL * labeled, max(QUICK_PICKS, labeled), POOL_SHARE * pool_rows)
    return max(n_classes, int(picks) // (ROUNDS * members))


def auto_pool_size(growth: int) -> int:
    return max(100, CANDIDATES_A_PICK * growth)
