"""The kernels that standardise rows, against the plain formula."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import raysl
from raysl.data.features import encoder, scaling

TYPES = [*"fdbhiqBHIQe?", ">f8"]


def column(rng, count, code):
    dtype = np.dtype(code)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    return np.where(rng.random(count) < 0.1, np.nan, rng.normal(0, 99, count)).astype(dtype)


def standardized(parts, center, scale):
    X = np.column_stack([part.astype(np.float64) for part in parts])
    return np.nan_to_num((X - center) * scale).clip(-1e15, 1e15).astype(np.float32)


@pytest.mark.parametrize("count", [1, 15, 16, 17, 272, 280, 601])
def test_every_type_and_order_of_memory_gives_the_formula(count):
    rng = np.random.default_rng(count)
    parts = [column(rng, count, code) for code in TYPES * 3]
    block = rng.normal(size=(2 * count, 19))
    parts[20:20] = block[:count], np.asfortranarray(block)[count:], block[::2, 3], block[::-2, :2]
    width = sum(part.size for part in parts) // count
    center, scale = rng.normal(size=width), rng.choice([0, 0.3, 1e20], width)
    out = np.full((count + 1, width + 3), 7, np.float32)
    assert scaling.apply(parts, center, scale, scaling.limits(center, scale), out[:count]) is None
    np.testing.assert_array_equal(out[:count, :width], standardized(parts, center, scale))
    assert (out[count] == 7).all() and (out[:, width:] == 7).all()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("place", [(0, 0), (299, 20), (150, 15)])
def test_an_infinite_value_is_found_even_in_a_constant_column(order, place):
    X = np.zeros((300, 21), order=order)
    X[place] = -np.inf
    none, out = np.zeros(22), np.empty((300, 22), np.float32)
    assert (
        scaling.apply([np.ones(300), X], none, none, scaling.limits(none, none), out)
        == 1 + place[1]
    )


def test_every_container_predicts_alike_in_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(99, size=(5000, 18)), columns=list("abcdefghijklmnopqr"))
    model = raysl.CoBCClassifier(max_iter=0, random_state=0).fit(frame[:60], frame.a[:60] > 50)
    whole = model.predict_proba(frame.to_numpy())
    monkeypatch.setattr(encoder, "BLOCK_CELLS", 1)
    table = pa.table(frame)
    mixed, turned = frame.astype({"c": "f4", "d": "u1"}), frame[frame.columns[::-1]]
    for rows in frame, mixed, turned, table, pa.concat_tables([table[:7], table[7:]]):
        np.testing.assert_array_equal(model.predict_proba(rows), whole)
    frame = frame.astype(float)
    frame.loc[4321, "k"] = np.inf
    with pytest.raises(ValueError, match="row 4321, column 'k'"):
        model.predict(frame)
