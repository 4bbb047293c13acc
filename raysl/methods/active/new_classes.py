"""Insert classes first named by the oracle into the sorted class order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.method import Outcome
from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.learners.combine.committee import Committee
from raysl.methods.setup.training import Training


@stored("reordered")
@dataclass(frozen=True, eq=False)
class Reordered:
    predictor: Predictor
    order: Ints

    def predict(self, X: Matrix) -> Floats:
        return self.predictor.predict(X)[:, self.order]

    def check(self) -> None:
        require(hasattr(self.predictor, "predict"), "a reordering to hold a predictor")
        require_array(self.order, "order", np.int64, (None,), below=len(self.order))


def with_new_classes(
    outcome: Outcome, data: Training, found: tuple[Any, ...]
) -> tuple[Outcome, Training]:
    assert data.classes is not None
    names = [*data.classes.tolist(), *found]
    classes, codes = np.unique(
        np.array(names, object if data.classes.dtype == object else None), return_inverse=True
    )
    order = np.argsort(codes)

    def recounted(record: dict[str, Any]) -> dict[str, Any]:
        counts = record["accepted_by_class"] + [0] * len(found)
        return record | {"accepted_by_class": [counts[at] for at in order]}

    outcome = replace(
        outcome,
        model=Committee(tuple(Reordered(member, order) for member in outcome.state.members)),
        history=list(map(recounted, outcome.history)),
        labels=outcome.labels | {"label": codes[outcome.labels["label"]]},
    )
    return outcome, replace(data, labeled=replace(data.labeled, classes=classes, y=codes[data.y]))
