"""A job's inputs with a small pool. Apart from `samples`, which a prediction imports quickly."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from raysl.core.pool import Pool
from raysl.data.dataset import Dataset
from raysl.data.pool.open import open_pool
from raysl.runs.job import Job
from raysl.workflows.inputs import Inputs, load_inputs
from raysl.workflows.plan.samples import CHECKED_ROWS, EMBEDDED_ROWS, Sampled


@dataclass(eq=False)
class Loader:
    """A `raysl.workflows.inputs.Load` whose pools are small. It keeps what it left out."""

    loaded: list[tuple[Dataset, Sampled]] = field(default_factory=list)

    def __call__(self, job: Job) -> Inputs:
        inputs = load_inputs(job)
        dataset, pool = inputs.dataset, inputs.pool or Pool()
        if not (is_labeled := dataset.labeled).all():
            pool = open_pool(dataset.X.filter(~is_labeled), dataset.layout) + pool
            dataset = dataset.take(np.flatnonzero(is_labeled))
        self.loaded.append((dataset, sampled := Sampled.of(pool)))
        rows = EMBEDDED_ROWS if dataset.layout.embed else CHECKED_ROWS
        return replace(inputs, dataset=dataset, pool=replace(sampled.part(rows), weak=pool.weak))
