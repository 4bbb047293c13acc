"""Every method by name. The command line, model files and contract tests all read this."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache
from typing import Any

import raysl
from raysl.core.errors import InputError, suggest
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.base.specs import from_spec
from raysl.storage.model import read_model

Class = type[CommitteeEstimator]


@cache
def methods() -> dict[str, dict[str, Class]]:
    """``{name: {task: class}}`` of the classes in this package that set ``_name``."""
    found: dict[str, dict[str, Class]] = {}
    for info in pkgutil.walk_packages(raysl.methods.__path__, "raysl.methods."):
        for cls in vars(importlib.import_module(info.name)).values():
            if (
                isinstance(cls, type)
                and issubclass(cls, CommitteeEstimator)
                and "_name" in vars(cls)
            ):
                found.setdefault(cls._name, {})[cls._task] = cls
    return dict(sorted(found.items()))


def tasks_of(name: str) -> dict[str, Class]:
    if name not in methods():
        raise InputError(f"There is no method {name!r}. {suggest(name, methods())}")
    return methods()[name]


def find(name: str, task: str) -> Class:
    if task not in tasks_of(name):
        others = ", ".join(other for other, tasks in methods().items() if task in tasks)
        raise InputError(f"{name} is not a {task} method. Change --task, or choose from: {others}.")
    return tasks_of(name)[task]


def build(name: str, task: str, params: dict[str, Any], trust: bool = False) -> CommitteeEstimator:
    """An estimator from parameters as a job file gives them."""
    return find(name, task)().set_params(
        **{str(key): from_spec(value, trust) for key, value in params.items()}
    )


def load(path: Any, *, trust: bool = False) -> CommitteeEstimator:
    """Read a model file, or the model of a run folder.

    Parameters
    ----------
    path : path or URI
    trust : bool, default=False
        Allow members that were saved as pickles. Loading those runs code.
    """
    methods()  # registers the predictors that methods define
    model, about = read_model(path, trust)
    try:
        estimator = find(about["method"], about["task"])()
        for name, spec in about["params"].items():
            estimator.set_params(**{name: _rebuilt(spec, trust)})
        estimator._restore(model, about)
    except Exception as error:
        raise InputError(f"{path} is damaged or comes from a newer raysl: {error}") from error
    return estimator


def _rebuilt(spec: Any, trust: bool) -> Any:
    try:
        return from_spec(spec, trust)
    except InputError:  # predictions need only the saved arrays, so keep the description
        return spec
