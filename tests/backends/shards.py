"""A shard of made-up rows, for tests of the backends."""

from dataclasses import dataclass

import numpy as np

from raysl.core.rows import Rows


@dataclass(frozen=True)
class Shard:
    index: int
    rows: int = 30_000  # enough for Ray to keep them in its object store
    log: str | None = None  # a file that gets a line for each read
    claimed_bytes: int | None = None

    @property
    def key(self):
        return f"{self.index}/{self.rows}/{self.log}"

    @property
    def n_bytes(self):
        return self.claimed_bytes or self.rows * 40

    def values(self):
        return np.random.default_rng(self.index).integers(9, size=(self.rows, 4))

    def read(self):
        if self.log:
            with open(self.log, "a") as file:
                file.write(f"{self.index}\n")
        for part in np.array_split(np.arange(self.rows), 2):
            yield Rows(part, self.values()[part])


def total(blocks):
    return sum(int(rows.X.sum()) for rows in blocks)
