"""What a committee member is: a learner, the job that fits it, and the predictor that results."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix, take_columns
from raysl.core.stored import require, require_array, stored


class Predictor(Protocol):
    """A fitted, immutable model. A row's output never depends on other rows in the batch."""

    def predict(self, X: Matrix) -> Floats:
        """Class probabilities, (rows, classes), or regression values, (rows,).

        ``X`` is (rows, features). Check its width here: compiled kernels do not check bounds.
        """


class Learner(Protocol):
    """A recipe for members: a frozen dataclass whose ``fit`` is a pure function."""

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Predictor | None = None,
    ) -> Predictor:
        """Fit on class codes below ``n_classes``, or on values when that is 0.

        ``X`` is (rows, features); ``y`` and ``weights`` are (rows,). Classes may be absent from
        ``y``, even all but one. Arrays may be read-only. Online learners start from the
        ``previous`` predictor; the others ignore it.
        """


@stored("member")
@dataclass(frozen=True, eq=False)
class Member:
    """A predictor and the columns that it sees (None for all)."""

    predictor: Predictor
    columns: Ints | None = None

    def predict(self, X: Matrix) -> Floats:
        in_place = getattr(self.predictor, "predict_columns", None)  # saves copying the columns
        if in_place and self.columns is not None and isinstance(X, np.ndarray):
            return in_place(X, self.columns)
        return self.predictor.predict(take_columns(X, self.columns))

    def check(self) -> None:
        require(hasattr(self.predictor, "predict"), "a member to hold a predictor")
        if self.columns is not None:
            require_array(self.columns, "columns", np.integer, (None,), below=2**31)


@dataclass(frozen=True, eq=False)
class FitJob:
    """All the inputs of one member's fit, so that any worker can run it.

    ``X`` is (rows, features); ``y`` and ``weights`` are (rows,).
    """

    learner: Learner
    X: Matrix
    y: NDArray[Any]
    n_classes: int
    seed: int
    columns: Ints | None = None
    weights: Floats | None = None
    previous: Member | None = None

    def __call__(self) -> Member:
        predictor = self.learner.fit(
            take_columns(self.X, self.columns),
            self.y.copy(),  # members that shared one array would be serialised differently
            n_classes=self.n_classes,
            seed=self.seed,
            weights=self.weights,
            previous=self.previous and self.previous.predictor,
        )
        return Member(predictor, self.columns)
