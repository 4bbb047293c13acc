"""What a fit returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.storage.model import Model
from raysl.storage.record import FitRecord


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Outputs for labeled rows, each from a model that was not trained on that row."""

    rows: Ints
    outputs: Floats
    has_seen_class: NDArray[np.bool_]  # whether that model had any row of the same class


@dataclass(frozen=True, eq=False)
class FitResult:
    model: Model
    record: FitRecord
    initial: dict[str, Any]  # what the watcher measured before the first round
    held_out: HeldOut | None  # of a method that cross-validates
    sample: Matrix  # pool rows as the model sees them, for a run that reports
    backend: dict[str, Any]  # its name, CPUs and counts of calls
    sample_seconds: float
