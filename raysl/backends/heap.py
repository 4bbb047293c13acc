"""Keeps the C allocator from handing a scan's memory back to the system after every block."""

from __future__ import annotations

from functools import cache

import numpy as np

SPARE_BYTES = 16 * 2**20


@cache
def keep_freed_memory() -> None:
    """glibc keeps up to twice the largest block that was ever freed, so free a large one.

    Otherwise each block's temporary arrays fault their pages in anew, which took over a quarter
    of a scan's time. The block is never touched, and other allocators ignore it.
    """
    np.empty(SPARE_BYTES, np.uint8)
