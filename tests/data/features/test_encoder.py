from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from raysl import InputError
from raysl.data.features.drift import drift_warning
from raysl.data.features.encoder import Encoder
from raysl.data.features.view_columns import output_columns
from raysl.schema.inputs import as_rows
from tests.data.samples import frame

RNG = np.random.default_rng(0)


def encode(X, new=None):
    return Encoder.fit(X, "auto").transform(X if new is None else new)


def test_numbers_are_standardised_alike_in_every_container():
    X = RNG.normal([0, 1e9, -5], [1, 3, 1e-6], (70_000, 3))
    X[::7, 0] = np.nan
    found = encode(X)
    assert found.dtype == np.float32 and found.flags.c_contiguous
    np.testing.assert_allclose(found, np.nan_to_num(StandardScaler().fit_transform(X)), atol=1e-4)
    table = pd.DataFrame(X, columns=list("abc"))
    for same in (
        np.asfortranarray(X),
        table,
        table.astype("Float64"),
        pl.from_arrow(pa.table(table)),
    ):
        np.testing.assert_array_equal(encode(same), found)


def test_constant_empty_and_huge_columns_stay_harmless():
    X = np.array([[0.1 + 0.2, np.nan, 1e300, 1], [0.3, np.nan, -1e300, 3]])
    encoder = Encoder.fit(X, "auto")
    found = encoder.transform([[1e6, 5, 1e300, 1e300]])
    np.testing.assert_allclose(found, [[0, 0, 1, 1e15]], rtol=1e-6)
    assert "Constant in the labeled rows, so ignored: 0, 1." in encoder.all_notes()


def test_mixed_frames_agree_across_libraries():
    table = frame().drop(columns=["code", "target"])
    expected = encode(table)
    assert expected.shape == (30, 8)
    polars = pl.from_arrow(pa.table(table))
    for same in (
        table.convert_dtypes(),
        table.astype({"site": "category", "seen": "datetime64[ns]"}),
        table.astype({"length": object}).fillna({"length": "?"}),
        table.to_numpy(),
        pa.table(table),
        polars,
        polars.cast({"site": pl.Categorical}).lazy(),
    ):
        np.testing.assert_array_equal(encode(same), expected)
    np.testing.assert_array_equal(encode(table, table.iloc[:, ::-1].assign(more=1)), expected)


def test_categories_unseen_missing_and_many():
    seen = pd.DataFrame({"c": ["b", "a", None, "a"]})
    new = pd.DataFrame({"c": ["a", " B ", "NA", "new"]})
    assert encode(seen, new).tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 0, 0]]
    codes = pd.DataFrame({"c": pd.Categorical([10, 20])})
    assert encode(codes, pd.DataFrame({"c": [20.0]})).tolist() == [[0, 1]]
    assert encode(codes, pd.DataFrame({"c": ["10.0"]})).tolist() == [[1, 0]]
    many = Encoder.fit({"c": [f"v{i % 80}" for i in range(200)]}, "auto")
    assert many.n_outputs == 50 and "80 categories" in many.notes[0]


def test_spellings_of_one_category_are_merged_but_short_codes_are_not():
    encoder = Encoder.fit({"c": ["red", "Red", "red.", "Aa", "AA"]}, "auto")
    assert encoder.categories == (("AA", "Aa", "Red"),) and "one category" in encoder.all_notes()[0]
    assert encoder.transform({"c": ["red", "AA"]}).tolist() == [[0, 0, 1], [1, 0, 0]]


def test_an_id_like_column_is_left_out_and_not_asked_for_again():
    encoder = Encoder.fit({"key": [f"k{i}" for i in range(20)], "x": range(20)}, "auto")
    assert "'key' looks like an id" in encoder.all_notes()[0]
    assert encoder.transform({"x": [9.5]}).tolist() == [[0]]
    with pytest.raises(InputError, match=r"No column can serve.*--text"):
        Encoder.fit({"key": [f"k{i}" for i in range(20)]}, "auto")


def test_sparse_rows_stay_sparse():
    X = sparse.random(30, 8, 0.4, "coo", random_state=0)
    found = encode(X)
    assert found.format == "csr" and found.nnz == X.nnz
    np.testing.assert_allclose(found.toarray(), MaxAbsScaler().fit_transform(X).toarray(), 1e-6)
    assert (encode(X, X.toarray()) != found).nnz == 0


def test_without_preprocessing_members_get_what_was_given():
    table, words, csr = frame(), ["a cat", "a dog"], sparse.eye(3, format="csr")
    assert Encoder.fit(csr, None).transform(csr) is csr
    encoder = Encoder.fit(table, None)
    assert encoder.transform(table.iloc[:, ::-1]).equals(table)
    assert encoder.transform(pa.table(table))["site"].tolist() == table["site"].tolist()
    for same in words, pd.Series(words), pl.Series(words), pa.table({"text": words}):
        assert Encoder.fit(words, None).transform(same).tolist() == words


def test_views_follow_columns_through_the_encoding():
    table = pd.DataFrame({"c": ["u", "v"], "pix_1": [1, 2], "pix_2": [3, 4], "e": [[1, 2], [3, 4]]})
    encoder = Encoder.fit(table, "auto")
    assert output_columns(encoder, ["PIX_*"]).tolist() == [0, 1]
    assert output_columns(encoder, ["c", -1]).tolist() == [4, 5, 2, 3]
    for view, message in (
        (["pix1"], "Did you mean 'pix_1'"),
        ([4], "from 0 to 3"),
        ([], "no usable"),
    ):
        with pytest.raises(InputError, match=message):
            output_columns(encoder, view)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [3, np.inf]], "row 1, column 1: the value is infinite"),
        (pd.DataFrame({"a": [1, -np.inf]}), "row 1, column 'a': the value is infinite"),
        (sparse.csr_matrix([[0, 0], [0, np.inf]]), "row 1, column 1"),
        ([[1, 2], [3]], "differ in length"),
        ([1, 2], "Reshape your data"),
        (np.empty((3, 0)), r"0 feature\(s\)"),
        ("table.csv", "must hold rows"),
    ],
)
def test_bad_rows_are_refused(X, message):
    with pytest.raises(InputError, match=message):
        as_rows(X, "auto")


def test_a_tampered_encoder_fails_its_check():
    encoder = Encoder.fit(frame(), "auto")
    layout = encoder.layout
    encoder.check(), layout.check()
    for bad in (
        replace(encoder, center=encoder.center[1:]),
        replace(encoder, scale=encoder.scale * np.nan),
        replace(encoder, categories=()),
        replace(encoder, raw=True),
        replace(layout, kinds=("code",) * layout.n_columns),
        replace(layout, widths=(2,) * layout.n_columns),
        replace(layout, names=layout.names[1:]),
    ):
        with pytest.raises(InputError, match="expected"):
            bad.check()


def test_drift_is_reported_by_column_and_not_by_chance():
    def rows(n):
        numbers = {f"x{j}": RNG.exponential(size=n).round(1) for j in range(20)}
        return pd.DataFrame(numbers | {"c": RNG.choice(["u", "v"], n)})

    def warning(labeled, pool):
        encoder = Encoder.fit(labeled, "auto")
        return drift_warning(encoder.transform(labeled), encoder.transform(pool), encoder)

    labeled, pool = rows(60), rows(500)
    assert not any(warning(rows(n), pool) for n in (5, 10, 30, 100, 300) * 3)
    assert "in column x3." in warning(labeled, pool.assign(x3=pool.x3 * 100))
    assert "in column c." in warning(labeled, pool.assign(c="w"))
