import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from raysl import InputError, RayslWarning
from raysl.data.labels.split import refuse_doubtful_marks, split_labels


@pytest.mark.parametrize(
    ("y", "mark", "labels"),
    [
        ([0, -1, 1], None, [0, None, 1]),
        (np.array([0.0, -1.0, 1.0]), None, [0.0, None, 1.0]),
        (["a", -1, "b"], None, ["a", None, "b"]),
        ([1, -1, 1], None, [1, -1, 1]),
        ([0, -1, None], None, [0, -1, None]),
        ([0, -1, 9, np.nan], 9, [0, -1, None, None]),
        (np.array(["a", "?", "b"]), "?", ["a", None, "b"]),
        (pd.Series([3, None, 4], dtype="Int64"), None, [3, None, 4]),
        (pd.Series([True, None, False], dtype="boolean"), None, [True, None, False]),
        (pd.Series(["a", None, "b"], dtype="category"), None, ["a", None, "b"]),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), None, ["a", None, "b"]),
        (pl.Series([3, None, 4]), None, [3, None, 4]),
        (pa.chunked_array([[3, None], [4]]), None, [3, None, 4]),
        (np.ma.array([3, 5, 4], mask=[0, 1, 0]), None, [3, None, 4]),
    ],
)
def test_the_unlabeled_row_rule(y, mark, labels):
    found = split_labels(y, task="classification", missing_label=mark)
    assert found.labeled.tolist() == [label is not None for label in labels]
    assert repr(found.classes[found.y].tolist()) == repr([v for v in labels if v is not None])


def test_minus_one_is_a_value_in_regression():
    found = split_labels([-1, None, 2.5], task="regression")
    assert found.y.tolist() == [-1, 2.5] and found.classes is None


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        ([-1, -1], "classification", "no labeled rows"),
        ([np.nan], "regression", "no labeled rows"),
        (["a", "a", None], "classification", "only one class, 'a'"),
        ([0.5, 1], "classification", "continuous"),
        (["a", 1], "classification", "all text or all numbers"),
        ([1, np.inf], "regression", "infinity"),
        (["a", "b"], "regression", "must hold numbers"),
        (np.ones((3, 2)), "regression", "1d array"),
        (None, "regression", "y is None"),
    ],
)
def test_bad_labels_are_refused(y, task, message):
    with pytest.raises(InputError, match=message):
        split_labels(y, task=task)


def test_doubtful_classes_draw_a_warning():
    with pytest.warns(RayslWarning, match="'Cat' and 'cat ' differ only"):
        split_labels(["Cat", "cat ", "dog"], task="classification")


def test_a_mark_that_numpy_turned_into_text_is_asked_about():
    y = np.array(["cat", -1, "dog"])
    with pytest.raises(InputError, match="missing_label='-1'"):
        refuse_doubtful_marks(y, split_labels(y, task="classification"), has_pool=False)
