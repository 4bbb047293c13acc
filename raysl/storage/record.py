"""What a model file holds beside the model: how it was trained."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.data.labels.known_rows import KnownRows
from raysl.learners.matrices import require_points


@stored("examples")
@dataclass(frozen=True, eq=False)
class Examples:
    """Labeled rows as the model's encoder has them, against which a row is explained."""

    X: Matrix
    y: NDArray[Any]
    ids: list[Any]  # or the rows' places in their table

    def check(self) -> None:
        require_points(self.X, "the examples")
        if getattr(self.y, "ndim", 1) == 2:
            require_array(self.y, "y", np.bool_, (self.X.shape[0], None))
        else:
            require_array(self.y, "y", np.number, self.X.shape[:1])
        require(isinstance(self.ids, list) and len(self.ids) == len(self.y), "an id an example")


@dataclass(frozen=True, eq=False)
class FitRecord:
    """The names of its fields are part of the model file's format."""

    history: list[dict[str, Any]]
    labels: dict[str, NDArray[Any]]  # the pseudo-labels: row, in_X, label, round, member, score
    termination_condition: str
    labeled_rows: int
    unlabeled_rows: int
    details: dict[str, Any]  # the method's further fitted attributes, as JSON values
    known: KnownRows  # the rows that a person has seen, encoded by `Encoder.main`
    labeled_by_class: Ints | None = None
    anchors: Floats | None = None  # see `raysl.ensemble.label_shift.anchors`
    examples: Examples | None = None
    weakly_known: KnownRows | None = None  # the rows whose weak labels it learned from
    # These are set when it is saved.
    method: str = ""
    task: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    raysl: str = ""

    @property
    def pseudo_labeled_rows(self) -> int:
        return self.history[-1]["pseudo_labeled_rows"] if self.history else 0
