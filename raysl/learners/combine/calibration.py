"""Predictors that calibrate or rescale the outputs of another predictor."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.jit.probabilities import powered
from raysl.learners.combine.committee import Committee

FLOOR = 0.003  # added to probabilities, so that no class is ever ruled out


def temper(probabilities: Floats, power: float, factors: Floats | None = None) -> Floats:
    floor = FLOOR / max(1, probabilities.shape[-1] / 10)
    return powered(probabilities, floor, power, factors)


@stored("tempered")
@dataclass(frozen=True, eq=False)
class Tempered:
    """Probabilities raised to a power, and each class's multiplied by a factor."""

    predictor: Predictor
    power: float
    factors: Floats | None = None

    def predict(self, X: Matrix) -> Floats:
        return self.adjusted(self.predictor.predict(X))

    def adjusted(self, probabilities: Floats) -> Floats:
        return temper(probabilities, self.power, self.factors)

    def check(self) -> None:
        require(hasattr(self.predictor, "predict"), "a calibration to hold a predictor")
        require(isinstance(self.power, float) and 0 < self.power < 100, "a moderate power")
        if self.factors is not None:
            require_array(self.factors, "factors", np.float64, (None,))


@stored("reweighted")
@dataclass(frozen=True, eq=False)
class Reweighted:
    """Probabilities adjusted to new class shares by ``factors``, (classes,)."""

    predictor: Predictor
    factors: Floats
    power: float = 1.0

    def predict(self, X: Matrix) -> Floats:
        mass = self.predictor.predict(X) ** self.power * self.factors
        return mass / mass.sum(axis=1, keepdims=True)

    def check(self) -> None:
        require(hasattr(self.predictor, "predict"), "a prior to hold a predictor")
        require(isinstance(self.power, float) and 0 < self.power < 100, "a moderate power")
        require_array(self.factors, "factors", np.float64, (None,))


@stored("error-bars")
@dataclass(frozen=True, eq=False)
class ErrorBars:
    """A committee with a calibrated spread: ``constant + slope * standard deviation``."""

    committee: Committee
    constant: float
    slope: float

    def predict(self, X: Matrix) -> Floats:
        return self.committee.predict(X)

    def spread(self, X: Matrix) -> Floats:
        return self.with_spread(X)[:, 1]

    def with_spread(self, X: Matrix) -> Floats:
        both = self.committee.with_spread(X)
        both[:, 1] = self.constant + self.slope * both[:, 1]
        return both

    @staticmethod
    def of(committee: Committee, outputs: Floats, y: Floats) -> ErrorBars:
        """Calibrate so that held-out errors, divided by their spreads, have a mean square of 1.

        ``outputs`` is (members, rows), and ``y`` is (rows,).
        """
        mean = np.average(outputs, axis=0, weights=committee.weights)
        apart = np.sqrt(np.average((outputs - mean) ** 2, axis=0, weights=committee.weights))
        if not apart.any():
            return ErrorBars(committee, float(np.sqrt(np.mean((mean - y) ** 2))), 0.0)
        slope = float(np.sqrt(np.mean(((mean - y) / (apart + apart.mean())) ** 2)))
        return ErrorBars(committee, slope * float(apart.mean()), slope)

    def check(self) -> None:
        require(isinstance(self.committee, Committee), "error bars to hold a committee")
        require(isinstance(self.constant, float) and isinstance(self.slope, float), "numbers")


@stored("exponentiated")
@dataclass(frozen=True, eq=False)
class Exponentiated:
    """Inverts a log transform of the target, capped to avoid overflow far from the data."""

    predictor: Predictor
    constants: Floats  # the origin, a factor, and the largest logarithm

    def predict(self, X: Matrix) -> Floats:
        origin, factor, ceiling = self.constants
        return origin + factor * np.exp(np.minimum(self.predictor.predict(X), ceiling))

    def check(self) -> None:
        require(hasattr(self.predictor, "predict"), "a target transform to hold a predictor")
        require_array(self.constants, "constants", np.float64, (3,))
