"""A smaller committee from a fitted one, ours or scikit-learn's."""

from __future__ import annotations

import copy
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted, validate_data

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError, RayslWarning
from raysl.core.rows import Ints
from raysl.ensemble.pruning import Criterion, binned, select
from raysl.methods.base import checks
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.base.types import MatrixLike, TargetLike
from raysl.methods.setup.training import known_labels

_VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
_SKLEARN = (
    ensemble.BaggingClassifier,
    ensemble.BaggingRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.AdaBoostClassifier,
    ensemble.AdaBoostRegressor,
    *_VOTING,
)


def prune(
    model: BaseEstimator,
    X: MatrixLike,
    y: TargetLike,
    n_estimators: int = 10,
    *,
    criterion: str | None = None,
    beta: float | None = None,
    gamma: float | None = None,
) -> Any:
    """Keep the members whose votes together tell most about the label.

    Algorithm 27 of M. F. Abdel Hady, *Semi-Supervised Learning with Committees*, 2010. For
    regression, values are first cut into bins at quantiles of ``y``.

    Parameters
    ----------
    model : fitted estimator
        A raysl committee; one of scikit-learn's bagging, forest, AdaBoost or voting ensembles;
        or a Pipeline that ends in one. It is left unchanged.
    X, y
        Rows to judge the members on, best ones that they were not trained on. Unlabeled rows
        are ignored.
    n_estimators : int, default=10
        How many members to keep.
    criterion : {"jmi", "mr", "mifs", "mrmr", "cife", "cmim", "accuracy-diversity", "genetic"}
        "jmi" unless ``beta`` or ``gamma`` is given.
    beta, gamma : float, optional
        In place of a named criterion, the weights of redundancy and of redundancy within the
        classes (Eq. 15.15). One that is left out is 0.

    Returns
    -------
    estimator
        A fitted model of the same class. Its ``kept_members_`` lists the members' former
        positions in the order chosen. Fitting it again does not prune again.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(50, random_state=0).fit(X[::2], y[::2])
    >>> len(prune(forest, X[1::2], y[1::2], 5).estimators_)
    5
    """
    if isinstance(model, Pipeline):
        rows = model[:-1].transform(X) if len(model) > 1 else X
        last = prune(model[-1], rows, y, n_estimators, criterion=criterion, beta=beta, gamma=gamma)
        pruned = copy.copy(model)
        pruned.steps = [*copy.deepcopy(model.steps[:-1]), (model.steps[-1][0], last)]
        return pruned
    count = checks.whole("n_estimators", n_estimators)
    rule = Criterion.of(
        criterion,
        None if beta is None else checks.number("beta", beta),
        None if gamma is None else checks.number("gamma", gamma),
    )
    if not isinstance(model, (CommitteeEstimator, *_SKLEARN)):
        raise InputError(
            f"A {type(model).__name__} cannot be pruned. That takes a raysl committee, or one of "
            "scikit-learn's bagging, forest, AdaBoost or voting ensembles."
        )
    check_is_fitted(model)
    ours = isinstance(model, CommitteeEstimator)
    with one_thread():
        votes, truth = (_our_votes if ours else _sklearn_votes)(model, X, y)
    kept = _choose(model, votes, truth, count, rule)
    return _our_subset(model, kept) if ours else _sklearn_subset(model, kept)


def _choose(model: Any, votes: NDArray[Any], y: NDArray[Any], count: int, rule: Criterion) -> Ints:
    if count > len(votes):
        raise InputError(f"Cannot keep {count} members of a committee of {len(votes)}.")
    if is_classifier(model):
        names = model.classes_.astype(str).tolist()  # coded as the votes are
        names += sorted(set(y.astype(str).tolist()) - set(names))
        codes = np.array([names.index(label) for label in y.astype(str).tolist()])
    else:
        votes, codes = binned(votes, y)
    if count < len(votes) and (votes == votes[0]).all():
        warnings.warn(
            "All members agree on the rows given for pruning, so the first ones were kept. Give "
            "rows that they were not trained on (`validation:` in a job file).",
            RayslWarning,
            stacklevel=3,
        )
    weights = _weights(model)
    voting = np.arange(len(votes)) if weights is None else np.flatnonzero(weights > 0)
    return voting[select(votes[voting], codes, min(count, len(voting)), rule)[0]]


def _weights(model: Any) -> Any:
    if isinstance(model, CommitteeEstimator):
        return getattr(model._model.predictor, "weights", None)
    if isinstance(model, _VOTING) and model.weights is not None:
        return np.array(model.weights)[[member != "drop" for _, member in model.estimators]]
    weights = getattr(model, "estimator_weights_", None)
    return None if weights is None else weights[: len(model.estimators_)]


def _our_votes(model: Any, X: Any, y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    members = getattr(model._model.predictor, "members", None)
    if members is None:
        raise InputError(f"The model of {model._name} is not a committee, so it cannot be pruned.")
    X, y, _ = model._labeled(X, y, None)
    X = model._encoded(X)
    outputs = (replace(model._model, predictor=member).output(X) for member in members)
    return np.array(
        [output.argmax(axis=1) if output.ndim == 2 else output for output in outputs]
    ), y


def _our_subset(model: Any, kept: Ints) -> Any:
    predictor, weights, order = model._model.predictor, _weights(model), np.sort(kept)
    changes = {"members": tuple(predictor.members[member] for member in order)}
    if weights is not None:
        changes["weights"] = weights[order]
    details = model._record.details | {"kept_members": kept.tolist()}
    pruned = copy.copy(model)
    smaller = replace(model._model, predictor=replace(predictor, **changes), rule=None)
    pruned._restore(smaller, replace(model._record, details=details))
    return pruned


def _sklearn_votes(model: Any, X: Any, y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    if getattr(model, "n_outputs_", 1) != 1:
        raise InputError("A model with several targets cannot be pruned.")
    if not isinstance(model, _VOTING):  # the others hand their members a plain matrix
        X = validate_data(
            model, X, reset=False, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
    columns = getattr(model, "estimators_features_", None)
    votes = np.array(
        [
            member.predict(X if columns is None else X[:, columns[number]])
            for number, member in enumerate(model.estimators_)
        ]
    )
    known, y = known_labels(y, getattr(model, "classes_", None), None)
    if len(known) != votes.shape[1]:
        raise InputError(f"X has {votes.shape[1]} rows and y has {len(known)}.")
    if is_classifier(model):
        # AdaBoost's members answer with labels, and those of the other ensembles with codes.
        boosted = isinstance(model, ensemble.AdaBoostClassifier)
        votes = np.searchsorted(model.classes_, votes) if boosted else votes.astype(np.int64)
    return votes[:, known], y


def _sklearn_subset(model: Any, kept: Ints) -> Any:
    pruned, order = copy.copy(model), np.sort(kept)
    lists = ("estimators_", "estimators_features_", "estimator_weights_", "estimator_errors_")
    for name in (*lists, "_seeds"):  # bagging derives estimators_samples_ from its seeds
        if (values := vars(model).get(name)) is not None:
            setattr(
                pruned,
                name,
                [values[i] for i in order] if isinstance(values, list) else values[order],
            )
    for name in ("oob_score_", "oob_decision_function_", "oob_prediction_"):
        vars(pruned).pop(name, None)
    if isinstance(model, _VOTING):
        named = [pair for pair in model.estimators if pair[1] != "drop"]
        pruned.estimators = [named[i] for i in order]
        pruned.named_estimators_ = Bunch(**{named[i][0]: model.estimators_[i] for i in order})
        pruned.weights = None if model.weights is None else _weights(model)[order].tolist()
    else:
        pruned.n_estimators = len(order)
    pruned.kept_members_ = kept.tolist()
    return pruned
