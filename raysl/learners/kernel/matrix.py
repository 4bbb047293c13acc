"""A kernel matrix that is computed only as far as a solver reads it, in bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.jit.lanes import LANES
from raysl.jit.simd import padded
from raysl.learners.kernel.expansion import Kernel
from raysl.learners.matrices import require_finite

CACHE_BYTES = 2**28
BATCH = 4 * LANES  # the most rows read at a time, and so the least that are kept


class KernelRows:
    """Row ``i`` is ``values[slots[i]]``, padded to whole lanes, unless its slot is negative."""

    def __init__(self, compute: Callable[[Ints], Floats], diagonal: Floats) -> None:
        self.compute, count = compute, len(diagonal)
        self.width = padded(count)
        room = min(count, max(BATCH, CACHE_BYTES // (8 * self.width)))
        self.values = np.empty((room, self.width))
        self.diagonal = np.pad(diagonal, (0, self.width - count))
        self.slots = np.full(count, -1)  # where each row is kept
        self.owners = np.full(room, -1)
        self.used = np.full(room, -1)  # when each slot was last read
        self.clock = np.zeros(1, np.int64)

    @staticmethod
    def of(function: Kernel, X: Any) -> KernelRows:
        X = X.astype(np.float64, copy=False)
        diagonal = function.diagonal(X)
        require_finite(diagonal)
        return KernelRows(lambda rows: function(X[rows], X), diagonal)

    def part(self, members: Ints) -> KernelRows:
        """The matrix of some of the rows, which takes its values from this one."""
        return KernelRows(
            lambda rows: self.read(members[rows]).take(members, axis=1), self.diagonal[members]
        )

    def fetch(self, rows: Ints) -> None:
        """Compute ``rows``, evicting the least recently read ones."""
        slots, count = np.argsort(self.used, kind="stable")[: len(rows)], len(self.slots)
        dropped = self.owners[slots]
        self.slots[dropped[dropped >= 0]] = -1
        self.values[slots, :count], self.values[slots, count:] = self.compute(rows), 0
        self.slots[rows], self.owners[slots], self.used[slots] = slots, rows, self.clock[0]

    def read(self, rows: Ints) -> Floats:
        """Up to BATCH distinct rows."""
        slots = self.slots[rows]
        if slots.min() < 0:
            self.clock += 1
            self.used[slots[slots >= 0]] = self.clock[0]
            self.fetch(rows[slots < 0])
        return self.values[self.slots[rows]]

    def times(self, coef: Floats) -> Floats:
        """The kernel matrix times ``coef``."""
        total, support = np.zeros(self.width), np.flatnonzero(coef)
        for start in range(0, len(support), BATCH):
            rows = support[start : start + BATCH]
            total += np.einsum("i,ij->j", coef[rows], self.read(rows))
        return total
