"""Fitted scikit-learn estimators as array-only predictors that give the same outputs."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import Predictor
from raysl.core.rows import Floats, Ints
from raysl.learners.kernel.expansion import KERNELS, Expansion, Kernel
from raysl.learners.linear.predictors import GaussianBayes, Linear, Scaled
from raysl.learners.links import MARGIN_SLOPE, Link
from raysl.learners.matrices import as_numbers, dense
from raysl.learners.neighbors.exact import Neighbors
from raysl.learners.trees.forest import Tree, Trees

_ORDERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": np.inf}


def convertible(model: Any) -> bool:
    """Whether `convert` will take ``model`` once it is fitted."""
    name = _name(model)
    if name == "Pipeline":
        *scalers, last = (step for _, step in model.steps)
        return all(map(_is_scaler, scalers)) and convertible(last)
    if name.startswith("KNeighbors"):
        plain = model.metric == "minkowski" or model.metric in _ORDERS
        if not plain or model.metric_params or callable(model.weights):
            return False
    if name.startswith("GradientBoosting"):
        return model.init is None
    if name.startswith("HistGradientBoosting"):
        kinds = model.categorical_features
        return kinds is None or isinstance(kinds, str)
    return name in _CONVERTERS and getattr(model, "kernel", "rbf") in KERNELS


def convert(model: Any, X: Any, y: NDArray[Any], n_classes: int) -> Predictor:
    """An array-only predictor equivalent to ``model``, which was fitted on ``X`` and ``y``."""
    if _name(model) == "Pipeline":
        first, rest = model[0], model[1:]
        if not len(rest):
            return convert(first, X, y, n_classes)
        return Scaled(*_scaling(first), convert(rest, first.transform(X.copy()), y, n_classes))
    if _name(model).startswith("KNeighbors"):
        p = model.p if model.metric == "minkowski" else _ORDERS[model.metric]
        y = np.asarray(y, np.int64 if n_classes else np.float64)
        weighting, k = model.weights or "uniform", int(model.n_neighbors)
        return Neighbors(as_numbers(X), y, n_classes, k, weighting, float(p))

    def link(kind: str, for_values: str = "value") -> Link:
        if not n_classes:
            return Link(for_values)
        return Link(kind, np.asarray(model.classes_, np.int64), n_classes)

    return _CONVERTERS[_name(model)](model, X, link)


def _name(model: Any) -> str:
    """The name of scikit-learn's own class. A subclass may predict differently, so has none."""
    return type(model).__name__ if type(model).__module__.startswith("sklearn.") else ""


def _floats(values: Any) -> Floats:
    return np.array(dense(values), np.float64, order="C", ndmin=1)


def _is_scaler(step: Any) -> bool:
    names = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
    return _name(step) in names and not getattr(step, "clip", False)


def _scaling(scaler: Any) -> tuple[Floats, Floats]:
    if _name(scaler) == "MinMaxScaler":
        return _floats(-scaler.min_ / scaler.scale_), _floats(1 / scaler.scale_)
    shift = scaler.mean_ if getattr(scaler, "with_mean", 0) else getattr(scaler, "center_", None)
    zeros = np.zeros(scaler.n_features_in_)
    return zeros + (0 if shift is None else shift), zeros + (
        1 if scaler.scale_ is None else scaler.scale_
    )


def tree_of(model: Any, scale: float = 1.0, output: int = 0) -> Tree:
    tree = model.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    missing_right = tree.missing_go_to_left == 0
    value = tree.value[:, 0, :] * scale
    return Tree(tree.feature, tree.threshold, children, missing_right, value, output)


def _forest(model: Any, X: Any, link: Callable[..., Link]) -> Trees:
    trees = [tree_of(tree) for tree in getattr(model, "estimators_", [model])]
    return Trees.of(trees, X.shape[1], link("probability"))


def _boosted(model: Any, X: Any, link: Callable[..., Link]) -> Trees:
    width = model.estimators_.shape[1]
    slope = 2.0 if model.loss == "exponential" else 1.0
    trees = [
        tree_of(tree, slope * model.learning_rate, output)
        for stage in model.estimators_
        for output, tree in enumerate(stage)
    ]
    # The starting scores are not public, but they are whatever the trees leave unexplained.
    scores = getattr(model, "decision_function", model.predict)(X[:1])
    summed = [sum(tree.predict(X[:1])[0] for tree in trees) for trees in model.estimators_.T]
    bias = slope * (np.ravel(scores) - model.learning_rate * np.array(summed))
    return Trees.of(trees, X.shape[1], link("sigmoid" if width == 1 else "softmax"), bias)


def _histogram_boosted(model: Any, X: Any, link: Callable[..., Link]) -> Trees:
    """scikit-learn has no public view of these trees; the tests pin what is read here."""
    trees = [
        Tree(
            np.where(nodes["is_leaf"], -1, nodes["feature_idx"]),
            nodes["num_threshold"],
            np.column_stack([nodes["left"], nodes["right"]]).astype(np.int64),
            nodes["missing_go_to_left"] == 0,
            nodes["value"][:, None],
            output,
        )
        for stage in model._predictors
        for output, nodes in enumerate(predictor.nodes for predictor in stage)
    ]
    bias = np.ravel(model._baseline_prediction)
    kind = "sigmoid" if len(bias) == 1 else "softmax"
    for_values = "exp" if model.loss in ("poisson", "gamma") else "value"
    return Trees.of(trees, X.shape[1], link(kind, for_values), bias, single=False)


def _linear(model: Any, X: Any, link: Callable[..., Link]) -> Linear:
    coef = np.atleast_2d(_floats(model.coef_))
    bias = np.zeros(len(coef)) + model.intercept_
    kind = "sigmoid" if len(coef) == 1 else "softmax"
    if hasattr(model, "classes_") and not hasattr(model, "predict_proba"):
        coef, bias = MARGIN_SLOPE * coef, MARGIN_SLOPE * bias
    elif _name(model) == "SGDClassifier":
        kind = "clipped" if model.loss == "modified_huber" else "sigmoid"
    return Linear(coef, bias, link(kind))


def _counting_bayes(model: Any, X: Any, link: Callable[..., Link]) -> Linear:
    bias = _floats(model.class_log_prior_).clip(-1e300) * (_name(model) == "MultinomialNB")
    return Linear(_floats(model.feature_log_prob_).clip(-1e100), bias, link("softmax"))


def _gaussian_bayes(model: Any, X: Any, link: Callable[..., Link]) -> GaussianBayes:
    variances = _floats(np.where(model.var_ > 0, model.var_, 1e-9))  # all columns were constant
    priors = _floats(model.class_prior_)
    return GaussianBayes(_floats(model.theta_), variances, priors, link("softmax"))


def _kernel(model: Any, X: Any) -> Kernel:
    return Kernel.of(X, model.kernel, model.gamma, model.degree, model.coef0)


def _kernel_ridge(model: Any, X: Any, link: Callable[..., Link]) -> Expansion:
    coef = _floats(model.dual_coef_)[None]
    return Expansion.of(_kernel(model, X), as_numbers(X), coef, np.zeros(1), link(""))


def _support_vectors(model: Any, X: Any, link: Callable[..., Link]) -> Expansion:
    vectors = model.support_vectors_.astype(X.dtype)
    coef, bias = _floats(model.dual_coef_), _floats(model.intercept_)
    if not hasattr(model, "classes_"):
        return Expansion.of(_kernel(model, X), vectors, coef, bias, link(""))
    if len(model.classes_) == 2:  # scikit-learn turns the sign round, to favour the second class
        coef, bias = -coef, -bias
    slope, shift, kind = np.full(len(bias), MARGIN_SLOPE), 0.0, "pairwise"
    if getattr(model, "probability", False) is True:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            slope, shift, kind = -model.probA_, -model.probB_, "coupled"
    pairs, terms, coef = _by_pair(coef, model.n_support_)
    coef *= slope[pairs]
    pairs, terms, coef = (each[coef != 0] for each in (pairs, terms, coef))
    starts, used = np.searchsorted(pairs, np.arange(len(bias) + 1)), np.bincount(terms) > 0
    vectors, terms = vectors[np.flatnonzero(used)], (np.cumsum(used) - 1)[terms]
    bias = slope * bias + shift
    return Expansion(_kernel(model, X), vectors, starts, terms, coef, bias, link(kind))


def _by_pair(coef: Floats, sizes: Ints) -> tuple[Ints, Ints, Floats]:
    """The pair, the vector and the value of each coefficient, in that order.

    LIBSVM has a row of ``coef`` for each class but the vector's own.
    """
    (others, terms), count = np.nonzero(coef), len(sizes)
    values, owners = coef[others, terms], np.repeat(np.arange(count), sizes)[terms]
    first, second = np.minimum(owners, others), np.where(others < owners, owners, others + 1)
    pairs = first * (2 * count - first - 3) // 2 + second - 1
    order = np.argsort(pairs * coef.shape[1] + terms, kind="stable")
    return pairs[order], terms[order], values[order]


def _both(*stems: str) -> str:
    return " ".join(f"{stem}Classifier {stem}Regressor" for stem in stems)


_CONVERTERS: dict[str, Any] = {
    name: converter
    for converter, names in {
        None: _both("KNeighbors"),
        _forest: _both("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"),
        _boosted: _both("GradientBoosting"),
        _histogram_boosted: _both("HistGradientBoosting"),
        _linear: _both("SGD")
        + " LogisticRegression LogisticRegressionCV RidgeClassifier RidgeClassifierCV Perceptron"
        " LinearSVC LinearSVR LinearDiscriminantAnalysis LinearRegression Ridge RidgeCV Lasso"
        " LassoCV ElasticNet ElasticNetCV BayesianRidge ARDRegression HuberRegressor",
        _counting_bayes: "MultinomialNB ComplementNB",
        _gaussian_bayes: "GaussianNB",
        _kernel_ridge: "KernelRidge",
        _support_vectors: "SVC NuSVC SVR NuSVR",
    }.items()
    for name in names.split()
}
