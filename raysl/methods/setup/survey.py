"""The rows from which scales and projections are learned. They depend on the pool alone."""

from __future__ import annotations

import numpy as np

from raysl.backends.local import LocalBackend
from raysl.core.backend import Backend
from raysl.core.pool import Pool, Sample
from raysl.core.rows import Matrix
from raysl.core.seeds import keyed_rng
from raysl.data.pool.samples import read_rows, uniform_ids
from raysl.schema.layout import Layout

ROWS, CELLS = (500, 20_000), 2**22
# So that it costs no pass, only a few contiguous runs of a large pool are read.
UNIFORM_CELLS, RUNS = 2**27, 50


def survey_of(
    pool: Pool, layout: Layout, backend: Backend | None = None, most: int = ROWS[1]
) -> list[Matrix]:
    """Before preprocessing."""
    width = 100 if layout.is_sparse else sum(layout.widths) or layout.n_columns
    size = min(int(np.clip(CELLS // width, *ROWS)), pool.n_rows, most)
    if ("survey", size) not in pool.samples:
        if pool.n_rows * width <= UNIFORM_CELLS or pool.n_rows < 2 * size:
            ids = uniform_ids(pool.n_rows, size, keyed_rng("survey"))
        else:
            starts = np.linspace(0, pool.n_rows - size // RUNS, RUNS).astype(np.int64)
            ids = (starts[:, None] + np.arange(size // RUNS)).ravel()
        pool.samples["survey", size] = Sample(ids, read_rows(pool, ids, backend or LocalBackend()))
    return list(pool.samples["survey", size].parts)
