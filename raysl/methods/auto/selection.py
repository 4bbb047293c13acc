"""Choose the blend from held-out predictions, and decide whether it uses the pool."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints
from raysl.core.stored import stored
from raysl.ensemble.gains import gain, standard_error
from raysl.ensemble.metrics import metric_name, weighs_classes_equally
from raysl.learners.combine.calibration import ErrorBars, Tempered, temper
from raysl.learners.combine.committee import Committee
from raysl.learners.combine.tags import Shifted
from raysl.methods.auto import blend, thresholds
from raysl.methods.auto.encodings import Encodings

EVIDENCE = 0.5  # standard errors by which the pool must lower the held-out squared error
FOREIGN_EVIDENCE = 2.0  # the same for a pool that looks unlike the labeled rows
# Extra standard errors required, divided by the number of labels: small samples underestimate
# their variance.
FEW_ROWS = 3
RARE_ROWS, RARE_SHARE = 5, 0.1  # a rare class is below this count and share of the largest class


@dataclass(frozen=True, eq=False)
class Evidence:
    """The held-out rows: labels, cross-fitting fold and independent unit, each (rows,)."""

    y: NDArray[Any]
    parts: Ints
    units: Ints
    scoring: str | None
    has_rare_class: bool = False
    pool_has_drift: bool = False
    rules: blend.Rules = blend.PLAIN


@stored("auto-trial")
@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate fitted on all the labels, and its folds' outputs for their held-out rows."""

    name: str
    family: str
    uses_pool: bool
    on_pool_scales: bool
    predictor: Predictor
    outputs: Floats
    is_trusted: bool = False

    def calibrated(self, y: NDArray[Any]) -> Trial:
        if self.outputs.ndim == 1:
            return self
        model: Tempered | Shifted
        if y.ndim == 2:
            model = thresholds.calibrated(self.predictor, self.outputs, y)
        else:
            model = Tempered(self.predictor, blend.fit_power(self.outputs, y))
        return replace(self, predictor=model, outputs=model.adjusted(self.outputs))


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
    pool_weights: Floats  # of the blend with the pool, whether or not it was chosen

    @property
    def held_out(self) -> Floats:
        """Of the blend that was chosen."""
        return (
            self.with_pool if self.uses_pool and self.with_pool is not None else self.without_pool
        )


def has_rare_class(y: NDArray[Any], n_classes: int) -> bool:
    counts = np.bincount(y) if n_classes and y.ndim == 1 else np.zeros(1)
    return bool(((counts > 0) & (counts < RARE_ROWS) & (counts <= RARE_SHARE * counts.max())).any())


def select(trials: Sequence[Trial], evidence: Evidence, encodings: Encodings) -> Selection:
    y, folds, scoring, rules = evidence.y, evidence.parts, evidence.scoring, evidence.rules
    outputs = np.array([trial.outputs for trial in trials])
    errors = blend.residuals(outputs, y)
    pooled = np.array([trial.uses_pool for trial in trials])
    families = [(trial.family, trial.uses_pool) for trial in trials]
    default = np.where(pooled, blend.POOL_TRUST, 1.0) / [families.count(f) for f in families]
    default[[trial.is_trusted for trial in trials]] = blend.HIGH_TRUST
    absolute = "absolute" in (scoring or "")
    # Too few rows of a rare class are held out to show that the pool over-predicts it.
    halve_pool_weight = (
        evidence.has_rare_class and metric_name(scoring, outputs.ndim - 2) == "accuracy"
    )

    def weigh(allowed: NDArray[np.bool_], rows: Any) -> Floats:
        weights = np.zeros(len(trials))
        weights[allowed] = blend.stack(errors[allowed][:, rows], default[allowed], absolute, rules)
        if halve_pool_weight and (allowed & pooled).any():
            return (weights + weigh(~pooled, rows)) / 2
        return weights

    def cross_fitted(allowed: NDArray[np.bool_]) -> Floats:
        blended = np.empty_like(outputs[0])
        for fold in np.unique(folds):
            held = folds == fold
            others = held if held.all() else ~held
            blended[held] = np.tensordot(weigh(allowed, others), outputs[:, held], 1)
        if blended.ndim == 1:
            return blended
        return finished(None, blended, y, scoring).adjusted(blended)

    everything = np.ones(len(trials), bool)
    without_pool = cross_fitted(~pooled)
    with_pool = cross_fitted(everything) if pooled.any() else None
    pool_helps = with_pool is not None and _is_better(with_pool, without_pool, evidence)
    pool_weights = weigh(everything, slice(None))
    weights = pool_weights if pool_helps else weigh(~pooled, slice(None))
    weights = blend.thinned(errors, weights, rules)
    if pool_helps and not weights[pooled].any():  # then match the labels-only blend exactly
        weights = blend.thinned(errors, weigh(~pooled, slice(None)), rules)

    kept = np.flatnonzero(weights).tolist()
    on_pool_scales = [trials[i].on_pool_scales for i in kept]
    members = encodings.placed([trials[i].predictor for i in kept], on_pool_scales)
    committee = Committee(members, weights[kept])
    model: Predictor
    if outputs.ndim == 2:
        model = ErrorBars.of(committee, outputs[kept], y)
    else:
        model = finished(committee, np.tensordot(weights[kept], outputs[kept], 1), y, scoring)
    uses_pool = bool(weights[pooled].any())
    return Selection(weights, uses_pool, without_pool, with_pool, model, pool_weights)


def finished(
    model: Any, blended: Floats, y: NDArray[Any], scoring: str | None
) -> Tempered | Shifted:
    """A blend, whose held-out outputs are ``blended``, adjusted to the metric.

    An average of calibrated members is underconfident, so it is calibrated again.
    """
    if y.ndim == 2:
        return thresholds.thresholded(model, blended, y, scoring)
    power = blend.fit_power(blended, y)
    return Tempered(model, power, blend.class_factors(temper(blended, power), y, scoring))


def _is_better(new: Floats, old: Floats, evidence: Evidence) -> bool:
    """Whether ``new`` has significantly lower squared error, which is less noisy than the
    metric, and loses at most one row's worth of the metric."""
    y = evidence.y
    if (gain(evidence.scoring, y, old, new) or 0) < -(new.ndim - 1) * 1.001 / len(y):
        return False
    least = FOREIGN_EVIDENCE if evidence.pool_has_drift else EVIDENCE
    return has_less_error(new, old, evidence, least)


def has_less_error(new: Floats, old: Floats, evidence: Evidence, least: float) -> bool:
    """Whether the squared error of ``new`` is lower by ``least`` standard errors."""
    y, units = evidence.y, evidence.units
    before, after = (
        np.square(blend.residuals(predictions, y)).sum(axis=1) for predictions in (old, new)
    )
    if weighs_classes_equally(evidence.scoring) and new.ndim == 2 and y.ndim == 1:
        before, after = before / np.bincount(y)[y], after / np.bincount(y)[y]
    gains = before - after
    needed = (least + FEW_ROWS / len(np.unique(units))) * standard_error(gains, units)
    return bool(gains.mean() > max(needed, 1e-3 * before.mean()))
