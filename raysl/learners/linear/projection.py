"""Changes of coordinates that a predictor carries with it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints, Matrix, is_sparse
from raysl.core.stored import require, require_array, stored
from raysl.jit.compile import frozen, kernel
from raysl.jit.products import Affine, laid_out
from raysl.learners.linear.predictors import affine
from raysl.learners.matrices import as_numbers, dense, require_runs, with_columns

EXACT_COLUMNS = 400  # wider rows get their principal axes by a randomised method
USED_COLUMNS = 5_000  # and of those, only the columns that vary most
KNOTS = 64


@stored("projection")
@dataclass(frozen=True, eq=False)
class Projection:
    """``X[:, columns] @ axes.T + shift``."""

    axes: Floats  # (outputs, columns)
    shift: Floats  # (outputs,)
    columns: Ints | None = None
    single: bool = False  # whether dense rows are projected in float32, at four times the speed

    def __call__(self, X: Matrix) -> NDArray[Any]:
        if not self.single or is_sparse(X):
            return np.asarray(affine(X, self.axes, self.shift, self.columns))
        X, columns = with_columns(X, self.columns, self.axes.shape[1])
        X = X if self.columns is None else X[:, columns]
        return laid_out(self, self._in_float32)(X)

    def _in_float32(self) -> Callable[[NDArray[Any]], NDArray[Any]]:
        if not np.array_equal(self.axes, np.diag(self.axes.diagonal())):
            return Affine(self.axes, self.shift)
        stretch, shift = self.axes.diagonal().astype("f4"), self.shift.astype("f4")
        return (lambda X: X * stretch + shift) if shift.any() else (lambda X: X * stretch)

    def first(self, count: int) -> Projection:
        return replace(self, axes=self.axes[:count], shift=self.shift[:count])

    @staticmethod
    def principal(X: Any, count: int, seed: int) -> Projection:
        """The projection onto at most ``count`` principal axes of ``X``, by decreasing variance."""
        X, columns = X.astype(np.float64), None
        mean = np.asarray(X.mean(axis=0)).ravel()
        if X.shape[1] > USED_COLUMNS:
            squares = X.multiply(X) if is_sparse(X) else X * X
            variances = np.asarray(squares.mean(axis=0)).ravel() - mean**2
            columns = np.sort(np.argsort(-variances, kind="stable")[:USED_COLUMNS])
            X, mean = X[:, columns], mean[columns]
        if X.shape[1] <= EXACT_COLUMNS:
            centred = dense(X) - mean
            axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        else:  # subspace iteration, which never centres, and so never fills, a sparse matrix
            is_quicker = not is_sparse(X) and X.shape[1] <= min(len(X), 16 * count)
            scatter = X.T @ X - X.shape[0] * np.outer(mean, mean) if is_quicker else None

            def scattered(axes: Floats) -> Floats:
                return X.T @ (X @ axes - mean @ axes) if scatter is None else scatter @ axes

            axes = np.random.default_rng(seed).normal(size=(X.shape[1], count + 10))
            for _ in range(4):
                axes = np.linalg.qr(scattered(axes))[0]
            axes = axes @ np.linalg.eigh(axes.T @ scattered(axes))[1][:, ::-1]
        axes = np.ascontiguousarray(axes.T[:count])
        return Projection(axes, -axes @ mean, columns)

    def check(self) -> None:
        require_array(self.axes, "axes", np.float64, (None, None))
        require_array(self.shift, "shift", np.float64, (len(self.axes),))
        if self.columns is not None:
            require_array(self.columns, "columns", np.int64, self.axes.shape[1:], below=2**31)


@kernel(_nrt=False)
def _interpolate(X: Any, starts: Any, knots: Any, scores: Any, out: Any) -> None:
    """`numpy.interp` of each column, by a bisection that has no branch to mispredict."""
    for row in range(len(X)):
        for j in range(X.shape[1]):
            x, low, last = X[row, j], starts[j], starts[j + 1] - 1
            x = min(max(x, knots[np.uintp(low)]), knots[np.uintp(last)]) if x == x else x
            size = last - low
            while size > 1:
                low += (size >> 1) * (knots[np.uintp(low + (size >> 1))] <= x)
                size -= size >> 1
            a, b = np.uintp(low), np.uintp(low + size)
            share = (x - knots[a]) / (knots[b] - knots[a] + (1 - size))
            out[row, j] = scores[a] + share * (scores[b] - scores[a])


@stored("normal-scores")
@dataclass(frozen=True, eq=False)
class NormalScores:
    """Maps each column through its ranks to a normal shape. Two-valued columns keep theirs."""

    starts: Ints  # column j has the knots from starts[j] to starts[j + 1]
    knots: Floats
    scores: Floats

    def __call__(self, X: Matrix) -> Floats:
        X = as_numbers(X, len(self.starts) - 1)
        tables = frozen(self.starts, np.int64), frozen(self.knots), frozen(self.scores)
        _interpolate(frozen(X, np.float64), *tables, out := np.empty(X.shape))
        return out

    @staticmethod
    def of(X: NDArray[Any]) -> NormalScores:
        from scipy.special import ndtr, ndtri

        places = np.round(ndtr(np.linspace(-3, 3, KNOTS)) * (len(X) - 1)).astype(np.int64)
        knots, scores = [], []
        for column in np.sort(X.astype(np.float64), axis=0).T:
            knots.append(values := np.unique(column[places]))
            ranks = column.searchsorted(values) + column.searchsorted(values, "right") + 1
            scores.append(ndtri(ranks / (2 * len(X) + 2)) if len(values) > 2 else values)
        starts = np.cumsum([0, *map(len, knots)])
        return NormalScores(starts, np.concatenate(knots), np.concatenate(scores))

    def check(self) -> None:
        require_array(self.knots, "knots", np.float64, (None,))
        require_array(self.scores, "scores", np.float64, self.knots.shape)
        require_runs(self.starts, "starts", np.size(self.starts) - 1, len(self.knots))
        require(np.diff(self.starts).all(), "a knot in every column")


@stored("transformed")
@dataclass(frozen=True, eq=False)
class Transformed:
    """A predictor of ``transform(X)``."""

    transform: Callable[[Matrix], Any]  # a stored type too
    predictor: Predictor

    def predict(self, X: Matrix) -> Floats:
        return self.predictor.predict(self.transform(X))

    def spread(self, X: Matrix) -> Floats:
        predictor: Any = self.predictor
        return predictor.spread(self.transform(X))

    def check(self) -> None:
        require(callable(self.transform), "a transform")
        require(hasattr(self.predictor, "predict"), "a transform to hold a predictor")
