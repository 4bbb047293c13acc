"""Kernel machines in float32, for predicting. Their fits need float64."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.rows import Floats, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.jit.products import Affine, Singles, Squares, laid_out, products
from raysl.jit.simd import padded, tight
from raysl.learners.kernel.curves import Curves
from raysl.learners.kernel.expansion import Expansion
from raysl.learners.kernel.gaussian_process import GaussianProcess, require_terms
from raysl.learners.linear.predictors import affine
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import as_numbers, dense

CELLS = 2**17  # kernel values computed at a time, which then stay in the cache
FURTHEST = np.float32(60)  # caps the exponent, since subnormal numbers are many times slower
_ROUND, _LN2, _ONE = np.float32(1.5 * 2.0**23), np.float32(math.log(2)), np.float32(1)
_SERIES = tuple(np.float32(1 / math.factorial(n)) for n in range(6, -1, -1))


@tight
def _to_kernel(squares: Any, matern: bool) -> None:
    """Turn squared distances into kernel values in place, in one pass instead of NumPy's six."""
    for i in range(len(squares)):
        x = math.sqrt(squares[i]) if matern else squares[i]
        x = FURTHEST if x > FURTHEST else x
        shifted = np.float32(_ROUND - x * (_ONE / _LN2))
        rest, total = (_ROUND - shifted) * _LN2 - x, np.float32(0)
        for term in _SERIES:
            total = total * rest + term
        twos = np.int32((np.float32(shifted).view(np.int32) + 127) << 23).view(np.float32)
        squares[i] = total * twos * (_ONE + x if matern else _ONE)


@stored("radial-sums")
@dataclass(frozen=True, eq=False)
class RadialSums:
    """Scores are ``coef`` times a kernel of the distances from ``X * stretch`` to the points.

    The kernel is ``exp(-d²)``, or with a ``slope`` Matérn's ``(1 + d) exp(-d)`` beside a plane.
    ``mixing`` and ``curves`` are those of a `GaussianProcess`.
    """

    stretch: Singles  # (features,)
    points: Singles  # (points, features)
    coef: Singles  # (scores, points)
    bias: Floats
    link: Link
    slope: Floats | None = None
    mixing: Singles | None = None
    curves: Curves | None = None

    @staticmethod
    def of_expansion(model: Expansion) -> RadialSums:
        coef = np.zeros((len(model.bias), len(model.vectors)), np.float32)
        coef[np.repeat(np.arange(len(coef)), np.diff(model.starts)), model.terms] = model.coef
        stretch = np.full(model.vectors.shape[1], np.sqrt(model.kernel.gamma), np.float32)
        return RadialSums(
            stretch, model.vectors.astype("f4") * stretch, coef, model.bias, model.link
        )

    @staticmethod
    def of_process(model: GaussianProcess) -> RadialSums:
        stretch, points = (
            (np.sqrt(3) * part).astype("f4") for part in (model.stretch, model.points)
        )
        coef, slope = np.hsplit(np.atleast_2d(model.coef), [len(points)])
        mixing = None if model.mixing is None else (np.sqrt(3) * model.mixing).astype("f4")
        terms = coef.astype("f4"), np.atleast_1d(model.bias), model.link, slope.copy()
        return RadialSums(stretch, points, *terms, mixing, model.curves)

    def _layout(self) -> tuple[Squares, Affine]:
        coef = np.zeros((len(self.coef), padded(len(self.points))), np.float32)
        coef[:, : len(self.points)] = self.coef
        return Squares(self.points), Affine(coef)

    def predict(self, X: Matrix) -> Floats:
        X, (squares, sums) = dense(as_numbers(X, len(self.stretch))), laid_out(self, self._layout)
        scores = np.empty((len(X), len(self.coef)))
        step = max(256, CELLS // padded(len(self.points)))
        placed = np.empty((len(X), self.points.shape[1]), np.float32)
        np.multiply(X, self.stretch, out=placed[:, : X.shape[1]], casting="unsafe")
        if self.mixing is not None:
            placed[:, X.shape[1] :] = products(X, self.mixing)
        for start in range(0, len(X), step):
            values = squares(placed[start : start + step])
            _to_kernel(values.ravel(), self.slope is not None)
            scores[start : start + step] = sums(values)
        scores += self.bias if self.slope is None else affine(X, self.slope, self.bias)
        if self.curves:
            self.curves.add_to(scores, X)
        return self.link(scores)

    def check(self) -> None:
        require_array(self.stretch, "stretch", np.float32, (None,))
        require_link(self.link)
        require_array(self.points, "points", np.float32, (None, require_terms(self, np.float32)))
        require(self.points.size, "at least one point")
        require_array(self.coef, "coef", np.float32, (require_link(self.link), len(self.points)))
        require_array(self.bias, "bias", np.float64, (len(self.coef),))
        if self.slope is not None:
            require_array(self.slope, "slope", np.float64, (len(self.coef), len(self.stretch)))
