"""The short names that are not trees or neighbours, each made to fit on any few rows."""

from __future__ import annotations

import dataclasses
import warnings
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix, is_sparse
from raysl.learners.kernel.expansion import Kernel
from raysl.learners.linear.predictors import Constant, GaussianBayes, Linear
from raysl.learners.links import Link
from raysl.learners.matrices import as_finite, as_numbers, dense
from raysl.learners.sklearn.adapter import SklearnLearner


@dataclass(frozen=True)
class PresetLearner:
    name: str  # "svm", "linear", "bayes", "lda" or "boosting"
    penalty: float | None = None  # on the errors of "svm" and "linear": scikit-learn's C
    sharpness: float = 1.0  # of "svm": a factor on scikit-learn's usual gamma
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
        X = as_numbers(X) if self.name == "boosting" else as_finite(X)
        if weights is not None:
            kept = weights > 0
            X, y, weights = X[kept], y[kept], weights[kept] / min(1, weights[kept].mean())
        if n_classes and (y == y[0]).all():
            return Constant.certain(y[0], n_classes)
        counts = self.name == "bayes" and is_sparse(X) and X.min() >= 0
        if n_classes and self.name in ("lda", "bayes") and not counts:
            fit = _discriminant if self.name == "lda" else _naive_bayes
            row_weights = np.ones(len(y)) if weights is None else weights
            return fit(dense(X).astype(np.float64), y, row_weights, n_classes)
        if self.name == "boosting" or (self.name == "bayes" and not n_classes):
            X = dense(X)
        return self._from_sklearn(X, y, n_classes, seed, weights)

    def _from_sklearn(
        self, X: Any, y: NDArray[Any], n_classes: int, seed: int, weights: Floats | None
    ) -> Predictor:
        import sklearn
        from sklearn.exceptions import ConvergenceWarning

        # An SVR's tube and penalty, and a Bayesian prior, are in the target's units.
        rescale = not n_classes and self.name in ("svm", "bayes")
        centre, scale = (y.mean(), y.std() or 1.0) if rescale else (0, 1)
        learner = SklearnLearner(self._estimator(X, n_classes))
        with (
            sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            warnings.filterwarnings("ignore", "The number of unique classes")
            target = (y - centre) / scale if rescale else y
            model: Any = learner.fit(X, target, n_classes=n_classes, seed=seed, weights=weights)
        if rescale:
            return dataclasses.replace(
                model, coef=model.coef * scale, bias=model.bias * scale + centre
            )
        return model

    def _estimator(self, X: Any, n_classes: int) -> Any:
        if self.name == "svm":
            from sklearn.svm import SVC, SVR

            options = {"C": self.penalty or 10.0}
            if self.sharpness != 1:
                options["gamma"] = self.sharpness * Kernel.of(X, "rbf", "scale", 3, 0).gamma
            return SVC(**options) if n_classes else SVR(**options, epsilon=0.05)
        if self.name == "boosting":
            from sklearn import ensemble

            return (
                ensemble.HistGradientBoostingClassifier
                if n_classes
                else ensemble.HistGradientBoostingRegressor
            )(min_samples_leaf=int(np.clip(X.shape[0] // 25, 1, 20)), early_stopping=False)
        from sklearn import linear_model, naive_bayes

        if self.name == "linear":
            if n_classes:
                return linear_model.LogisticRegression(C=self.penalty or 1.0, max_iter=200)
            return linear_model.Ridge(1 / (self.penalty or 1.0))
        return naive_bayes.MultinomialNB() if n_classes else linear_model.BayesianRidge()


def _class_means(
    X: Floats, y: NDArray[Any], weights: Floats, n_classes: int
) -> tuple[Link, Floats, Floats, Floats, Floats]:
    """The link, each class's share of each row, the priors, the means, and the residuals."""
    classes, codes = np.unique(y, return_inverse=True)
    shares = (codes == np.arange(len(classes))[:, None]) * weights
    priors = shares.sum(axis=1) / weights.sum()
    shares /= shares.sum(axis=1, keepdims=True)
    means = shares @ X
    link = Link("softmax", classes.astype(np.int64), n_classes)
    return link, shares, priors, means, X - means[codes]


def _pooled_variances(X: Floats, residuals: Floats, weights: Floats) -> Floats:
    """Within the classes, with one row's worth of the overall variance so that none is zero."""
    overall = X.var(axis=0)
    overall[np.ptp(X, axis=0) == 0] = overall.max() or 1.0
    return (weights @ residuals**2 + overall) / (weights.sum() + 1)


def _naive_bayes(X: Floats, y: NDArray[Any], weights: Floats, n_classes: int) -> GaussianBayes:
    """Gaussian naive Bayes, in which each class also counts one row of the pooled variance."""
    link, shares, priors, means, residuals = _class_means(X, y, weights, n_classes)
    sizes = priors[:, None] * weights.sum()
    squares = sizes * (shares @ residuals**2) + _pooled_variances(X, residuals, weights)
    return GaussianBayes(means, squares / (sizes + 1), priors, link)


def _discriminant(X: Floats, y: NDArray[Any], weights: Floats, n_classes: int) -> Linear:
    """Linear discriminant analysis, its correlations shrunk by Ledoit and Wolf's rule."""
    link, _, priors, means, residuals = _class_means(X, y, weights, n_classes)
    scale, shares = np.sqrt(_pooled_variances(X, residuals, weights)), weights / weights.sum()
    centre = priors @ means
    means, residuals = (means - centre) / scale, residuals / scale
    Z = residuals * np.sqrt(shares)[:, None]
    wide = X.shape[1] > len(X)
    gram = Z @ Z.T if wide else Z.T @ Z  # the same non-zero spectrum, from the smaller side
    level, energy = np.trace(gram) / X.shape[1], (gram**2).sum()
    distance = energy - X.shape[1] * level**2
    noise = (shares @ (residuals**2).sum(axis=1) ** 2 - energy) * (shares**2).sum()
    shrinkage = np.clip(noise / distance, 1e-3, 1) if min(distance, noise) > 1e-12 else 1.0
    ridge = shrinkage * (level if level > 1e-12 else 1.0)
    system = (1 - shrinkage) * gram + ridge * np.eye(len(gram))
    if wide:  # Woodbury's identity
        coef = (means - (1 - shrinkage) * np.linalg.solve(system, Z @ means.T).T @ Z) / ridge
    else:
        coef = np.linalg.solve(system, means.T).T
    bias = np.log(priors) - (coef * means).sum(axis=1) / 2 - coef @ (centre / scale)
    return Linear(np.ascontiguousarray(coef / scale), bias, link)
