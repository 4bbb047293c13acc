"""From the ``estimator``, ``n_estimators``, ``max_features`` and ``bootstrap`` parameters to a
committee."""

from __future__ import annotations

from numbers import Integral
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from raysl.core.errors import InputError, suggest
from raysl.core.limits import check_limit
from raysl.core.members import Learner
from raysl.core.rows import count_columns, is_numeric
from raysl.learners.names import make_learner
from raysl.methods.base import checks
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.setup.training import Training


def listed(estimator: Any) -> list[Any]:
    given = list(estimator) if isinstance(estimator, list | tuple) else [estimator]
    if not given:
        raise InputError("estimator is an empty list.")
    return given


def with_coded_weights(estimator: Any, classes: list[Any]) -> Any:
    """Members are trained on class codes, so a ``class_weight`` by label must be keyed by those."""
    if isinstance(estimator, list | tuple):
        return [with_coded_weights(item, classes) for item in estimator]
    params = estimator.get_params() if isinstance(estimator, BaseEstimator) else {}
    coded = {}
    for name, weights in params.items():
        if name.endswith("class_weight") and isinstance(weights, dict):
            for label in weights.keys() - set(classes):
                raise InputError(f"{name} has no class {label!r}. {suggest(label, classes)}")
            coded[name] = {code: weights.get(label, 1.0) for code, label in enumerate(classes)}
    return clone(estimator).set_params(**coded) if coded else estimator


def make_learners(estimator: Any, n_estimators: Any, task: str) -> tuple[Learner, ...]:
    """One learner a member. A list is repeated until the committee is full."""
    count = checks.whole("n_estimators", n_estimators)
    check_limit("members", count)
    kinds = [make_learner(item, task) for item in listed(estimator)]
    if len(kinds) > count:
        raise InputError(f"estimator lists {len(kinds)} members, but n_estimators is {count}.")
    return tuple(kinds[member % len(kinds)] for member in range(count))


def make_committee(
    data: Training, estimator: Any, n_estimators: Any, max_features: Any, bootstrap: Any
) -> CommitteeSpec:
    """``max_features="auto"`` is half of the columns, or all where members may need them whole.
    ``bootstrap="auto"`` resamples when nothing else would tell the members apart."""
    learners = make_learners(estimator, n_estimators, data.task)
    width = count_columns(data.X)
    if isinstance(max_features, str):
        checks.choice("max_features", max_features, ["auto"])
        piped = any(isinstance(item, Pipeline) for item in listed(estimator))
        max_features = 1.0 if piped or len(learners) == 1 or not is_numeric(data.X) else 0.5
    size = subspace_size(max_features, width)
    if checks.flag("bootstrap", bootstrap, ["auto"]) == "auto":
        bootstrap = size is None and len(learners) > len(listed(estimator))
    return CommitteeSpec(learners, size, bool(bootstrap))


def subspace_size(max_features: Any, width: int) -> int | None:
    """A count or a fraction of ``width`` as a count, or None for all columns."""
    if max_features is None:
        return None
    if isinstance(max_features, Integral):
        size = checks.whole("max_features", max_features)
    else:
        fraction = checks.number(
            "max_features", checks.positive("max_features", max_features), 0, 1
        )
        size = max(1, int(fraction * width + 0.5))
    return size if size < width else None
