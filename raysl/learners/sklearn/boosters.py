"""XGBoost and LightGBM members, kept in their libraries' own formats, which hold no code."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints, Matrix, count_rows
from raysl.core.stored import require, require_array, stored
from raysl.learners.links import Link, require_link
from raysl.learners.matrices import as_numbers

_CLASSES = {
    "xgboost": ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor"),
    "lightgbm": ("LGBMClassifier", "LGBMRegressor"),
}
# For a classifier, those that end in probabilities.
_OBJECTIVES = (None, "binary", "multiclass", "binary:logistic", "multi:softprob")


def library_of(model: Any) -> str | None:
    library = type(model).__module__.partition(".")[0]
    return library if type(model).__name__ in _CLASSES.get(library, ()) else None


def is_plain_booster(model: Any) -> bool:
    """Whether the library's saved booster predicts as ``model`` does."""
    if not library_of(model) or callable(model.objective):
        return False
    gaps = getattr(model, "missing", np.nan)
    regresses = type(model).__name__.endswith("Regressor")
    return (regresses or model.objective in _OBJECTIVES) and gaps != gaps


@stored("booster")
@dataclass(frozen=True, eq=False)
class Booster:
    library: str
    saved: NDArray[np.uint8]
    link: Link

    @staticmethod
    def of(model: Any, classes: Ints | None, n_classes: int) -> Booster:
        if (library := library_of(model)) == "xgboost":
            saved = bytes(model.get_booster().save_raw("ubj"))
        else:
            saved = model.booster_.model_to_string().encode()
        link = Link("value") if classes is None else Link("probability", classes, n_classes)
        return Booster(str(library), np.frombuffer(saved, np.uint8), link)

    @cached_property
    def _loaded(self) -> Any:
        try:
            library = importlib.import_module(self.library)
        except ImportError:
            raise InputError(f"This model needs: pip install {self.library}") from None
        if self.library == "lightgbm":
            return library.Booster(model_str=self.saved.tobytes().decode())
        return library.Booster({"nthread": 1}, model_file=bytearray(self.saved))

    def __reduce__(self) -> tuple[Any, ...]:
        return Booster, (self.library, self.saved, self.link)

    def predict(self, X: Matrix) -> Floats:
        X, count = as_numbers(X), count_rows(X)
        if not count:
            return self.link(np.empty((0, self.link.width)))
        if self.library == "lightgbm":
            scores = self._loaded.predict(X, num_threads=1)
        else:
            scores = self._loaded.predict(importlib.import_module("xgboost").DMatrix(X, nthread=1))
        scores = np.asarray(scores, np.float64).reshape(count, -1)
        return self.link(
            np.hstack([1 - scores, scores]) if scores.shape[1] < self.link.width else scores
        )

    def check(self) -> None:
        require(self.library in _CLASSES, "a known boosting library")
        require_array(self.saved, "a saved booster", np.uint8, (None,))
        require_link(self.link)
