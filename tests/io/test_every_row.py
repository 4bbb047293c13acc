"""Rows in equal rows out, plus those that a note names."""

import csv
import json
import re

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from raysl import InputError
from raysl.data.dataset import layout_of_pool
from raysl.data.pool.open import open_pool
from raysl.io.formats import delimited
from raysl.io.readers import stream
from raysl.schema.layout import Layout
from tests.data.samples import load, write

TEXT = Layout("table", 1, ("text",), ("text",), (1,))
BOTH = Layout("table", 2, ("text", "n"), ("text", "number"), (1, 1))
WORDS = ["my", "parcel", "is", "late,", "#sad", "café", "it's", '"lost"', "again;", "total", "12"]


def as_xlsx(table, path):
    book = openpyxl.Workbook()
    for row in [table.column_names, *(row.values() for row in table.to_pylist())]:
        book.active.append(list(row))
    book.save(path)


def as_arff(table, path):
    head = [f"@attribute {name} string" for name in table.column_names]
    rows = [
        ",".join("?" if cell is None else repr(cell) for cell in row.values())
        for row in table.to_pylist()
    ]
    path.write_text("\n".join(["@relation r", *head, "@data", *rows]), "utf-8")


def as_jsonl(table, path):
    rows = ({k: v for k, v in row.items() if v is not None} for row in table.to_pylist())
    path.write_text("\n".join(map(json.dumps, rows)))


def as_lines(table, path):
    path.write_text("".join(f"{text or ''}\n" for text in table["text"].to_pylist()), "utf-8")


WRITERS = {
    "csv": lambda t, path: t.to_pandas().to_csv(path, index=False),
    "tsv": lambda t, path: t.to_pandas().to_csv(path, index=False, sep="\t", lineterminator="\r\n"),
    "quoted.csv": lambda t, path: t.to_pandas().to_csv(path, index=False, quoting=csv.QUOTE_ALL),
    "arrow.csv": lambda t, path: pa.csv.write_csv(t, path),
    "jsonl": as_jsonl,
    "json": lambda t, path: path.write_text(json.dumps(t.to_pylist())),
    "xlsx": as_xlsx,
    "arff": as_arff,
    "parquet": pq.write_table,
    "feather": lambda t, path: t.to_pandas().to_feather(path),
    "txt": as_lines,
}


def read(path, layout):
    notes = []
    rows = [row for table in stream(path, layout, notes=notes) for row in table.to_pylist()]
    skipped = sum(int(n) for note in notes for n in re.findall(r"Skipped (\d+) ", note))
    return rows, skipped


@pytest.mark.parametrize("format", WRITERS)
def test_rows_in_are_rows_out(format, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 200)
    for seed in range(12):
        rng, path = np.random.default_rng(seed), tmp_path / f"{seed}.{format}"
        texts = [" ".join(["so", *rng.choice(WORDS, rng.integers(3, 9))]) for _ in range(40)]
        empty = np.r_[False, rng.random(38) < 0.2, False]
        table = pa.table({"text": pa.array(texts, mask=empty)})
        WRITERS[format](table, path)
        rows, skipped = read(path, TEXT)
        assert [row["text"] or None for row in rows] == table["text"].to_pylist() and not skipped
        if format != "txt":
            table = table.append_column("n", pa.array(np.arange(40.0), mask=empty))
            WRITERS[format](table, path)
            rows, skipped = read(path, BOTH)
            assert len(rows) + skipped == 40
            assert [row for row in rows if row["text"]] == table.drop_null().to_pylist()


@pytest.mark.parametrize("seed", range(5))
def test_numeric_formats_keep_rows_of_zeros(seed, tmp_path):
    X = np.random.default_rng(seed).integers(0, 2, (30, 2)) * 1.5
    X[0], X[-1] = 1.5, 0
    lines = [" ".join(["1", *(f"{j + 1}:{v}" for j, v in enumerate(row) if v)]) for row in X]
    np.save(tmp_path / "x.npy", X)
    for path in write(tmp_path, "\n".join(lines), "x.svm"), tmp_path / "x.npy":
        assert [[*row.values()] for row in read(path, Layout("array", 2))[0]] == X.tolist()


@pytest.mark.parametrize(
    ("content", "texts", "skipped"),
    [
        ('text\n\na b\n""\n', ["", "a b", ""], 0),
        ("text\na b\n\n\n", ["a b"], 2),
        ("text\r\r\na b\r\r\n\r\r\nc d\r\r\n", ["a b", "", "c d"], 0),
        (
            "\nso, it broke at once\nwell, it is late\n",
            ["", "so, it broke at once", "well, it is late"],
            0,
        ),
    ],
)
def test_empty_lines_in_one_column(content, texts, skipped, tmp_path):
    assert read(write(tmp_path, content, "t"), TEXT) == ([{"text": t} for t in texts], skipped)


def test_comments_among_the_rows_are_counted(tmp_path):
    assert read(write(tmp_path, "text,n\na,1\n# day two\nb,2\n"), BOTH)[1] == 1


@pytest.mark.parametrize(("name", "head"), [("p.csv", "text\n"), ("p.txt", "text\n"), ("p", "")])
def test_equally_long_sentences_stay_one_column(name, head, tmp_path):
    texts = [f"my team case {i} is still open" for i in range(20)]
    path = write(tmp_path, head + "\n".join(texts), name)
    none = dict.fromkeys(["id", "read", "features"])
    _, rows = layout_of_pool(path, target="label", drop=(), keep_labels=False, **none)
    assert rows.to_pydict() == {"text": texts}


def test_a_first_line_of_one_word_is_in_doubt(tmp_path):
    path = write(tmp_path, "thanks\nit is late\nit broke at once\n", "new.txt")
    with pytest.raises(InputError, match="--read format=lines"):
        read(path, TEXT)
    assert len(read(path, TEXT.with_read({"format": "lines"}))[0]) == 3


def test_a_file_with_none_of_the_columns_is_refused(tmp_path):
    layout = Layout("table", 1, ("text",), ("text",), (1,), optional=("text",))
    with pytest.raises(InputError, match="lacks the column 'text'"):
        read(write(tmp_path, "id,body\n1,it is late\n2,it broke\n"), layout)


@pytest.mark.parametrize(
    ("last", "is_totals"),
    [
        ("average,7,b", False),
        ("Total,4,a", False),
        ("average,,", False),
        ("Total,9,", True),
        ("Average,3,", True),
        ("Total,,", True),
    ],
)
def test_a_row_is_totals_only_if_it_adds_up(last, is_totals, tmp_path):
    content = f"grade,n,y\ngood,1,a\npoor,2,b\nfair,6,a\n{last}\n"
    if is_totals:
        with pytest.raises(InputError, match=r"line 5: .* a row of totals"):
            load(tmp_path, content)
    else:
        assert len(load(tmp_path, content).y) == 4


def test_the_named_encoding_wins_over_all_but_a_mark(tmp_path):
    for codec in "gbk", "utf-8-sig":
        content = "x,y\n1,位\n2,一\n".encode(codec)
        assert load(tmp_path, content, read={"encoding": "gbk"}).y.tolist() == ["位", "一"]


@pytest.mark.parametrize(
    "blank",
    [
        pa.array([np.nan] * 2),
        *(pa.nulls(2, t) for t in (pa.null(), pa.int32(), pa.date32(), pa.list_(pa.int8()))),
    ],
    ids=lambda blank: str(blank.type),
)
def test_a_text_column_without_values_may_have_any_type(blank, tmp_path):
    for name, column in zip("abc", (blank, blank, ["it is", "late"]), strict=True):
        pq.write_table(pa.table({"text": column, "n": [1.0, 2]}), tmp_path / f"{name}.parquet")
    blocks = [block for shard in open_pool(tmp_path, BOTH).shards for block in shard.blocks()]
    assert pa.concat_tables(blocks)["text"].to_pylist() == [None] * 4 + ["it is", "late"]
    pd.DataFrame({"text": [1.5], "n": [1.0]}).to_parquet(tmp_path / "d.parquet")
    with pytest.raises(InputError, match="the column 'text' is"):
        open_pool(tmp_path, BOTH)
