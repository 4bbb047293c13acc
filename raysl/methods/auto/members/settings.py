"""Each kind of member and its settings, written as the space of a job file.

A member is a mapping such as ``{member: svm, view: power, penalty: 3.0}``.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from raysl.core.errors import InputError, suggest
from raysl.methods.base import checks

Spec = dict[str, Any]
KIND = "member"


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_VIEW = {"view": ["columns", "power", "residuals", "ranks", "axes"], "axes": _log(8, 64)}
# A learner takes nothing from the pool, or only the shape of its view, or pseudo-labels too.
_LEARNER = {"pool": ["none", "view", "labels"], **_VIEW, "log_target": [False, True]}
_METRICS = ["plain", "relevance", "discriminant"]
SETTINGS: dict[str, dict[str, Any]] = {
    "gaussian-process": _LEARNER
    | {"pool": ["none", "view"], "additive": [False, True], "rank": [0, 2, 4, 6, 8]},
    "kernel-ridge": _LEARNER
    | {"kernel": ["gaussian", "laplacian"], "metric": _METRICS}
    | {"sharpness": _log(0.2, 4.0), "ridge": _log(0.003, 0.5)},
    "svm": _LEARNER
    | {"pool": ["none", "view"], "penalty": _log(0.5, 300.0), "sharpness": _log(0.1, 3.0)},
    "linear": _LEARNER
    | {"pool": ["none", "view"], "penalty": _log(0.03, 100.0), "focus": [0.0, 0.5, 1.0, 2.0, 3.0]},
    "network": _LEARNER | {"units": _log(16, 96), "ridge": _log(0.1, 10.0)},
    "trees": _LEARNER | {"features": _log(0.15, 1.0), "leaf": _log(1, 5), "bagged": [False, True]},
    "boosting": _LEARNER
    | {"pool": ["none"], "depth": _log(1, 6), "reach": _log(3.0, 20.0)}
    | {"leaf": _log(2, 20), "features": _log(0.2, 1.0)},
    "self-training": _VIEW | {"pooling": _log(0.3, 30.0), "shrinkage": _log(0.002, 0.2)},
    "co-training": _VIEW | {"sharpness": _log(0.7, 5.0), "pooling": _log(0.3, 30.0)},
    "spreading": _VIEW
    | {"metric": [*_METRICS, "process"], "neighbors": _log(4, 20)}
    | {"leak": _log(0.005, 0.2), "rounds": [1, 2]},
    "cobc": _VIEW | {"estimator": ["knn", "tree", "svm"], "features": _log(0.4, 0.9)},
    "co-forest": _VIEW | {"threshold": {"low": 0.5, "high": 0.9}},
    "tri-training": _VIEW | {"estimator": ["knn", "lda", "linear"]},
    "graph": {
        "geometry": ["plain", "ranks", "angles", "words", "embedding", "orientation", "color"],
        "leak": _log(0.005, 0.2),
        "sharpen": {"low": 0, "high": 10},
        "balance": [True, False],
    },
    "em": {
        "geometry": ["columns", "words", "embedding"],
        "pool_weight": _log(0.1, 5.0),
        "smoothing": _log(0.2, 5.0),
        "sharpness": _log(0.3, 3.0),
    },
}
FOR_TAGS = ("kernel-ridge", "linear", "trees", "graph")
FOR_CLASSES = ("self-training", "co-training", "spreading", "co-forest", "tri-training", "em")
# The order in which a campaign goes round them. Those that pay most often come up most often.
TURNS = (
    *("gaussian-process", "spreading", "kernel-ridge", "trees", "graph", "network"),
    *("gaussian-process", "self-training", "svm", "spreading", "boosting", "em", "kernel-ridge"),
    *("gaussian-process", "co-training", "linear", "cobc", "spreading", "trees", "network"),
    *("gaussian-process", "kernel-ridge", "graph", "self-training", "co-forest", "svm"),
    *("gaussian-process", "spreading", "boosting", "kernel-ridge", "em", "tri-training"),
)


def checked(spec: Any) -> Spec:
    """A member with all its settings. One that is left out is the first choice, or mid-range."""
    if not isinstance(spec, Mapping) or KIND not in spec:
        raise InputError(f"Write each of the members as {{{KIND}: svm, ...}}, not as {spec!r}.")
    settings = SETTINGS[kind := checks.choice(KIND, spec[KIND], list(SETTINGS))]
    for name in spec.keys() - {KIND, *settings}:
        raise InputError(f"The member {kind} has no setting {name!r}. {suggest(name, settings)}")
    whole: Spec = {KIND: kind}
    for name, allowed in settings.items():
        called = f"{name} of the member {kind}"
        if isinstance(allowed, list):
            whole[name] = checks.choice(called, spec.get(name, allowed[0]), allowed)
        else:
            low, high = allowed["low"], allowed["high"]
            value = checks.number(called, spec.get(name, math.sqrt(low * high)), low, high)
            whole[name] = round(value) if isinstance(low, int) else value
    return whole


def described(spec: Mapping[str, Any]) -> str:
    shown = {k: f"{v:.4g}" if isinstance(v, float) else v for k, v in spec.items() if k != KIND}
    return ", ".join(f"{name}={value}" for name, value in shown.items())
