"""Files as other programs write them, and values that arrive in another type."""

import datetime
import re
import shlex

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import raysl
from raysl.data.dataset import load_dataset
from raysl.data.features.encoder import Encoder


@pytest.fixture
def load(tmp_path):
    def load(*contents, target="y", **options):
        paths = [tmp_path / f"{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_dataset(paths, target=target, **options)

    return load


def advised(error):
    name, _, value = shlex.split(re.search(r"--read (\w+=('.*?'|[\w,]+))", str(error))[1])[
        0
    ].partition("=")
    return {name: value}


def test_a_stray_byte_in_utf8_is_refused_by_its_line(load):
    with pytest.raises(raysl.InputError, match=r"line 5: .* not utf-8"):
        load(
            "x,y\nKöln,a\nMünchen,b\nKöln,a\n".encode() + b"caf\xe9,b\n", read={"encoding": "utf8"}
        )


def test_the_advised_encoding_reads_the_file(load):
    content = b"x,y\nUlm,a\nM\x81nchen,b\n"
    with pytest.raises(raysl.InputError, match="line 3") as refusal:
        load(content)
    assert load(content, read=advised(refusal.value)).X["x"].to_pylist() == ["Ulm", "München"]


def test_all_stray_words_are_named_with_a_flag_that_works(load):
    rows = [[f"{at}.5", f"{at * 3}", "ab"[at % 2]] for at in range(60)]
    rows[3][0], rows[40][0], rows[50][1] = "n.d.", '"<0,1 mg"', "not asked"
    content = "x,z,y\n" + "\n".join(map(",".join, rows))
    with pytest.raises(raysl.InputError, match="line 5") as refusal:
        load(content)
    X = load(content, read=advised(refusal.value)).X
    assert (X["x"].null_count, X["z"].null_count) == (2, 1)


@pytest.mark.parametrize(
    "names", [range(4), range(1, 5), range(2019, 2023), [400, 401.5, *range(403, 412)]]
)
@pytest.mark.parametrize("first", ["", "name,"])
def test_a_header_of_numbers_does_not_shift_the_target(load, names, first):
    values = np.random.default_rng(0).normal(size=(20, len(names))).round(3)
    lines = [first + ",".join(map(str, names))]
    lines += [f"s{at}," * bool(first) + ",".join(map(str, row)) for at, row in enumerate(values)]
    assert load("\n".join(lines), target=names[3]).y.tolist() == values[:, 3].tolist()


def test_repeated_names_are_numbered_in_every_file(load):
    data = load("x,Other,Other,y\n1,a,b,p\n", "Other,Other,x,y\nc,d,2,q\n")
    assert data.X.to_pydict() == {"x": [1, 2], "Other": ["a", "c"], "Other.1": ["b", "d"]}
    with pytest.raises(raysl.InputError, match="both 'y'"):
        load("x,y,y\n1,a,b\n")


def test_apostrophes_quote_cells_only_where_they_come_in_pairs(load):
    quoted = load("'x','y'\n'a, b','oak'\n'it\\'s','elm'\n")
    assert (quoted.X["x"].to_pylist(), quoted.y.tolist()) == (["a, b", "it's"], ["oak", "elm"])
    assert load("x,y\n'tis,a\nO'Neil,b\n").X["x"].to_pylist() == ["'tis", "O'Neil"]


@pytest.mark.parametrize("cells", [("2019-03", "2020-12"), ("Mar 2019", "12/2020")])
def test_months_are_dates(load, cells):
    months = load("x,y\n{},a\n{},b\n".format(*cells)).X["x"].to_pylist()
    assert months == [datetime.datetime(2019, 3, 1), datetime.datetime(2020, 12, 1)]


def test_seasons_are_not_months(load):
    assert load("x,y\n2010-11,a\n2011-12,b\n2012-13,a\n").layout.kinds == ("category",)


def test_a_long_cell_is_not_blamed_on_a_quote_alone(load):
    with pytest.raises(raysl.InputError, match="line 3: a cell is past the limit"):
        load("x,y\n1,a\n" + "9" * (2**24 + 1) + ",b\n")


def test_a_later_file_corrects_a_label_but_not_that_of_another_row(load):
    data = load("id,x,y\n1,0.123456,a\n2,5,b\n3,7,a\n", "id,x,y\n1,0.1235,b\n2,9,a\n3,7,\n")
    assert data.ids.to_pylist() == ["2", "3", "1", "2", "3"]
    assert data.y.tolist() == ["b", "a", "b", "a", None]
    assert "corrects the label of 1 rows: 1." in data.notes[-1]


def test_both_spellings_of_unlabeled_are_marks(load):
    assert load("x,y\n1,a\n2,unlabelled\n3,Unlabeled\n").y.tolist() == ["a", None, None]


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        (["01067", "04109"], [1067, 4109]),
        (["1.50", "2.00"], [1.5, 2.0]),
        (["0", "1"], [False, True]),
        (["no", "yes"], [False, True]),
        (["2020-01-01", "2021-01-01"], pd.to_datetime(["2020-01-01", "2021-01-01"])),
    ],
)
def test_a_category_matches_in_another_type(trained, later):
    encoder = Encoder.fit(pd.DataFrame({"c": pd.Categorical(trained)}), "auto")
    assert encoder.transform(pd.DataFrame({"c": later})).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.nan}, "'x', 100% of the values are missing"),
        ({"x": 1000.0}, "'x', 100% of the values are far"),
        ({"city": "Graz"}, "'city', 100% of the values are missing, or of categories"),
    ],
)
def test_predict_warns_of_surprising_values(change, message, cli, tmp_path, recwarn):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "city": ["Ulm", "Bonn"] * 30})
    X["gaps"] = np.where(rng.random(60) < 0.7, np.nan, rng.normal(size=60))
    model = raysl.SelfTrainingClassifier("lda").fit(X, [0, 1] * 30)
    model.predict(X)
    assert not [w for w in recwarn if w.category is raysl.RayslWarning]
    with pytest.warns(raysl.RayslWarning, match=message):
        model.predict(X.assign(**change))
    model.save(tmp_path / "model")
    X.assign(**change).to_parquet(tmp_path / "new.parquet")
    done = cli("predict", tmp_path / "model", tmp_path / "new.parquet", "--out", tmp_path / "o.csv")
    assert message in done.err


def test_tensors_made_from_numpy_are_features_in_every_role(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    y = np.arange(60) % 2
    vectors = np.random.default_rng(0).normal(size=(60, 4)) + 9 * y[:, None]
    table = pa.table({"vector": pa.FixedShapeTensorArray.from_numpy_ndarray(vectors), "y": y})
    pq.write_table(table, "rows.parquet")
    roles = (f"--{role}=rows.parquet" for role in ("labeled", "unlabeled", "test"))
    cli("fit", *roles, "--target", "y", "--method", "em", "--out", "run")
    cli("predict", "run", "rows.parquet", "--out", "out.parquet")
    assert pq.read_table("out.parquet")["prediction"].to_pylist() == y.tolist()
