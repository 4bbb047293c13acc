"""The tri-class SVM as a plain, supervised scikit-learn classifier."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from raysl.core.errors import InputError
from raysl.core.rows import Floats
from raysl.learners.kernel.expansion import KERNELS
from raysl.learners.matrices import as_numbers
from raysl.methods.base import checks
from raysl.methods.base.types import MatrixLike, TargetLike
from raysl.methods.tri_class.svm import TriClassLearner, class_pairs


def tri_class_learner(params: Any) -> TriClassLearner:
    """From an estimator that has TriClassSVC's parameters."""
    gamma = params.gamma
    if isinstance(gamma, str):
        checks.choice("gamma", gamma, ["scale", "auto"])
    return TriClassLearner(
        checks.positive("C", params.C),
        checks.choice("kernel", params.kernel, KERNELS),
        gamma if isinstance(gamma, str) else checks.positive("gamma", gamma),
        checks.whole("degree", params.degree),
        checks.number("coef0", params.coef0, -np.inf),
        checks.number("tol", params.tol, 1e-12),
    )


class TriClassSVC(ClassifierMixin, BaseEstimator):
    """One-against-one SVMs that can also answer "neither of my two classes".

    Each pair's machine has two parallel planes, with the rows of all other classes between
    them. Section 12.3 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010.
    With two classes it is the ordinary SVM. It can also be a committee's ``estimator``.

    Parameters
    ----------
    C : float, default=32.0
        The penalty on rows inside a margin.
    kernel : {"rbf", "linear", "poly", "sigmoid"}, default="rbf"
    gamma : float, "scale" or "auto", default="scale"
    degree : int, default=3
    coef0 : float, default=0.0
        The kernel and its parameters, as in scikit-learn's SVC.
    tol : float, default=1e-3
        How far the optimality conditions may be missed.
    warm_start : bool, default=False
        Start from the last solution, which saves time when rows were only appended.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    pairs_ : array of shape (n_pairs, 2)
        Each machine's first and second class.
    support_ : array of shape (n_support,)
        The training rows that any machine uses.
    dual_coef_ : array of shape (n_pairs, n_support)
        A machine's score is these times the kernel at the support vectors.
    thresholds_ : array of shape (n_pairs, 2)
        Scores below the lower mean the second class, and above the upper the first.
    objective_, n_iter_ : arrays of shape (n_pairs,)
        The dual objective reached, and the solver's steps.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> TriClassSVC().fit(X, y).decision_profile(X[:5]).shape
    (5, 3, 3)
    """

    def __init__(
        self,
        *,
        C: float = 32.0,
        kernel: str = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.warm_start = warm_start

    def _as_learner(self) -> TriClassLearner:
        return tri_class_learner(self)

    def fit(self, X: MatrixLike, y: TargetLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train on labeled rows. ``sample_weight`` multiplies each row's ``C``."""
        learner = self._as_learner()
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=[np.float64, np.float32])
        check_classification_targets(y)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        if weights.shape != y.shape or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("sample_weight must hold one finite, non-negative number a row.")
        if not weights.any():
            raise InputError("sample_weight is zero for every row.")
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("The rows are all of one class; a classifier needs at least two.")
        warm = self.warm_start and np.array_equal(classes, getattr(self, "classes_", None))  # type: ignore[arg-type]
        starts: list[Floats] | None = self._multipliers if warm else None
        self._model, solved = learner.solve_pairs(
            as_numbers(X), codes, len(classes), weights, starts
        )
        self._multipliers: list[Floats] = [solution.multipliers for solution in solved]
        coef = np.sum(self._multipliers, axis=1)
        self.classes_, self.pairs_ = classes, classes[class_pairs(len(classes))]
        self.support_ = np.flatnonzero(coef.any(axis=0))
        self.dual_coef_ = coef[:, self.support_]
        self.thresholds_ = self._model.views[0].thresholds
        self.objective_ = np.array([solution.objective for solution in solved])
        self.n_iter_ = np.array([solution.steps for solution in solved])
        return self

    def decision_profile(self, X: MatrixLike) -> Floats:
        """Each machine's probabilities of its first class, of neither, and of its second class,
        of shape (n_rows, n_pairs, 3)."""
        X = self._rows(X)
        return self._model.profile(X)[:, :, ::-1]

    def predict_proba(self, X: MatrixLike) -> Floats:
        """Probabilities of shape (n_rows, n_classes), in the order of ``classes_``."""
        X = self._rows(X)
        return self._model.predict(X)

    def predict(self, X: MatrixLike) -> NDArray[Any]:
        """The most probable class of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
