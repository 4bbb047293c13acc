"""Work along each row of class scores, for which NumPy is slow when classes are few."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.jit.compile import frozen, kernel
from raysl.jit.simd import exp, log, tight

CELLS = 1024  # stay in the cache through all passes


@tight
def _softmax(values: Any, floor: float, power: float, shifts: Any, out: Any) -> None:
    """Of flat rows. With a ``power``, of that many times the logarithm of ``values + floor``."""
    width = len(shifts)
    step = width * (1 + CELLS // width)
    for first in range(0, len(out), step):
        given, part = values[first : first + step], out[first : first + step]
        if power:
            for i in range(len(part)):
                part[i] = power * log(given[i] + floor)
            given = values[:0]
        for i in range(len(given)):
            part[i] = given[i]
        for start in range(0, len(part), width):
            row, top = part[start : start + width], -np.inf
            for j in range(width):
                row[j] += shifts[j]
                top = row[j] if row[j] > top else top
            for j in range(width):
                row[j] -= top
        for i in range(len(part)):
            part[i] = exp(part[i])
        for start in range(0, len(part), width):
            row, total = part[start : start + width], 0.0
            for j in range(width):
                total += row[j]
            for j in range(width):
                row[j] /= total


def _run(values: Floats, floor: float, power: float, factors: Floats | None) -> Floats:
    out, shifts = np.empty(values.shape), np.zeros(values.shape[-1])
    if factors is not None:
        shifts += np.log(factors.clip(1e-300))
    _softmax(frozen(values, np.float64).ravel(), floor, power, shifts, out.ravel())
    return out


def softmax(scores: Floats) -> Floats:
    """Along the last axis."""
    return _run(scores, 0.0, 0.0, None)


def powered(probabilities: Floats, floor: float, power: float, factors: Floats | None) -> Floats:
    """The shares of ``(probabilities + floor) ** power * factors`` along the last axis."""
    return _run(probabilities, float(floor), float(power), factors)


@kernel(_nrt=False)
def _top(scores: Any, classes: Any, tops: Any) -> None:
    for row in range(len(scores)):
        best, top = 0, scores[row, 0]
        for j in range(1, scores.shape[1]):
            best += (j - best) * (scores[row, j] > top)  # a branch here could not be foreseen
            top = scores[row, j] if scores[row, j] > top else top
        classes[row], tops[row] = best, top


def top_class(scores: Floats) -> tuple[Ints, Floats]:
    """Each row's first highest score: its place and its value."""
    classes, tops = np.empty(len(scores), np.int64), np.empty(len(scores))
    _top(frozen(scores, np.float64), classes, tops)
    return classes, tops
