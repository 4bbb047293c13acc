"""Parameters as plain data, for job files, model files and resume checks.

An estimator is written ``{class: sklearn.svm.SVC, params: {C: 3}}``. Without trust only
scikit-learn's own estimators are built, so that reading a file never imports a user's code.
"""

from __future__ import annotations

import importlib
import inspect
import re
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from raysl.core.errors import InputError, suggest

_SLICE = re.compile(r"slice\({0}, {0}, {0}\)".format(r"(None|-?\d{1,18})"))


def to_spec(value: Any) -> Any:
    """JSON values. What has no such form, like a function, becomes its description."""
    if isinstance(value, np.ndarray | np.generic | range):
        value = np.asarray(value).tolist()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [to_spec(item) for item in value]
    if isinstance(value, dict):
        return {
            to_spec(key) if isinstance(key, np.generic) else key: to_spec(item)
            for key, item in value.items()
        }
    if isinstance(value, slice):
        return repr(slice(*to_spec([value.start, value.stop, value.step])))
    if isinstance(value, BaseEstimator):
        cls = type(value)
        defaults = inspect.signature(cls.__init__).parameters
        params = {
            name: to_spec(item)
            for name, item in value.get_params(deep=False).items()
            if name not in defaults or repr(item) != repr(defaults[name].default)
        }
        module = cls.__module__
        if module.startswith(("sklearn.", "raysl.")):
            module = "raysl" if module.startswith("raysl.") else module.split("._")[0]
        return {"class": f"{module}.{cls.__qualname__}", "params": params}
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def from_spec(value: Any, trust: bool = False) -> Any:
    """The inverse of `to_spec`."""
    if isinstance(value, list):
        return [from_spec(item, trust) for item in value]
    if isinstance(value, str) and (match := _SLICE.fullmatch(value)):
        return slice(*(None if end == "None" else int(end) for end in match.groups()))
    if not isinstance(value, dict):
        return value
    if "class" not in value:
        return {key: from_spec(item, trust) for key, item in value.items()}
    name, params = str(value["class"]), value.get("params") or {}
    if set(value) - {"class", "params"} or not isinstance(params, dict):
        raise InputError(f"Write an estimator as {{class: {name}, params: {{NAME: VALUE}}}}.")
    cls = _find(name, trust)
    if params.get("memory") is not None and not trust:
        raise InputError(f"{name} with `memory` loads pickles from that folder. Pass --trust.")
    known = inspect.signature(cls).parameters
    if not any(p.kind is p.VAR_KEYWORD for p in known.values()):
        for key in params.keys() - known.keys():
            raise InputError(f"{name} has no parameter {key!r}. {suggest(key, known)}")
    built = {key: _shaped(key, from_spec(item, trust), known) for key, item in params.items()}
    try:
        return cls(**built)
    except TypeError as error:
        raise InputError(f"Cannot build {name}: {error}") from error


def _shaped(key: str, value: Any, known: Any) -> Any:
    """YAML and JSON have no tuples, and scikit-learn insists on them in places."""
    if not isinstance(value, list):
        return value
    if key in ("steps", "estimators", "transformers", "transformer_list"):
        return [tuple(item) if isinstance(item, list) else item for item in value]
    return tuple(value) if key in known and isinstance(known[key].default, tuple) else value


def _find(name: str, trust: bool) -> Any:
    module, _, attribute = name.rpartition(".")
    is_allowed = module == "raysl" or module in {f"sklearn.{part}" for part in sklearn.__all__}
    refusal = InputError(
        f"{name} is not one of scikit-learn's estimators, and importing it runs code. "
        "If you trust this file, pass --trust."
    )
    if not (is_allowed or trust):
        raise refusal
    try:
        cls = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {name}: {error}") from error
    if not (trust or (isinstance(cls, type) and issubclass(cls, BaseEstimator))):
        raise refusal
    return cls
