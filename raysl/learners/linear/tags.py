"""Logistic regressions for all tags in one solve."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Matrix, is_sparse
from raysl.learners.linear.predictors import Linear
from raysl.learners.links import Link
from raysl.learners.matrices import as_finite, row_blocks

STEPS = 30


@dataclass(frozen=True)
class TagLearner:
    """With a ``focus``, each tag stretches the columns by that power of their correlation with it.

    A tag often hangs on a few words, which the others would drown. It ignores weights.
    """

    penalty: float = 30.0  # on the errors, for rows of length 1
    focus: float = 0.0
    balance: float = 0.7  # the power of the odds against a tag by which its rows weigh more
    storable: ClassVar[bool] = True

    def fit(
        self,
        X: Matrix,
        y: NDArray[Any],
        *,
        n_classes: int,
        seed: int,
        weights: Floats | None = None,
        previous: Any = None,
    ) -> Linear:
        X = as_finite(X).astype(np.float64)
        coef, bias = np.zeros((n_classes, X.shape[1])), np.empty(n_classes)
        used = np.unique(np.r_[0, X.indices]) if is_sparse(X) else np.arange(X.shape[1])
        centre = np.zeros(len(used)) if is_sparse(X) else X.mean(axis=0)
        X = X[:, used] if is_sparse(X) else X - centre
        for tags in row_blocks(n_classes, 8 * max(X.shape)):
            coef[tags, used], bias[tags] = self._solve(X, y[:, tags])
        link = Link("each", np.arange(n_classes), n_classes)
        return Linear(coef, bias - coef[:, used] @ centre, link)

    def _stretch(self, X: Any, y: NDArray[Any]) -> Floats:
        """(columns, tags), after which the rows have a length of about 1."""
        squares = X.multiply(X) if is_sparse(X) else X * X
        mean, mean_square = (np.asarray(each.mean(axis=0)).reshape(-1, 1) for each in (X, squares))
        if not self.focus:
            return np.full((1, 1), 1 / np.sqrt(mean_square.sum() or 1.0))
        correlations = X.T @ (y - y.mean(axis=0)) / np.sqrt((mean_square - mean**2).clip(1e-12))
        # A word's absence says little, and a number may go either way.
        stretch = correlations.clip(0) if is_sparse(X) else np.abs(correlations)
        stretch = (stretch / stretch.max(axis=0).clip(1e-9)) ** self.focus
        in_tagged = squares.T @ (y / y.sum(axis=0).clip(1))
        return np.asarray(stretch / np.sqrt((in_tagged * stretch**2).sum(axis=0) + 1e-9))

    def _solve(self, X: Any, y: NDArray[Any]) -> tuple[Floats, Floats]:
        from scipy.optimize import minimize

        stretch, counts, signs = self._stretch(X, y), y.sum(axis=0), np.where(y, -1.0, 1.0)
        odds = (counts + 0.5) / (len(y) - counts + 0.5)
        weights, start = np.where(y, odds**-self.balance, 1.0), (1 - self.balance) * np.log(odds)

        def loss(flat: Floats) -> tuple[float, Floats]:
            coef, bias = np.vsplit(flat.reshape(-1, y.shape[1]), [-1])
            against = np.exp((signs * (X @ (coef * stretch) + bias + start)).clip(-50, 50))
            errors = weights * signs * against / (1 + against)
            value = np.vdot(weights, np.log1p(against)) + np.vdot(coef, coef) / (2 * self.penalty)
            slope = (X.T @ errors) * stretch + coef / self.penalty
            return float(value), np.vstack([slope, errors.sum(axis=0)]).ravel()

        zeros, options = np.zeros((X.shape[1] + 1) * y.shape[1]), {"maxiter": STEPS, "maxcor": 5}
        found = minimize(loss, zeros, jac=True, method="L-BFGS-B", options=options).x
        found = found.reshape(-1, y.shape[1])
        return (found[:-1] * stretch).T, found[-1] + start
