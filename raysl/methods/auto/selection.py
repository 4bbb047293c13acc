"""Judging the candidates on the real labels: the blend, and whether the pool earns a place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints
from raysl.core.stored import stored
from raysl.learners.calibration import ErrorBars, Tempered, temper
from raysl.learners.committee import Committee
from raysl.methods.auto import blend

EVIDENCE = 0.5  # standard errors by which the pool must lower the held-out squared error


@stored("auto-trial")
@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate fitted on all the labels, and what its folds said of their held-out rows."""

    name: str
    uses_pool: bool
    predictor: Predictor
    outputs: Floats

    @staticmethod
    def calibrated(
        name: str, uses_pool: bool, predictor: Predictor, outputs: Floats, y: NDArray[Any]
    ) -> Trial:
        if outputs.ndim == 1:
            return Trial(name, uses_pool, predictor, outputs)
        power = blend.fit_power(outputs, y)
        tempered = Tempered(predictor, power)
        return Trial(name, uses_pool, tempered, temper(outputs, power))


@stored("auto-selection")
@dataclass(frozen=True, eq=False)
class Selection:
    """The weights of the trials, and the evidence for them.

    ``without_pool`` and ``with_pool`` are two blends' held-out outputs. Each fold is blended with
    weights fitted on the others, so that having more candidates is no advantage in itself.
    """

    weights: Floats
    uses_pool: bool
    without_pool: Floats
    with_pool: Floats | None
    model: Predictor


def select(trials: Sequence[Trial], y: NDArray[Any], folds: Ints, scoring: str | None) -> Selection:
    """``y`` and ``folds`` are of the held-out rows."""
    outputs = np.array([trial.outputs for trial in trials])
    errors = blend.residuals(outputs, y)
    pooled = np.array([trial.uses_pool for trial in trials])
    default, absolute = np.where(pooled, blend.POOL_TRUST, 1.0), "absolute" in (scoring or "")

    def weigh(allowed: NDArray[np.bool_], rows: Any) -> Floats:
        weights = np.zeros(len(trials))
        weights[allowed] = blend.stack(errors[allowed][:, rows], default[allowed], absolute)
        return weights

    def cross_fitted(allowed: NDArray[np.bool_]) -> Floats:
        blended = np.empty_like(outputs[0])
        for fold in np.unique(folds):
            held = folds == fold
            blended[held] = np.tensordot(weigh(allowed, ~held), outputs[:, held], 1)
        return blended

    everything = np.ones(len(trials), bool)
    without_pool = cross_fitted(~pooled)
    with_pool = cross_fitted(everything) if pooled.any() else None
    earned = with_pool is not None and _is_better(with_pool, without_pool, y, absolute)
    weights = weigh(everything if earned else ~pooled, slice(None))

    kept = np.flatnonzero(weights)
    committee = Committee(tuple(trials[i].predictor for i in kept), weights[kept])
    model: Predictor
    if outputs.ndim == 2:
        model = ErrorBars.of(committee, outputs[kept], y)
    else:  # a mean of calibrated members is less sure than it should be
        blended = np.tensordot(weights, outputs, 1)
        power = blend.fit_power(blended, y)
        factors = blend.class_factors(temper(blended, power), y, scoring)
        model = Tempered(committee, power, factors)
        finish = power, 1.0 if factors is None else factors
        without_pool = temper(without_pool, *finish)
        with_pool = None if with_pool is None else temper(with_pool, *finish)
    return Selection(weights, bool(weights[pooled].any()), without_pool, with_pool, model)


def _is_better(new: Floats, old: Floats, y: NDArray[Any], absolute: bool) -> bool:
    """By squared error, which for few rows is far less noisy than counting mistakes."""
    power = 1 if absolute else 2
    before, after = ((np.abs(blend.residuals(own, y)) ** power).sum(axis=1) for own in (old, new))
    gains = before - after
    return bool(gains.mean() > EVIDENCE * gains.std() / np.sqrt(len(y)))
