"""What a careful user would build from the labels alone: the best of six families of models."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn import ensemble, linear_model, neighbors, svm
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state

from raysl.core.rows import Matrix, is_sparse
from raysl.ensemble.metrics import score_outputs, weighs_classes_equally
from raysl.ensemble.validation import Folds, Mask, Ties, deal
from raysl.methods.base.types import RandomState, TargetLike
from raysl.methods.setup.labeled_rows import LabeledRows

CHOICE_ROWS = 2_000  # the families are compared on at most this many rows
KERNEL_ROWS = 10_000  # an SVM's cost grows with the square of its rows
WIDE = 1_000  # columns beyond which LDA and boosting take too long


class _Baseline(BaseEstimator):
    def __init__(self, scoring: str | None = None, random_state: RandomState = None) -> None:
        self.scoring = scoring
        self.random_state = random_state

    def fit(self, X: Matrix, y: TargetLike, ties: Ties | None = None) -> Self:
        """Choose by five-fold cross-validation, then refit the winner on every row."""
        seed = check_random_state(self.random_state).randint(2**31)
        rng = np.random.default_rng(seed)
        y, n_classes = self._encode(np.asarray(y))
        X = X.astype(np.float64)
        order = rng.permutation(len(y))
        rows = order[:CHOICE_ROWS]
        folds = deal(y[rows], n_classes, (ties or Ties.none(len(y))).take(rows), rng)
        models = self._models(X, n_classes, seed)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about convergence and tiny classes
            scores = {
                name: self._validate(model, X[rows], y[rows], folds, n_classes)
                for name, model in models.items()
            }
            self.scores_ = {name: score for name, score in scores.items() if np.isfinite(score)}
            self.chosen_ = max(self.scores_, key=self.scores_.__getitem__, default="constant")
            fallback = DummyClassifier() if n_classes and y.ndim == 1 else DummyRegressor()
            model = models.get(self.chosen_, fallback)
            is_kernel = isinstance(getattr(model, "regressor", model), svm.SVC | svm.SVR)
            rows = np.sort(order[:KERNEL_ROWS] if is_kernel else order)
            self.model_ = model.fit(X[rows], y[rows])
        return self

    def output(self, X: Matrix) -> NDArray[np.float64]:
        """Probabilities of ``classes_``, or values."""
        return self._outputs(self.model_, X.astype(np.float64), len(getattr(self, "classes_", ())))

    def _validate(
        self, model: Any, X: Matrix, y: NDArray[Any], folds: Folds, n_classes: int
    ) -> float:
        """The score of the pooled held-out outputs, or NaN where the model cannot be fitted."""

        def held_out(train: Mask, held: Mask) -> NDArray[np.float64]:
            return self._outputs(clone(model).fit(X[train], y[train]), X[held], n_classes)

        try:
            outputs = folds.out_of_fold(held_out)
        except (ValueError, np.linalg.LinAlgError):  # too few rows or classes for this family
            return np.nan
        return score_outputs(self.scoring, y[folds.scored], outputs)

    def _outputs(self, model: Any, X: Matrix, n_classes: int) -> NDArray[np.float64]:
        return _outputs(model, X, n_classes)

    def _encode(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        raise NotImplementedError

    def _models(self, X: Matrix, n_classes: int, seed: int) -> dict[str, Any]:
        raise NotImplementedError


def _outputs(model: Any, X: Matrix, n_classes: int) -> NDArray[np.float64]:
    if not n_classes:
        return np.asarray(model.predict(X))
    outputs = np.zeros((X.shape[0], n_classes))
    if hasattr(model, "predict_proba"):
        outputs[:, model.classes_] = model.predict_proba(X)
    else:  # an SVM's margins keep their order, but are not calibrated
        margins = model.decision_function(X)
        margins = np.c_[-margins, margins] if margins.ndim == 1 else margins
        outputs[:, model.classes_] = softmax(2 * margins, axis=1)
    return outputs


def _is_narrow(X: Matrix) -> bool:
    return not is_sparse(X) and X.shape[1] <= WIDE


class BaselineClassifier(ClassifierMixin, _Baseline):
    """The best of extra trees, SVM, k-NN, LDA, logistic regression and gradient boosting.

    Parameters
    ----------
    scoring : str, optional
        The scikit-learn metric to choose by. Accuracy by default.
    random_state : int, optional

    Attributes
    ----------
    chosen_ : str
        The winner's name.
    scores_ : dict
        Each model's cross-validated score.
    """

    def predict_proba(self, X: Matrix) -> NDArray[np.float64]:
        return self.output(X)

    def predict(self, X: Matrix) -> NDArray[Any]:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _encode(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        self.classes_, codes = np.unique(y, return_inverse=True)
        return codes, len(self.classes_)

    def _models(self, X: Matrix, n_classes: int, seed: int) -> dict[str, Any]:
        weight = "balanced" if weighs_classes_equally(self.scoring) else None
        models = {
            "extra trees": ensemble.ExtraTreesClassifier(class_weight=weight, random_state=seed),
            "SVM (C=1)": svm.SVC(class_weight=weight),
            "SVM (C=10)": svm.SVC(C=10, class_weight=weight),
            "logistic regression": linear_model.LogisticRegression(
                max_iter=300, class_weight=weight
            ),
            "5-NN": neighbors.KNeighborsClassifier(5, weights="distance"),
            "1-NN": neighbors.KNeighborsClassifier(1),
        }
        if _is_narrow(X):
            rounds = max(15, 120 // n_classes)  # a round grows a tree for each class
            models["LDA"] = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
            models["gradient boosting"] = ensemble.HistGradientBoostingClassifier(
                max_iter=rounds,
                learning_rate=min(0.3, 6 / rounds),
                class_weight=weight,
                **_boosting(X, seed),
            )
        return models


class BaselineRegressor(RegressorMixin, _Baseline):
    """The best of extra trees, SVM, k-NN, ridge regression and gradient boosting.

    Parameters and attributes are those of `BaselineClassifier`. The default metric is RMSE.
    """

    def predict(self, X: Matrix) -> NDArray[np.float64]:
        return self.output(X)

    def _encode(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        return y.astype(np.float64), 0

    def _models(self, X: Matrix, n_classes: int, seed: int) -> dict[str, Any]:
        models = {
            "ridge": linear_model.RidgeCV(np.logspace(-3, 3, 13)),
            "extra trees": ensemble.ExtraTreesRegressor(
                max_features=1.0 if X.shape[1] <= 100 else "sqrt", random_state=seed
            ),
            "5-NN": neighbors.KNeighborsRegressor(5, weights="distance"),
        }
        for C in (1, 10):
            models[f"SVM (C={C})"] = TransformedTargetRegressor(
                svm.SVR(C=C), transformer=StandardScaler()
            )
        if _is_narrow(X):
            models["gradient boosting"] = ensemble.HistGradientBoostingRegressor(
                **_boosting(X, seed)
            )
        return models


class _BaselineTagger(_Baseline):
    """The best of logistic regressions for each tag, and of extra trees and k-NN for all."""

    def _encode(self, y: NDArray[Any]) -> tuple[NDArray[Any], int]:
        self.classes_ = np.arange(y.shape[1])
        return y, y.shape[1]

    def _models(self, X: Matrix, n_classes: int, seed: int) -> dict[str, Any]:
        linear = {
            f"logistic regression (C={C})": OneVsRestClassifier(
                linear_model.LogisticRegression(
                    C=C, class_weight="balanced", solver="liblinear", random_state=seed
                )
            )
            for C in (1, 100)
        }
        return linear | {
            "extra trees": ensemble.ExtraTreesRegressor(max_features="sqrt", random_state=seed),
            "5-NN": neighbors.KNeighborsRegressor(5, weights="distance"),
            "1-NN": neighbors.KNeighborsRegressor(1),
        }

    def _outputs(self, model: Any, X: Matrix, n_classes: int) -> NDArray[np.float64]:
        outputs = getattr(model, "predict_proba", model.predict)(X).reshape(X.shape[0], -1)
        return np.asarray(outputs[:, -n_classes:], np.float64)  # one tag comes with its absence


def fit_baseline(
    labeled: LabeledRows, scoring: str | None, seed: int, rows: Matrix
) -> tuple[str, NDArray[np.float64]]:
    """The winner's name, and its outputs for ``rows``. It takes nothing from a pool or a method."""
    kind = BaselineClassifier if labeled.n_classes else BaselineRegressor
    model = (_BaselineTagger if labeled.y.ndim == 2 else kind)(scoring, seed).fit(
        labeled.X, labeled.y, labeled.ties
    )
    X = labeled.encoder.transform(rows)
    if not labeled.n_classes:
        return model.chosen_, model.output(X)
    outputs = np.zeros((X.shape[0], labeled.n_classes))
    outputs[:, model.classes_] = model.output(X)
    return model.chosen_, outputs


def _boosting(X: Matrix, seed: int) -> dict[str, Any]:
    """scikit-learn's defaults suit thousands of rows: with 20 a leaf, 50 rows allow one split."""
    few = X.shape[0] < 1_000
    return {
        "min_samples_leaf": 5 if few else 20,
        "max_depth": 3 if few else None,
        "max_bins": 32 if few else 255,
        "early_stopping": False,
        "random_state": seed,
    }
