"""Any scikit-learn estimator as a learner."""

from __future__ import annotations

import hashlib
import re
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.identity import code_digest, stable_path
from raysl.core.members import FitJob, Predictor
from raysl.core.rows import Floats, Matrix, is_sparse, take_rows
from raysl.core.seeds import keyed_seed
from raysl.learners.linear.predictors import Constant
from raysl.learners.matrices import as_finite, as_numbers, narrow_indices, resample
from raysl.learners.sklearn.boosters import Booster, is_plain_booster, library_of
from raysl.learners.sklearn.convert import convert, convertible
from raysl.learners.sklearn.fitted import FittedSklearn


@dataclass(frozen=True, eq=False)
class SklearnLearner:
    """Fits a clone, seeded from the job and on one thread, and keeps only arrays if it can."""

    estimator: Any
    # The same in any process for the same class, parameters and functions.
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        digest = hashlib.sha256(_describe(self.estimator).encode()).hexdigest()[:16]
        key = f"{type(self.estimator).__name__}-{digest}-{code_digest(self.estimator)}"
        object.__setattr__(self, "key", key)

    def __getstate__(self) -> dict[str, Any]:
        return {"estimator": self.estimator, "key": self.key}

    @cached_property
    def _params(self) -> dict[str, Any]:
        """scikit-learn inspects a signature each time, which takes as long as a small fit."""
        return dict(self.estimator.get_params())

    @cached_property
    def _unfitted(self) -> Any:
        from sklearn.base import clone

        return clone(self.estimator)

    @property
    def storable(self) -> bool:
        return convertible(self.estimator) or is_plain_booster(self.estimator)

    @property
    def takes_weights(self) -> bool:
        """Whether ``fit`` accepts sample weights. If not, rows are resampled by weight."""
        return _weight_parameter(self.estimator) is not None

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
        recipe = FitJob(self, X, y, n_classes, seed, weights=weights)
        options, storable = dict[str, Any](), self.storable
        if storable:
            X = as_numbers(X)
        if weights is not None:
            if name := _weight_parameter(self.estimator):
                kept = np.flatnonzero(weights)  # LIBSVM, for one, miscounts a class without weight
                X, y, options[name] = take_rows(X, kept), y[kept], weights[kept].astype(np.float64)
            else:
                X, y = resample(X, y, weights, seed)
        if n_classes and (y == y[0]).all():
            return Constant.certain(y[0], n_classes)
        if is_sparse(X):
            X = narrow_indices(X.tocsr())
        model = self._clone(seed, len(y))
        if storable and type(model).__name__.startswith("KNeighbors") and self._is_valid:
            return convert(model, as_finite(X), y, n_classes)  # its fit only builds a search tree
        if storable and type(model).__name__.startswith("DecisionTree") and _is_clean(X):
            options["check_input"] = False  # which would take a sixth of a small fit
        present = np.unique(y).astype(np.int64) if n_classes else None
        if present is not None and library_of(model) == "xgboost":  # it takes no gaps in the codes
            y = np.searchsorted(present, y)
        try:
            # A copy, since an estimator may write into its input, which other members share.
            model.fit(X.copy() if isinstance(X, np.ndarray) else X, y.copy(), **options)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{type(model).__name__} could not be fitted on {len(y)} rows: {error}"
            ) from error
        if is_plain_booster(self.estimator):
            return Booster.of(model, present, n_classes)
        if storable:
            return convert(model, X, y, n_classes)
        if n_classes and not library_of(model):
            present = np.asarray(getattr(model, "classes_", present), np.int64)
        return FittedSklearn(model, n_classes, present, recipe)

    @cached_property
    def _is_valid(self) -> bool:
        """Whether a neighbour model's parameters pass scikit-learn's checks."""
        try:
            self._clone(0, 2).fit(np.eye(2), np.arange(2))
        except (ValueError, TypeError):
            return False
        return True

    def _clone(self, seed: int, n_rows: int) -> Any:
        from sklearn.base import clone

        is_plain, changes = convertible(self.estimator), dict[str, Any]()
        model = deepcopy(self._unfitted) if is_plain else clone(self.estimator)
        for name, value in self._params.items():
            last = name.rpartition("__")[2]
            if last == "random_state":
                changes[name] = seed if name == last else keyed_seed(seed, name)
            elif last == "n_jobs" and (value not in (None, 1) or library_of(model)):
                changes[name] = 1
            elif name.endswith("n_neighbors") and isinstance(value, int) and value > n_rows:
                changes[name] = n_rows
        for name in [name for name in changes if is_plain and "__" not in name]:
            setattr(model, name, changes.pop(name))
        return model.set_params(**changes) if changes else model


def _is_clean(X: Matrix) -> bool:
    return not is_sparse(X) and X.dtype == np.float32 and bool(np.isfinite(X).all())


def _weight_parameter(model: Any) -> str | None:
    """The argument of ``fit`` that takes weights, if there is one."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(model, Pipeline):
        step, last = model.steps[-1]
        inner = _weight_parameter(last)
        return inner and f"{step}__{inner}"
    return "sample_weight" if has_fit_parameter(model, "sample_weight") else None


def _describe(value: Any) -> str:
    if isinstance(value, type) or hasattr(value, "__qualname__"):
        return stable_path(value)
    if hasattr(value, "get_params"):
        return _describe(type(value)) + _describe(value.get_params(deep=False))
    if isinstance(value, dict):
        return _describe(set(map(_describe, value.items())))
    if isinstance(value, set | frozenset):
        return f"{{{', '.join(sorted(map(_describe, value)))}}}"
    if isinstance(value, np.ndarray):
        return _describe(value.tolist())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
