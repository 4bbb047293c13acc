"""A fitted model from raw rows to labels, and the model file that holds it."""

from __future__ import annotations

import pickle
import zipfile
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.members import Predictor
from raysl.core.rows import Floats, Matrix, count_rows, take_rows
from raysl.core.stored import require, require_array, stored
from raysl.data.features.encoder import Encoder
from raysl.data.labels.tag_rows import INDICATORS, LISTS, of_marks
from raysl.ensemble import tags
from raysl.io.locations import Location
from raysl.jit.probabilities import top_class
from raysl.learners.matrices import require_classes
from raysl.learners.sklearn.fitted import FittedSklearn
from raysl.storage.allowance import Refused
from raysl.storage.archive import Contents, Format
from raysl.storage.record import FitRecord
from raysl.storage.rule import Rule

MODEL_FILE = "model.raysl"
FORMAT = Format("model", 3, zipfile.ZIP_DEFLATED, merges_equal_arrays=True)
BLOCK_ROWS = 8192  # keeps the members' outputs in the processor's cache
TRIED_COLUMNS = 2**22  # a sparse row may be too wide to try out as a dense one


@stored("model")
@dataclass(frozen=True, eq=False)
class Model:
    """All that prediction needs. Workers get this, and need not import scikit-learn."""

    encoder: Encoder
    predictor: Predictor
    classes: NDArray[Any] | None  # None for regression
    rule: Rule | None = None  # holds for this predictor alone
    tag_form: str | None = None  # if the classes are tags: how the fit was given them
    tag_lean: Floats | None = None  # see `raysl.ensemble.tags.confidence`

    @property
    def task(self) -> str:
        return task_of(self.classes, self.tag_form)

    def codes(self, output: Floats) -> NDArray[Any]:
        """Each row's likeliest class, or its tags as booleans."""
        return tags.given(output) if self.tag_form else output.argmax(axis=1)

    def listed(self, marks: NDArray[np.bool_]) -> pa.Array:
        """The classes that are marked in each row of ``marks``, (rows, classes)."""
        starts = pa.array(np.r_[0, np.count_nonzero(marks, axis=1).cumsum()], pa.int32())
        return pa.ListArray.from_arrays(starts, pa.array(self.classes).take(marks.nonzero()[1]))

    def output(self, X: Matrix) -> Floats:
        """Probabilities, (rows, classes), or values, (rows,), for preprocessed rows."""
        return self._in_blocks(self.predictor.predict, X)

    def with_spread(self, X: Matrix) -> tuple[Floats, Floats]:
        """For regression, the values and the spread of each."""
        predictor: Any = self.predictor
        if hasattr(predictor, "with_spread"):  # both from one evaluation of the members
            values, spread = self._in_blocks(predictor.with_spread, X).T
            return values, spread
        return self.output(X), self._in_blocks(predictor.spread, X)

    def labels(self, output: Floats) -> NDArray[Any]:
        """The values, the likeliest classes or the tags: None for a row that could not be read."""
        if self.classes is None:
            return output
        is_unread = np.isnan(output[:, 0])
        if self.tag_form:
            labels = of_marks(self.codes(output), self.classes, False)
        else:
            labels = self.classes[top_class(output)[0]]
        return np.where(is_unread, np.array(None), labels) if is_unread.any() else labels

    @staticmethod
    def _in_blocks(function: Any, X: Matrix) -> Floats:
        starts = range(0, max(count_rows(X), 1), BLOCK_ROWS)
        return np.concatenate([function(take_rows(X, slice(s, s + BLOCK_ROWS))) for s in starts])

    def check(self) -> None:
        require(isinstance(self.encoder, Encoder), "preprocessing")
        require(hasattr(self.predictor, "predict"), "a predictor")
        require(isinstance(self.rule, Rule | None), "a rule")
        require(self.tag_form in (None, LISTS, INDICATORS), "a known form of tags")
        if self.classes is not None:
            require(isinstance(self.classes, np.ndarray) and self.classes.ndim == 1, "classes")
            require_classes(len(self.classes))
            if self.tag_lean is not None:
                require_array(self.tag_lean, "the lean", np.float64, self.classes.shape)


def task_of(classes: Any, tag_form: str | None) -> str:
    return "multilabel" if tag_form else "regression" if classes is None else "classification"


def write_model(path: Any, model: Model, record: FitRecord, trust: bool) -> None:
    def opaque(value: Any) -> Any:
        if not isinstance(value, FittedSklearn):
            raise InputError(f"A {type(value).__name__} cannot be saved in a model file.")
        if not trust:
            raise InputError(
                f"A {type(value.estimator).__name__} member can only be saved as a pickle, which "
                "runs code when it is loaded. Pass trust=True (--trust) to save and load it so."
            )
        pickled = np.frombuffer(pickle.dumps(value.estimator), np.uint8)
        return pickled, value.n_classes, value.classes

    FORMAT.write(Location.of(path), {"about": vars(record), "model": model}, opaque)


def read_model(path: Any, trust: bool = False) -> tuple[Model, FitRecord]:
    """Load a model file, or the one in a run folder."""
    location, pickles = find_model_file(path), []

    def opaque(parts: Any) -> FittedSklearn:
        data, n_classes, classes = parts
        if not trust:
            raise Refused(
                f"{location} holds pickled members, and loading those runs code. If you trust "
                "whoever made it, pass trust=True (--trust)."
            )
        try:
            pickles.append(pickle.loads(data.tobytes()))
        except (ImportError, AttributeError) as error:
            raise Refused(f"{location} holds members whose code is missing: {error}") from error
        return FittedSklearn(pickles[-1], n_classes, classes=classes, recipe=None)

    with FORMAT.open(location, trust) as contents:
        model, record = _parts(contents, opaque)
        if not pickles and model.encoder.n_outputs <= TRIED_COLUMNS:
            _try_out(model)
    return model, record


def describe_model(path: Any) -> dict[str, Any]:
    """The facts of a model file as JSON values, leaving any pickles unopened."""
    pickles = []

    def opaque(data: Any) -> FittedSklearn:
        pickles.append(data)
        return FittedSklearn(None, 0, classes=None, recipe=None)

    with FORMAT.open(find_model_file(path), trust=False) as contents:
        model, record = _parts(contents, opaque)
        layout, about = model.encoder.layout, vars(record)
        return {
            **{name: about[name] for name in ("method", "task", "params")},
            "target": layout.target,
            "id": layout.id_column,
            "features": layout.n_features,
            "columns": layout.names and list(layout.names),
            "classes": None if model.classes is None else model.classes.tolist(),
            **{name: about[name] for name in ("labeled_rows", "unlabeled_rows")},
            "pseudo_labeled_rows": record.pseudo_labeled_rows,
            "n_iter": len(record.history),
            **{name: about[name] for name in ("termination_condition", "details", "raysl")},
            "promise": model.rule and model.rule.promise,
            "format": contents.version,
            "needs_trust": bool(pickles),
        }


def find_model_file(path: Any) -> Location:
    location = Location.of(path)
    return location / MODEL_FILE if location.is_dir() else location


def _parts(contents: Contents, opaque: Any) -> tuple[Model, FitRecord]:
    model = contents.read("model", opaque, tables=False)
    require(isinstance(model, Model), "a model")
    return model, FitRecord(**contents.read("about", tables=False))


def _try_out(model: Model) -> None:
    """Predict one row to check that the parts, each already validated, fit together."""
    output = model.output(np.zeros((1, model.encoder.n_outputs), np.float32))
    shape = (1,) if model.classes is None else (1, len(model.classes))
    require(output.shape == shape, "one output a class")
