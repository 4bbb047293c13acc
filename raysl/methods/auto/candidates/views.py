"""A candidate on reshaped columns. The pool's sample helps to shape them, if the fold has one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import stack_rows
from raysl.learners.linear.projection import NormalScores, Projection, Transformed
from raysl.learners.linear.reshaping import BOUND, Unskewed, with_residuals
from raysl.methods.auto.candidates.base import Candidate, FoldData
from raysl.methods.auto.inputs import Bounded


def _bounded(rows: Any) -> Bounded:
    """A row that breaks a relation which all the labeled ones keep has a huge residual."""
    reach = np.abs(rows).max(axis=0).clip(BOUND).astype(np.float32)
    return Bounded(-reach, reach)


STEPS: dict[str, tuple[Callable[[Any], Any], ...]] = {
    "columns": (),
    "ranks": (NormalScores.of,),
    "power": (Unskewed.of,),
    "residuals": (Unskewed.of, with_residuals, _bounded),
}


@dataclass(frozen=True)
class Viewed:
    view: str  # one of `STEPS`, or "axes" for the leading principal axes
    candidate: Candidate
    n_axes: int = 32

    def fit(self, fold: FoldData) -> Predictor:
        if self.view == "columns":
            return self.candidate.fit(fold)
        count, transforms = len(fold.y), []
        rows = fold.X if fold.pool is None else stack_rows([fold.X, fold.pool])

        def axes(rows: Any) -> Projection:
            found = fold.axes or Projection.principal(rows, self.n_axes, fold.seed)
            return found.first(min(self.n_axes, rows.shape[0]))

        for step in STEPS.get(self.view, (axes,)):
            transforms.append(step(rows))
            rows = transforms[-1](rows)
        fold = replace(fold, X=rows[:count], axes=None)
        model = self.candidate.fit(fold if fold.pool is None else replace(fold, pool=rows[count:]))
        for transform in reversed(transforms):
            model = Transformed(transform, model)
        return model
