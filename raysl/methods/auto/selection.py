"""Judging the candidates on the real labels: the blend, and whether the pool earns a place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints
from raysl.core.stored import stored
from raysl.ensemble.metrics import score_outputs, weighs_classes_equally
from raysl.learners.combine.calibration import ErrorBars, Tempered, temper
from raysl.learners.combine.committee import Committee
from raysl.methods.auto import blend

EVIDENCE = 0.5  # standard errors by which the pool must lower the held-out squared error
FEW_ROWS = 3  # over the number of rows, added to that: few rows misjudge their own noise


@stored("auto-trial")
@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate fitted on all the labels, and what its folds said of their held-out rows."""

    name: str  # the part before any comma is its family, which shares one default weight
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


def select(
    trials: Sequence[Trial], y: NDArray[Any], folds: Ints, scoring: str | None, thin: bool = False
) -> Selection:
    """``y`` and ``folds`` are of the held-out rows."""
    outputs = np.array([trial.outputs for trial in trials])
    errors = blend.residuals(outputs, y)
    pooled = np.array([trial.uses_pool for trial in trials])
    families = [(trial.name.partition(",")[0], trial.uses_pool) for trial in trials]
    default = np.where(pooled, blend.POOL_TRUST, 1.0) / [families.count(own) for own in families]
    absolute = "absolute" in (scoring or "")

    def weigh(allowed: NDArray[np.bool_], rows: Any) -> Floats:
        weights = np.zeros(len(trials))
        weights[allowed] = blend.stack(errors[allowed][:, rows], default[allowed], absolute)
        return weights

    def cross_fitted(allowed: NDArray[np.bool_]) -> Floats:
        blended = np.empty_like(outputs[0])
        for fold in np.unique(folds):
            held = folds == fold
            blended[held] = np.tensordot(weigh(allowed, ~held), outputs[:, held], 1)
        if blended.ndim == 1:
            return blended
        return temper(blended, *_finish(blended, y, scoring))

    everything = np.ones(len(trials), bool)
    without_pool = cross_fitted(~pooled)
    with_pool = cross_fitted(everything) if pooled.any() else None
    earned = with_pool is not None and _is_better(with_pool, without_pool, y, scoring)
    weights = weigh(everything if earned else ~pooled, slice(None))
    weights = blend.thinned(errors, weights) if thin else weights

    kept = np.flatnonzero(weights)
    committee = Committee(tuple(trials[i].predictor for i in kept.tolist()), weights[kept])
    model: Predictor
    if outputs.ndim == 2:
        model = ErrorBars.of(committee, outputs[kept], y)
    else:
        model = Tempered(committee, *_finish(np.tensordot(weights, outputs, 1), y, scoring))
    return Selection(weights, bool(weights[pooled].any()), without_pool, with_pool, model)


def score(scoring: str | None, y: NDArray[Any], outputs: Floats) -> float | None:
    """None where the metric is undefined, as for rows that lack a class."""
    try:
        value = score_outputs(scoring, y, outputs)
    except InputError:
        return None
    return value if np.isfinite(value) else None


def gain(scoring: str | None, y: NDArray[Any], old: Floats, new: Floats) -> float | None:
    before, after = score(scoring, y, old), score(scoring, y, new)
    return None if before is None or after is None else after - before


def _finish(blended: Floats, y: NDArray[Any], scoring: str | None) -> tuple[float, Floats | None]:
    """A power, since a mean of calibrated members is too unsure, and the metric's class factors."""
    power = blend.fit_power(blended, y)
    return power, blend.class_factors(temper(blended, power), y, scoring)


def _is_better(new: Floats, old: Floats, y: NDArray[Any], scoring: str | None) -> bool:
    """No worse by the metric, and better by squared error, which is far less noisy."""
    if (gain(scoring, y, old, new) or 0) < 0:
        return False
    before, after = (np.square(blend.residuals(own, y)).sum(axis=1) for own in (old, new))
    if weighs_classes_equally(scoring) and new.ndim == 2:
        before, after = before / np.bincount(y)[y], after / np.bincount(y)[y]
    gains = before - after
    needed = (EVIDENCE + FEW_ROWS / len(y)) * gains.std() / np.sqrt(len(y))
    return bool(gains.mean() > max(needed, 1e-3 * before.mean()))
