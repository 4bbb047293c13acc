"""A linear model of the few words that mark a class, which a long text would otherwise drown."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix
from raysl.learners.linear.predictors import Linear
from raysl.learners.sklearn.presets import PresetLearner

PENALTY = 10.0
LONG = 60  # distinct words in a row; in shorter texts other models find the word
DECIDING, FEWEST_ROWS = 0.8, 5  # a word's correlation with a class, and the rows that show it


def has_deciding_word(X: Matrix, y: NDArray[Any]) -> bool:
    """Otherwise such a model only fits chance, and on few labels can outshine better ones."""
    from scipy import sparse

    n, present = len(y), (sparse.csr_matrix(X) != 0).astype(np.float64)
    if present.nnz < LONG * n:
        return False
    both = (sparse.csr_matrix((np.ones(n), (y, np.arange(n)))) @ present).tocoo()
    sizes, counts = np.bincount(y)[both.row], np.asarray(present.sum(axis=0)).ravel()[both.col]
    spread = np.sqrt(sizes * (n - sizes) * counts * (n - counts)).clip(1)
    is_deciding = (n * both.data - sizes * counts >= DECIDING * spread) & (both.data >= FEWEST_ROWS)
    return bool(
        np.isin(y, both.row[is_deciding]).mean() >= 0.25 or (is_deciding.any() and y.max() == 1)
    )


@dataclass(frozen=True)
class KeyWordLearner:
    """Logistic regression, with each word stretched by the chi-squared of its presence."""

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
    ) -> Predictor:
        from scipy import sparse
        from sklearn.feature_selection import chi2

        X = sparse.csr_matrix(X, dtype=np.float64)
        stretch = np.nan_to_num(chi2((X != 0).astype(np.float64), y)[0])
        length = np.linalg.norm(X.data * stretch[X.indices]) / np.sqrt(len(y))
        stretch /= length or 1.0
        used = np.flatnonzero(stretch)  # the others would only slow the solver
        if not len(used):
            return PresetLearner("linear").fit(X, y, n_classes=n_classes, seed=seed)
        model = PresetLearner("linear", PENALTY).fit(
            X[:, used] @ sparse.diags(stretch[used]),
            y,
            n_classes=n_classes,
            seed=seed,
            weights=weights,
        )
        if not isinstance(model, Linear):
            return model
        coef = np.zeros((len(model.coef), X.shape[1]))
        coef[:, used] = model.coef * stretch[used]
        return replace(model, coef=coef)
