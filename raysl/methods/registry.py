"""Every method by name. The command line, model files and contract tests all read this."""

from __future__ import annotations

from functools import cache
from typing import Any

import raysl
from raysl.core.errors import InputError, suggest
from raysl.methods.base.estimator import (
    DEFINED,
    CommitteeClassifier,
    CommitteeEstimator,
    CommitteeRegressor,
)
from raysl.methods.base.parameters import SHARED
from raysl.methods.base.specs import from_spec, to_spec
from raysl.methods.base.types import PathLike
from raysl.methods.plugins import import_plugins
from raysl.storage.model import read_model

Class = type[CommitteeEstimator]


@cache
def _import_all() -> None:
    """The package's own methods, and those that the user has installed or named."""
    for name in raysl.__all__:
        if name.endswith(("Classifier", "Regressor")):
            getattr(raysl, name)
    import_plugins()


def methods() -> dict[str, dict[str, Class]]:
    """``{name: {task: class}}`` of the classes that set ``_name``."""
    _import_all()
    found: dict[str, dict[str, Class]] = {}
    for (name, task), cls in sorted(DEFINED.items(), key=lambda item: item[0]):
        if "_name" in vars(cls):
            found.setdefault(name, {})[task] = cls
    return found


def tasks_of(name: str) -> dict[str, Class]:
    if name not in methods():
        raise InputError(f"There is no method {name!r}. {suggest(name, methods())}")
    return methods()[name]


def find(name: str, task: str) -> Class:
    if task not in tasks_of(name):
        others = ", ".join(other for other, tasks in methods().items() if task in tasks)
        if task == "multilabel":
            raise InputError(
                f"The rows have several tags, and {name} learns one label a row. Use {others}. If "
                "text such as a;b is one class, pass --task classification."
            )
        raise InputError(f"{name} is not a {task} method. Change --task, or choose from: {others}.")
    return tasks_of(name)[task]


def build(name: str, task: str, params: dict[str, Any], trust: bool = False) -> CommitteeEstimator:
    """An estimator from parameters as a job file gives them."""
    return find(name, task)().set_params(
        **{str(key): from_spec(value, trust) for key, value in params.items()}
    )


def load(path: PathLike, *, trust: bool = False) -> CommitteeEstimator:
    """Read a model file, or the model of a run folder.

    Parameters
    ----------
    path : path or URI
    trust : bool, default=False
        Allow members that were saved as pickles. Loading those runs code.
    """
    _import_all()  # registers the predictors that methods define
    model, record = read_model(path, trust)
    try:
        params = {name: _rebuilt(spec, trust) for name, spec in record.params.items()}
        if cls := DEFINED.get((record.method, record.task)):
            estimator = cls().set_params(**params)
        else:
            estimator = _stand_in(record.method, record.task, params)
        estimator._restore(model, record)
    except Exception as error:
        raise InputError(f"{path} is damaged or comes from a newer raysl: {error}") from error
    return estimator


def _stand_in(name: str, task: str, params: dict[str, Any]) -> CommitteeEstimator:
    """For a method whose class is not defined here. Its saved arrays still predict."""

    def refuse(*_: Any) -> Any:
        raise InputError(f"Only the class of {name!r} can fit it again. Import its module first.")

    base = CommitteeRegressor if task == "regression" else CommitteeClassifier
    members = {
        "_name": name,
        "_stands_in": True,
        "_method": refuse,
        "_specs": lambda _: to_spec(params),
    }
    estimator = type("LoadedModel", (base,), members)()
    vars(estimator).update({key: params[key] for key in SHARED})
    return estimator


def _rebuilt(spec: Any, trust: bool) -> Any:
    try:
        return from_spec(spec, trust)
    except InputError:  # predictions need only the saved arrays, so keep the description
        return spec
