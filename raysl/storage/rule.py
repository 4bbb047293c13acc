"""The rule that a calibrated model carries: which rows to accept, and what holds the truth."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.rows import Floats
from raysl.core.stored import require, require_array, stored
from raysl.ensemble import tags


@stored("acceptance")
@dataclass(frozen=True, eq=False)
class Acceptance:
    threshold: float
    positive: int | None

    def judged(self, output: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """Each row's confidence, and whether it is of the kind to accept."""
        is_positive = output.argmax(axis=1) == self.positive
        return output.max(axis=1), is_positive | (self.positive is None)

    def __call__(self, output: Floats) -> NDArray[np.bool_]:
        scores, wanted = self.judged(output)
        return np.asarray((scores >= self.threshold) & wanted)

    def check(self) -> None:
        require(isinstance(self.threshold, float), "a threshold")
        require(isinstance(self.positive, int | None), "the code of a class")


@stored("tag-acceptance")
@dataclass(frozen=True, eq=False)
class TagAcceptance(Acceptance):
    """Of a row's tags as a whole or, with ``positive``, of that one."""

    lean: Floats | None = None  # the model's

    def judged(self, output: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        if self.positive is None:
            return tags.confidence(output, self.lean), np.ones(len(output), bool)
        return output[:, self.positive], tags.given(output)[:, self.positive]


@stored("intervals")
@dataclass(frozen=True, eq=False)
class Intervals:
    """Conformal intervals in units of the spread, calibrated for each bin of predictions."""

    cuts: Floats  # (n_bins - 1,) the predictions at which bins meet
    factors: Floats  # (n_bins,) half-widths, in units of the spread
    floor: float  # added to the spread

    def __call__(self, values: Floats, spread: Floats) -> Floats:
        """The lower and upper ends, (rows, 2)."""
        margin = self.factors[np.searchsorted(self.cuts, values)] * (spread + self.floor)
        return np.column_stack([values - margin, values + margin])

    def check(self) -> None:
        require_array(self.cuts, "cuts", np.float64, (None,))
        require_array(self.factors, "factors", np.float64, (len(self.cuts) + 1,))
        require(isinstance(self.floor, float), "a floor")


@stored("class-sets")
@dataclass(frozen=True, eq=False)
class ClassSets:
    """A row's set holds its likeliest class, and any other of at least this probability."""

    least: float

    def __call__(self, output: Floats) -> NDArray[np.bool_]:
        is_top = np.arange(output.shape[1]) == output.argmax(axis=1)[:, None]
        return np.asarray((output >= self.least) | (is_top & ~np.isnan(output)))

    def listed(self, output: Floats, classes: NDArray[Any]) -> pa.Array:
        """Each row's classes, the likeliest first."""
        sizes, order = self(output).sum(axis=1), np.argsort(-output, axis=1, kind="stable")
        codes = order[np.arange(output.shape[1]) < sizes[:, None]]
        starts = pa.array(np.r_[0, sizes.cumsum()], pa.int32())
        return pa.ListArray.from_arrays(starts, pa.array(classes).take(codes))

    def check(self) -> None:
        require(isinstance(self.least, float), "a least probability")


@stored("tag-sets")
@dataclass(frozen=True, eq=False)
class TagSets(ClassSets):
    """A row's set holds its predicted tags, and any other of at least this probability."""

    def __call__(self, output: Floats) -> NDArray[np.bool_]:
        return np.asarray((output >= self.least) | tags.given(output))


@stored("profile")
@dataclass(frozen=True, eq=False)
class Profile:
    """What is compared of two samples of rows, to tell whether they are alike."""

    top: Floats  # (rows,): the confidence, or the predicted value
    by_class: Any  # (classes,): the rows predicted as each, or None for regression
    columns: NDArray[np.float32]  # (some encoded columns, rows), each sorted

    def check(self) -> None:
        require_array(self.top, "top", np.float64, (None,))
        require_array(self.columns, "columns", np.float32, (None, len(self.top)))
        if self.by_class is not None:
            require_array(self.by_class, "by_class", np.int64, (None,))


@stored("rule")
@dataclass(frozen=True, eq=False)
class Rule:
    acceptance: Acceptance | None
    intervals: Intervals | None
    sets: ClassSets | None
    checked: Profile  # of the rows that it was calibrated on
    promise: dict[str, Any]  # as JSON values, with its sentences under "text"

    def check(self) -> None:
        require(isinstance(self.acceptance, Acceptance | None), "a rule of acceptance")
        require(isinstance(self.intervals, Intervals | None), "intervals")
        require(isinstance(self.sets, ClassSets | None), "sets of classes")
        require(isinstance(self.checked, Profile) and isinstance(self.promise, dict), "a promise")
