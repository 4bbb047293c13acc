"""Whatever is written reads back, and whatever is damaged gives a table or an InputError."""

import csv
import datetime
import gzip
import io
import json
import random
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from raysl import InputError
from raysl.data.dataset import load_dataset
from raysl.data.describe import describe
from raysl.data.features.encoder import Encoder
from raysl.io.csv_writer import to_bytes
from raysl.schema.cells import BadCell, Notation
from tests.data.samples import as_pool, encoder_of, frame, load, write
from tests.io.test_formats import WRITERS

seeded = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
numbers = st.floats(allow_nan=False, allow_infinity=False)
words = st.text("ab1é字'\"\\,;|%{}=+-@# \t\n", min_size=1, max_size=6).filter(str.strip)
rows = st.lists(st.tuples(numbers, words), min_size=1, max_size=6)
TEXT = {"read": {"categorical": "t"}}


def assert_read_back(dataset, rows):
    assert dataset.X["x"].to_pylist() == [x for x, _ in rows]
    assert [t.strip() for t in dataset.X["t"].to_pylist()] == [t.strip() for _, t in rows]


@seeded
@given(rows)
def test_written_csv_reads_back(tmp_path, rows):
    x, t = zip(*rows, strict=True)
    table = pa.table({"t": t, "x": x, "y": ["a"] * len(x)})
    assert_read_back(load(tmp_path, to_bytes(table), **TEXT), rows)


@seeded
@given(rows, st.sampled_from(",;\t|"), st.sampled_from(["utf-8-sig", "utf-16"]), st.booleans())
def test_any_dialect_reads_back_or_asks(tmp_path, rows, delimiter, encoding, comma):
    rows = [(x, t.replace("'", "a")) for x, t in rows]
    file = io.StringIO()
    cells = [(repr(x).replace(".", ",") if comma else x, t, "a") for x, t in rows]
    csv.writer(file, delimiter=delimiter).writerows([("x", "t", "y"), *cells])
    try:
        assert_read_back(load(tmp_path, file.getvalue().encode(encoding), **TEXT), rows)
    except InputError as error:
        assert "--read decimal" in str(error)


@seeded
@given(rows, st.booleans())
def test_arff_reads_back(tmp_path, rows, sparse):
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n"})
    form = "{{0 {!r}, 1 '{}', 2 a}}\n" if sparse else "{!r}, '{}',a\n"
    head = "@relation r\n@attribute x real\n@attribute t string\n@attribute y {a}\n@data\n"
    body = "".join(form.format(x, t.translate(escapes)) for x, t in rows)
    assert_read_back(load(tmp_path, head + body, **TEXT), rows)


@seeded
@given(rows)
def test_json_lines_read_back(tmp_path, rows):
    lines = "".join(json.dumps({"x": x, "t": t, "y": "a"}) + "\n" for x, t in rows)
    assert_read_back(load(tmp_path, lines, **TEXT), rows)


@seeded
@given(st.lists(st.dictionaries(st.integers(1, 5), numbers), max_size=5))
def test_libsvm_reads_back(tmp_path, rows):
    rows = [{5: 1.0}, *rows]
    lines = "".join(f"1 {' '.join(f'{j}:{v!r}' for j, v in row.items())}\n" for row in rows)
    found = [list(row.values()) for row in load(tmp_path, lines).X.to_pylist()]
    assert found == [[row.get(j, 0) for j in range(1, 6)] for row in rows]


@seeded
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
)
def test_grouped_numbers_are_read_rightly_or_asked_about(units, places, marks):
    values = [unit / 10**places for unit in units]
    cells = [f"{v:,.{places}f}".translate(str.maketrans(",.", marks)) for v in values]
    try:
        assert Notation(points_may_group=True).numbers(pa.array(cells), "x").to_pylist() == values
    except BadCell as bad:
        assert "--read decimal" in bad.args[1]


@seeded
@given(
    st.lists(st.dates(datetime.date(1970, 1, 1), datetime.date(2068, 1, 1)), min_size=1),
    st.sampled_from(
        ["%Y/%m/%d", "%d/%m/%Y", "%m-%d-%y", "%d.%m.%Y 00:00", "%B %d, %Y", "%d-%b-%y"]
    ),
)
def test_dates_are_read_rightly_or_asked_about(days, form):
    try:
        found = Notation().dates(pa.array([day.strftime(form) for day in days]), "x")
        assert [moment.date() for moment in found.to_pylist()] == days
    except BadCell as bad:
        assert "--read dates" in bad.args[1]


def to_numpy(table, path):
    with open(path, "wb") as file:
        np.savez(file, X=table[["length", "mass"]].to_numpy(), target=table["wild"].to_numpy())


DAMAGED = {name: WRITERS[name] for name in ("parquet", "feather", "jsonl", "xlsx", "arff")} | {
    "csv": lambda t, path: t.to_csv(path, index=False),
    "semicolons": lambda t, path: t.to_csv(path, sep=";", decimal=",", encoding="utf-16"),
    "gzip": lambda t, path: path.write_bytes(gzip.compress(t.to_csv().encode(), mtime=0)),
    "libsvm": lambda t, path: path.write_text("+1 1:0.5 3:2\n-1 2:1e3\n" * 4),
    "numpy": to_numpy,
}


def damage(content, rng):
    at, span = rng.randrange(len(content)), rng.choice([0, 1, 1, 5, 40, len(content)])
    pieces = [b"", b"\n", b'"', b"'", b",", b"\0", b"\xff", b"9" * 30, b"{", b":", rng.randbytes(3)]
    return content[:at] + rng.choice(pieces) + content[at + span :]


@pytest.mark.filterwarnings("ignore::raysl.core.errors.RayslWarning")
@pytest.mark.parametrize("form", DAMAGED)
def test_a_damaged_file_gives_a_table_or_a_clear_error(form, tmp_path, cases=20):
    path, rng = tmp_path / "file", random.Random(form)
    DAMAGED[form](frame(n=12), path)
    content, encoder = path.read_bytes(), encoder_of(load_dataset(path, target="target"))
    refused = 0
    for _ in range(cases):
        write(tmp_path, damage(content, rng), "file")
        with suppress(InputError):
            assert np.isfinite(as_pool(path, encoder)).all()
        try:
            dataset = load_dataset(path, target="target")
        except InputError as error:
            assert str(path) in str(error)
            refused += 1
        else:
            assert len(dataset.y) == len(dataset.X)
            assert describe(dataset, Encoder.fit(dataset.X, "auto", dataset.layout))
    assert refused
