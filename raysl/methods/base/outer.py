"""Warnings about scikit-learn estimators that call ``fit`` and know nothing of unlabeled rows."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline


def outer_warnings(estimator: Any, has_pool: bool, has_marks: bool) -> Iterator[str]:
    """Inspect the call stack, since the arguments do not reveal these mistakes."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name != "fit" or not module.startswith("sklearn."):
            continue
        outer = frame.f_locals.get("self")
        if isinstance(outer, Pipeline):
            steps = [step for _, step in outer.steps[:-1] if step not in (None, "passthrough")]
            untouched = "unlabeled" not in (outer.transform_input or ())
            if has_pool and steps and untouched and outer.steps[-1][1] is estimator:
                yield (
                    "A Pipeline does not transform `unlabeled=` as it does X. Unless those rows "
                    "are transformed already, put them in X with the label -1."
                )
        elif isinstance(outer, BaseEstimator) and not has_marks and _takes_minus_one(outer):
            yield (
                f"{type(outer).__name__} takes the label -1 for a class, so the unlabeled rows "
                "are trained on as one. Leave them out of X, or fit the raysl estimator by itself."
            )


def _takes_minus_one(outer: Any) -> bool:
    classes = np.asarray(vars(outer).get("classes_", ())).tolist()
    return -1 in classes and len(classes) > 2
