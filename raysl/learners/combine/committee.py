"""The predictor that most methods end in: a weighted mean of members."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.learners.combine.sharing import outputs_of
from raysl.learners.trees.forest import fuse


@stored("committee")
@dataclass(frozen=True, eq=False)
class Committee:
    members: tuple[Predictor, ...]
    weights: Floats | None = None  # (members,); equal when None
    vote: bool = False  # count each member's top class, not its probabilities

    def outputs(self, X: Matrix) -> Floats:
        """Every member's output: (members, rows, classes) or (members, rows)."""
        return np.stack(list(outputs_of(self.members, X)))

    @cached_property
    def _fused(self) -> Predictor | None:
        return fuse(self.members) if self.weights is None and not self.vote else None

    def predict(self, X: Matrix) -> Floats:
        if self._fused is not None and isinstance(X, np.ndarray):
            return self._fused.predict(X)
        return self._mean(outputs_of(self.members, X))

    def _mean(self, outputs: Iterable[Floats]) -> Floats:
        weights = np.ones(len(self.members)) if self.weights is None else self.weights
        total: Floats | float = 0.0
        for output, weight in zip(outputs, weights, strict=True):
            if self.vote:
                output = np.eye(output.shape[1])[output.argmax(axis=1)]
            total += output if weight == 1 else weight * output
        return np.asarray(total / weights.sum())

    def with_spread(self, X: Matrix) -> Floats:
        """For regression, (rows, 2): the prediction, and the members' standard deviation."""
        outputs = self.outputs(X)
        mean = self._mean(outputs)
        return np.column_stack([mean, np.sqrt(self._mean((outputs - mean) ** 2))])

    def spread(self, X: Matrix) -> Floats:
        return self.with_spread(X)[:, 1]

    def check(self) -> None:
        require(
            len(self.members) and all(hasattr(member, "predict") for member in self.members),
            "a committee to hold predictors",
        )
        if self.weights is not None:
            require_array(self.weights, "weights", np.floating, (len(self.members),))
            require(self.weights.sum() > 0, "the members' weights to have a positive sum")
