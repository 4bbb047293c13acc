"""Fit the blend weights from the candidates' held-out predictions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats
from raysl.ensemble.metrics import indicators, score_outputs, weighs_classes_equally
from raysl.learners.combine.calibration import temper

POOL_TRUST = 0.3  # default weight of a pool candidate, relative to a supervised one
HIGH_TRUST = 2.0  # the same for one whose errors are unlike all the others'


class Rules(NamedTuple):
    caution: float  # strength of the shrinkage towards the default weights, in labeled rows
    least_weight: float  # smaller weights cost prediction time and change nothing
    thinning: float  # largest squared change from dropping candidates, relative to the error


PLAIN = Rules(60.0, 0.02, 0.0015)
# Among many searched members the best is partly luck, so the weight is spread more widely.
SEARCHED = Rules(100.0, 0.01, 0.0002)


def residuals(outputs: Floats, y: NDArray[Any]) -> Floats:
    """Residuals of shape (..., rows, classes), or (..., rows, 1) for regression.

    ``outputs`` is (..., rows, classes) or (..., rows), and ``y`` is (rows,) or of tags.
    """
    if y.dtype.kind == "f":
        return (outputs - y)[..., None]
    return outputs - indicators(y, outputs.shape[-1])


def fit_power(probabilities: Floats, y: NDArray[Any]) -> float:
    """Tempering exponent that minimises the Brier score of ``probabilities`` (rows, classes).

    A penalty on its logarithm keeps it moderate when there are few rows.
    """
    from scipy.optimize import minimize_scalar

    def loss(log: float) -> float:
        return np.square(residuals(temper(probabilities, np.exp(log)), y)).sum() + log**2 / 2

    found = minimize_scalar(loss, bounds=(-3, 2), method="bounded", options={"xatol": 0.01})
    return float(np.exp(found.x))


def effective_rows(squares: Floats) -> float:
    """Effective sample size of squared errors (rows,). Heavy tails make it less than rows."""
    squares = squares / (squares.max() or 1.0)
    return float(np.clip(3 * squares.sum() ** 2 / (np.square(squares).sum() or 1), 1, len(squares)))


def stack(errors: Floats, default: Floats, absolute: bool = False, rules: Rules = PLAIN) -> Floats:
    """Weights, positive and summing to 1, with the least squared (or absolute) blended error.

    ``errors`` are residuals, (candidates, rows, outputs). A ridge pulls towards ``default``.
    """
    from scipy.optimize import nnls

    count, n_rows = errors.shape[:2]
    if errors.shape[2] == 1 and not absolute:
        n_rows = effective_rows(np.square(errors).mean(axis=0))
    weights = default = default / default.sum()
    for _ in range(15 if absolute else 1):
        scaled = errors
        if absolute:  # reweighted least squares
            size = np.abs(np.tensordot(weights, errors, 1))
            scaled = errors / np.sqrt(size + 0.1 * size.mean() + 1e-300)
        flat = scaled.reshape(count, -1)
        products = flat @ flat.T
        best = max(np.diag(products).min(), 1e-9 * np.diag(products).max())
        if not best > 0:
            return default
        system = products / (best * rules.caution / n_rows) + np.eye(count)
        root = np.linalg.cholesky(system)
        heavy = 1e3 * np.sqrt(np.diag(system).min())  # a row that holds the sum at 1
        design = np.vstack([root.T, np.full(count, heavy)])
        weights = nnls(design, np.r_[np.linalg.solve(root, default), heavy])[0]
    weights[weights < min(rules.least_weight, weights.max())] = 0
    return weights / weights.sum()


def thinned(errors: Floats, weights: Floats, rules: Rules = PLAIN) -> Floats:
    """Drop candidates while the blend stays nearly the same. Returns weights (candidates,).

    ``errors`` is (candidates, rows, outputs). The remaining weights are fitted to the full blend
    and not to the labels, so they add no estimation noise.
    """
    from scipy.optimize import nnls

    kept = np.flatnonzero(weights).tolist()
    flat = errors[kept].reshape(len(kept), -1)  # so that candidates without weight change no digit
    size = np.linalg.norm(blended := weights[kept] @ flat)
    if not size > 0:
        return weights
    gaps = np.zeros((min(len(kept), flat.shape[1]), len(weights)))
    gaps[:, kept] = np.linalg.qr((flat - blended).T / size, "r")

    def fitted(subset: list[int]) -> tuple[float, Floats]:
        design, refitted = (
            np.vstack([gaps[:, subset], np.ones(len(subset))]),
            np.zeros(len(weights)),
        )
        refitted[subset] = nnls(design, np.eye(len(design))[-1])[0]
        refitted /= refitted[subset].sum()  # the ridge on the sum changes only their scale
        return float(np.square(gaps[:, subset] @ refitted[subset]).sum()), refitted

    while len(kept) > 1:
        tried = (fitted([other for other in kept if other != gone]) for gone in kept)
        loss, fewer = min(tried, key=lambda option: option[0])
        if not loss <= rules.thinning:
            break
        weights, kept = fewer, np.flatnonzero(fewer).tolist()
    return weights


def class_factors(probabilities: Floats, y: NDArray[Any], scoring: str | None) -> Floats | None:
    """Factors (classes,) that favour rare classes for ``scoring``, or None for no change."""
    if not weighs_classes_equally(scoring):
        return None
    rarity = 1 / np.bincount(y, minlength=probabilities.shape[1]).clip(1)
    if scoring in ("balanced_accuracy", "recall_macro"):
        return rarity  # the best rule for these, so there is nothing to estimate
    options = [rarity**power for power in (0.5, 0.25, 0.75, 0.0, 1.0)]
    return max(
        options, key=lambda factors: score_outputs(scoring, y, temper(probabilities, 1, factors))
    )
