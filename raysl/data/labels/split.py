"""Which rows are labeled, and their labels as codes or values."""

from __future__ import annotations

import numbers
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError, RayslWarning
from raysl.core.limits import check_limit
from raysl.core.rows import is_sparse
from raysl.data.labels.tag_rows import INDICATORS, LISTS, as_names, has_tags, marked, tag_rows
from raysl.schema.inputs import is_blank, unmask
from raysl.schema.labels import label_key

_IF_A_CLASS = "If it is a class, set missing_label=float('nan')."


class NoLabels(InputError):
    """Every row is marked as unlabeled."""


class ClassNumber(int):
    """A class read from a file, where -1 does not mark an unlabeled row.

    The type travels with the value, so the fact survives any slicing or joining of ``y``.
    """


@dataclass(frozen=True, eq=False)
class Labels:
    labeled: NDArray[np.bool_]  # over all rows
    y: NDArray[Any]  # of the labeled rows: int64 codes into ``classes``, or float64 values
    classes: NDArray[Any] | None
    tag_form: str | None = None  # if ``y`` is booleans (rows, tags): how those were given


def split_labels(y: Any, *, task: str, missing_label: Any = None, training: bool = True) -> Labels:
    """Apply the unlabeled-row rule.

    None, NaN and NA always mean unlabeled. So does ``missing_label`` or, without one and for
    classes, -1, unless ``y`` holds blanks or only -1 and +1. With ``training=False``, as for
    scoring, a single class is accepted.
    """
    if task == "multilabel":
        return _split_tags(tag_rows(y, missing_label), training)
    if task == "classification" and has_tags(y):
        raise InputError(
            "Unknown label type: y should be a 1d array, and holds several labels a row. For tags, "
            "use raysl.MultiLabelClassifier."
        )
    y = _vector(y)
    blank = _blanks(y)
    if missing_label is not None and not is_blank(missing_label):
        unlabeled = blank | _equal(y, blank, missing_label)
    elif missing_label is None and task == "classification" and not blank.any():
        unlabeled = _minus_one_marks(y)
    else:
        unlabeled = blank
    if unlabeled.all():
        raise NoLabels(f"There are no labeled rows: all {len(y)} are marked as unlabeled.")
    given = y[~unlabeled]
    if task == "regression":
        return Labels(~unlabeled, _values(given), None)
    classes, codes = np.unique(_uniform(given), return_inverse=True)
    if training:
        check_classes(classes.tolist())
    return Labels(~unlabeled, codes.astype(np.int64), classes)


def _split_tags(cells: NDArray[Any], training: bool) -> Labels:
    labeled = np.not_equal(cells, np.array(None))
    if not len(given := cells[labeled].tolist()):
        raise NoLabels(f"There are no labeled rows: all {len(cells)} are marked as unlabeled.")
    used = {tag for cell in given for tag in cell}
    if training and not used:
        raise InputError("No labeled row has a tag.")
    check_limit("tags", len(used))
    columns = given[0].columns
    names = as_names(columns) if columns else np.sort(as_names(list(used)))
    if training and len(names) > 1:
        check_classes(names.tolist())
    return Labels(
        labeled, marked(given, names.tolist())[0], names, INDICATORS if columns else LISTS
    )


def refuse_doubtful_marks(y: Any, labels: Labels, has_pool: bool) -> None:
    """Ask what a label from Python means, if it could be a class or mark unlabeled rows."""
    classes = [] if labels.classes is None or labels.tag_form else labels.classes.tolist()
    # NumPy turns the marks in a list of strings into text without a word.
    if any(isinstance(name, str) and name.isalpha() for name in classes):
        for mark in sorted({"", "-1", "nan"}.intersection(classes)):
            raise InputError(
                f"y holds the text {mark!r}, which could be a class or a mark. If it marks "
                f"unlabeled rows, set missing_label={mark!r}. {_IF_A_CLASS}"
            )
    if labels.labeled.all() or not classes or isinstance(classes[0], str):
        return
    if (has_pool or classes[0] < -1) and not _blanks(_vector(y)).any():
        beside = "other negative classes" if classes[0] < -1 else "rows that are given as unlabeled"
        raise InputError(
            f"y holds -1 beside {beside}, so it could be a class or a mark. If it marks unlabeled "
            f"rows, set missing_label=-1. {_IF_A_CLASS}"
        )


def _vector(y: Any) -> NDArray[Any]:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    if is_sparse(y):
        raise InputError("y must be dense, with one label a row.")
    if isinstance(y, np.ma.MaskedArray):
        y = unmask(y, None)
    elif hasattr(y, "to_pylist") and not hasattr(y, "columns"):  # NumPy would make floats of
        y = y.to_pylist()  # integers with nulls
    elif hasattr(y, "to_list") and not isinstance(y.dtype, np.dtype):
        y = y.to_list()
    array = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if array.ndim == 2 and array.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        array = array.ravel()
    if array.ndim != 1:
        raise InputError(f"y should be a 1d array, got an array of shape {array.shape} instead.")
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported.")
    return array.astype(object) if array.dtype.kind == "T" else array


def _blanks(y: NDArray[Any]) -> NDArray[np.bool_]:
    if y.dtype != object:
        return np.asarray(y != y)
    try:
        return np.fromiter(map(is_blank, y), bool, len(y))
    except ValueError:
        raise InputError("Unknown label type: y must hold one label a row.") from None


def _equal(y: NDArray[Any], blank: NDArray[np.bool_], mark: Any) -> NDArray[np.bool_]:
    equal = np.zeros(len(y), bool)
    equal[~blank] = y[~blank] == (str(mark) if y.dtype.kind == "U" else mark)
    return equal


def _minus_one_marks(y: NDArray[Any]) -> NDArray[np.bool_]:
    marks = np.asarray(y == -1) if y.dtype.kind in "ifO" else np.zeros(len(y), bool)
    if marks.any():
        from_file = isinstance(y[marks.argmax()], ClassNumber)
        if from_file or (not marks.all() and (y[~marks] == 1).all()):
            marks[:] = False
    return marks


def _values(y: NDArray[Any]) -> NDArray[np.float64]:
    try:
        values = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"A regression target must hold numbers: {error}.") from None
    if not np.isfinite(values).all():
        raise InputError("y contains infinity. Replace it with a number, or with NaN if unlabeled.")
    return values


def _uniform(y: NDArray[Any]) -> NDArray[Any]:
    """The labels in one sortable type, refusing those that cannot be classes."""
    if y.dtype == object:
        types = set(map(type, y))
        if all(issubclass(t, str) for t in types):
            return y
        if not all(issubclass(t, numbers.Real | np.bool_) for t in types):
            names = " and ".join(sorted(t.__name__ for t in types))
            raise InputError(
                f"Unknown label type: y holds {names}. Classes must be all text or all numbers; "
                "if one value marks the unlabeled rows, pass it as missing_label."
            )
        y = np.array(y.tolist())
    if y.dtype.kind == "f" and (_values(y) % 1).any():
        raise InputError(
            "Unknown label type: continuous. A classifier needs classes; for a numeric target "
            "use a regressor."
        )
    return y


def check_classes(classes: list[Any]) -> None:
    if len(classes) == 1:
        raise InputError(
            f"The labeled rows hold only one class, {classes[0]!r}. Label rows of at least two."
        )
    words = [name for name in classes if isinstance(name, str)]
    for group in _lookalikes(words):
        listed = " and ".join(map(repr, group))
        message = (
            f"The labels {listed} differ only in case or spaces, and count as separate classes."
        )
        warnings.warn(message, RayslWarning, stacklevel=4)


def _lookalikes(words: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for word in words:
        groups.setdefault(label_key(word), []).append(word)
    return [group for group in groups.values() if len(group) > 1]
