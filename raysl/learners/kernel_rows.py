"""A kernel matrix that is computed only as far as a solver reads it, in bounded memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.learners.expansion import Kernel
from raysl.learners.lanes import LANES
from raysl.learners.matrices import require_finite

CACHE_BYTES = 2**28


class KernelRows:
    """Row ``i`` is ``values[slots[i]]``, padded to whole lanes, unless its slot is negative."""

    def __init__(self, function: Kernel, X: Any) -> None:
        self.function, self.X = function, X.astype(np.float64, copy=False)
        count = X.shape[0]
        self.width = -(-count // LANES) * LANES
        room = min(count, max(4 * LANES, CACHE_BYTES // (8 * self.width)))
        self.values = np.zeros((room, self.width))
        self.diagonal = np.zeros(self.width)
        self.diagonal[:count] = function.diagonal(self.X)
        require_finite(self.diagonal)
        self.slots = np.full(count, -1)  # where each row is kept
        self.owners = np.full(room, -1)
        self.used = np.full(room, -1)  # when each slot was last read
        self.clock = np.zeros(1, np.int64)

    def fetch(self, rows: Ints) -> None:
        """Compute ``rows`` in place of those that were read longest ago."""
        slots = np.argsort(self.used, kind="stable")[: len(rows)]
        dropped = self.owners[slots]
        self.slots[dropped[dropped >= 0]] = -1
        self.values[slots, : len(self.slots)] = self.function(self.X[rows], self.X)
        self.slots[rows], self.owners[slots], self.used[slots] = slots, rows, self.clock[0]

    def times(self, coef: Floats) -> Floats:
        """The kernel matrix times ``coef``."""
        total, support = np.zeros(self.width), np.flatnonzero(coef)
        for start in range(0, len(support), 4 * LANES):
            rows = support[start : start + 4 * LANES]
            self.clock += 1
            self.used[self.slots[rows][self.slots[rows] >= 0]] = self.clock[0]
            if len(missing := rows[self.slots[rows] < 0]):
                self.fetch(missing)
            total += (coef[rows, None] * self.values[self.slots[rows]]).sum(axis=0)
        return total
