import bz2
import csv
import datetime
import gzip
import io
import lzma
import re
import unicodedata
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from raysl import InputError, RayslWarning
from raysl.data.dataset import load_dataset
from raysl.io.formats import base, delimited
from raysl.io.readers import stream
from tests.data.samples import as_pool, assert_same, encoder_of, frame, load, write


def text(table, **options):
    return table.to_csv(**{"index": False} | options)


def spelled(table, column, form):
    return table.assign(**{column: table[column].map(form, na_action="ignore")})


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("table.csv", content)
    return file.getvalue()


def with_line(table, at, line):
    lines = text(table).splitlines(keepends=True)
    return "".join([*lines[:at], line, *lines[at:]])


FORMS = {
    "semicolons": lambda t: text(t, sep=";", decimal=","),
    "thousands points": lambda t: text(spelled(t, "count", german), sep=";", decimal=","),
    "thousands commas": lambda t: text(spelled(t, "mass", "{:,}".format)),
    "thousands gaps": lambda t: text(spelled(t, "count", lambda v: f"{v:_}".replace("_", "\xa0"))),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "currency": lambda t: text(spelled(t, "mass", "${:,.2f}".format)),
    "brackets": lambda t: text(spelled(t, "length", lambda v: f"({-v})" if v < 0 else v)),
    "true minus": lambda t: text(spelled(t, "length", lambda v: str(v).replace("-", "\u2212"))),
    "tabs": lambda t: text(t, sep="\t"),
    "pipes": lambda t: text(t, sep="|"),
    "runs of spaces": lambda t: text(t, sep="~", na_rep="NA", quoting=1).replace("~", "    "),
    "space after comma": lambda t: text(t, sep="~", quoting=1).replace("~", ", "),
    "sep line": lambda t: "sep=;\n" + text(t, sep=";"),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "crlf": lambda t: text(t, lineterminator="\r\n"),
    "cr": lambda t: text(t, lineterminator="\r"),
    "no last newline": lambda t: text(t).rstrip(),
    "bom": lambda t: text(t).encode("utf-8-sig"),
    "utf-16": lambda t: text(t, sep="\t").encode("utf-16"),
    "utf-16 without bom": lambda t: text(t).encode("utf-16-le"),
    "windows-1252": lambda t: text(t).encode("cp1252"),
    "separate accents": lambda t: unicodedata.normalize("NFD", text(t)),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "bzip2": lambda t: bz2.compress(text(t).encode()),
    "xz": lambda t: lzma.compress(text(t).encode()),
    "zstd": lambda t: pa.compress(text(t).encode(), "zstd", asbytes=True),
    "zip": lambda t: zipped(text(t)),
    "title": lambda t: "Field survey, spring 2024\n\n" + text(t),
    "padded title": lambda t: "target,,,,,,,\n,,,,,,,\n" + text(t),
    "comments": lambda t: "# by the lab\n" + with_line(t, 9, "# second day\n"),
    "underlined header": lambda t: with_line(t, 1, ",-,-,-,,,,-\n"),
    "empty rows": lambda t: with_line(t, 5, "\n,,,,,,,\n") + ",,,,,,,\n\n",
    "line of spaces": lambda t: with_line(t, 5, "   \n"),
    "empty columns": lambda t: text(t).replace("\n", ",,\n"),
    "delimiter ends rows": lambda t: text(t).replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas index": lambda t: text(t, index=True),
    "R row names": lambda t: text(t, index=True, index_label=False),
    "header case": lambda t: text(t.rename(columns=lambda name: f" {name.upper()} ")),
    "upper booleans": lambda t: text(spelled(t, "wild", lambda v: str(v).upper())),
    "day first": lambda t: text(spelled(t, "seen", "{:%d/%m/%Y}".format)),
    "month first": lambda t: text(spelled(t, "seen", "{:%m/%d/%y}".format)),
    "dotted dates": lambda t: text(spelled(t, "seen", "{:%d.%m.%Y}".format)),
    "named months": lambda t: text(spelled(t, "seen", "{:%d %b %Y}".format)),
    **{f"missing as {word}": lambda t, w=word: text(t, na_rep=w) for word in ("NA", "?", "null")},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_resaved_file_reads_like_the_clean_one(form, tmp_path):
    for task in "classification", "regression":
        table = frame(task)
        assert_same(write(tmp_path, FORMS[form](table), "saved"), write(tmp_path, text(table)))


def test_a_file_without_a_header_goes_by_number(tmp_path):
    table = frame()
    bare = write(tmp_path, text(table, header=False), "bare")
    with pytest.warns(RayslWarning, match="no header"):
        assert_same(bare, write(tmp_path, text(table)), target=8, id=1)
    dataset = load_dataset(bare, target=8, id=1)
    encoder = encoder_of(dataset)
    for pool in table.iloc[:, :-1], table.iloc[:, 1:-1]:
        for header in False, True:
            found = as_pool(write(tmp_path, text(pool, header=header), "pool"), encoder)
            np.testing.assert_array_equal(found, encoder.transform(dataset.X))
    with pytest.raises(InputError, match="no header: give a number from 1 to 8"):
        load_dataset(bare, target="target")
    with pytest.raises(InputError, match="has 5 columns"):
        as_pool(write(tmp_path, text(table.iloc[:, 1:6], header=False), "pool"), encoder)


def test_a_delimiter_after_the_last_column_shifts_nothing(tmp_path):
    dataset = load(tmp_path, "1,2,a,\n3,4,b,\n", 3)
    for pool in "1,2,a,\n3,4,b,\n", "1,2,\n3,4,\n", "1,2\n3,4\n":
        assert as_pool(write(tmp_path, pool), encoder_of(dataset)).tolist() == [[-1, -1], [1, 1]]
    with pytest.raises(InputError, match="order is in doubt"):
        as_pool(
            write(tmp_path, "1,2,\n", "pool"),
            encoder_of(load(tmp_path, "0,1,2\n1,3,4\n", 1, read={"header": False})),
        )


def test_a_first_row_is_kept_unless_it_is_a_header(tmp_path):
    assert len(load(tmp_path, ",,,a\n1,2,3,b\n4,5,6,a\n7,8,9,b\n", 4).y) == 4
    assert len(load(tmp_path, "red,big,a\nblue,big,b\nred,small,a\n", 3).y) == 3
    assert load(tmp_path, "0,1,2\n.5,.2,1\n.1,.7,0\n", "2").layout.names == ("0", "1")
    assert load(tmp_path, "# a b y\n.5 .2 1\n.1 .7 0\n").layout.names == ("a", "b")
    with pytest.raises(InputError, match=r"line 1: .*--read header=yes"):
        load(tmp_path, "x,2,a\n1,2,b\n3,4,a\n", 3)
    assert load(tmp_path, "x,2,a\n1,2,b\n3,4,a\n", 3, read={"header": "yes"}).layout.target == "a"


def test_columns_match_across_files_despite_order_and_extras(tmp_path):
    table = frame()
    dataset = load(tmp_path, text(table), "target", id="code")
    pool = table.drop(columns="target").assign(extra=1).iloc[:, ::-1].rename(columns=str.title)
    path = write(tmp_path, text(pool), "pool.csv")
    (rows,) = stream(path, dataset.layout)
    assert rows.drop_columns("code").equals(dataset.X.replace_schema_metadata())
    assert rows["code"].to_pylist() == table["code"].tolist()
    write(tmp_path, text(pool.rename(columns={"Mass": "Masse"})), "pool.csv")
    with pytest.raises(InputError, match=r"pool.csv lacks the column 'mass'.*'Masse'"):
        list(stream(path, dataset.layout))


def test_ids_keep_their_zeros_and_digits_even_unnamed(tmp_path):
    ids = ["007", "12345678901234567890123", "1e5"]
    dataset = load(tmp_path, "ID,x,y\n" + "".join(f"{i},1,a\n" for i in ids))
    assert dataset.ids.to_pylist() == ids
    assert dataset.layout.names == ("x",) and "taken as the id" in dataset.notes[0]


ROWS = "".join(f"{i}.5,{i % 3},{'ab'[i % 2]}\n" for i in range(20))
FAULTS = {
    "x,z,y\n" + ROWS + "abc,1,a\n": r"line 22, column 'x': 'abc' is not a number.*--read missing",
    "Title\n\nx,z,y\n\n" + ROWS + "1,#REF!,a\n": r"line 25, column 'z': '#REF!'",
    "x,z,y\nkg,m,\n" + ROWS: r"line 2, column 'x': 'kg'",
    "x,z,y\n" + ROWS + "x,z,y\n" + ROWS: r"line 22, column 'x'",
    "x,z,y\n" + ROWS + "-inf,1,a\n": r"line 22, column 'x': the value is infinite",
    "x,z,y\n" + ROWS + "1,5,2,a\n": r"line 22: it has 4 cells",
    "x,z,y\n" + ROWS + "1,2": r"line 22: it has 2 cells",
    'x,z,y\n1,2,"a\n' + ROWS: r"line 2: a quote is not closed",
    "x,z,y\n" + ROWS + '"2,5",1,a\n': r"line 22, column 'x': '2,5' does not fit",
    'x,y\n12,a\n"1,234",b\n': r"line 3, column 'x': '1,234' may hold.*--read decimal",
    "x;y\n12;a\n1.234;b\n": r"line 3, column 'x': '1.234' may hold.*--read decimal",
    "x;z;y\n835;9.5;a\n" + "3.449;1;b\n" * 5: r"line 3, column 'x': '3.449' may hold",
    "x,y\n01/02/2024,a\n03/04/2024,b\n": r"line 2, column 'x':.*--read dates=dmy",
    "x,y\n25/02/2024,a\n03/24/2024,b\n": r"line 3, column 'x':.*not a valid date",
    "id,x,y\n1,1,a\n2,2,b\nTotal,3,\n": r"line 4: 'Total' looks like a row of totals",
    "x,y,y\n1,2,a\n": r"columns 2 and 3 are both 'y'",
    "x,yy\n1,a\n": r"no column 'y' \(--target\). Did you mean 'yy'",
    "y\na\nb\n": "no column left",
    "x,y\n": "no labeled rows",
    "x,y\n1,\n2,?\n": "no labeled rows",
    "```csv\ny\na\n```\n": "line 1: it is inside a Markdown fence",
    "": "it is empty",
    "<html><body>Sign in": "a web page",
    "\1\0\2\0\0\3\0\0\0": "neither text nor",
}


@pytest.mark.parametrize(("content", "message"), FAULTS.items(), ids=FAULTS.values())
def test_a_fault_is_named_with_its_line(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, content)


@pytest.mark.parametrize(
    ("content", "read", "values"),
    [
        ('x,y\n12,a\n"1,234",b\n', {"decimal": "point"}, [12, 1234]),
        ('x,y\n12,a\n"1,234",b\n', {"decimal": "comma"}, [12, 1.234]),
        ("x;y\n12;a\n1.234;b\n", {"decimal": ","}, [12, 1234]),
        ("x,y\n1,a\n2,a\nlow,b\n-999.0,b\n", {"missing": "low,-999"}, [1, 2, None, None]),
        ("x,y\n01,a\n2,a\nlow,b\n", {"categorical": "X"}, ["01", "2", "low"]),
        ("x,y\n01/02/2024,a\n", {"dates": "mdy"}, [datetime.datetime(2024, 1, 2)]),
        ("x,y\nold,z\nx,y\n5,a\n", {"skip": 2}, [5]),
        ("x:y\n5:a\n", {"delimiter": ":"}, [5]),
        ("x,y\nЛ,a\n".encode("cp1251"), {"encoding": "cp1251"}, ["Л"]),
        ("x,y\n12.5%,a\n", {}, [0.125]),
    ],
)
def test_read_options_settle_what_is_in_doubt(content, read, values, tmp_path):
    assert load(tmp_path, content, read=read).X["x"].to_pylist() == values


@pytest.mark.parametrize(
    "read", [{"decimals": "."}, {"decimal": ";"}, {"encoding": "hex"}, {"skip": -1}, {"header": 3}]
)
def test_a_wrong_read_option_is_refused(read, tmp_path):
    with pytest.raises(InputError, match="--read"):
        load(tmp_path, "x,y\n1,a\n", read=read)


def test_the_labeled_file_decides_types_and_date_order_for_later_files(tmp_path):
    doors = "".join(f"{d},25/12/2024,1,a\n" for d in ["2", "3", "4", "5more"] * 5)
    layout = load(tmp_path, "doors,day,x,y\n" + doors).layout
    (rows,) = stream(write(tmp_path, "doors,day,x\n4,01/02/2024,\n", "pool"), layout)
    assert rows.to_pylist() == [{"doors": "4", "day": datetime.datetime(2024, 2, 1), "x": None}]
    with pytest.raises(InputError, match="pool, line 2, column 'x': 'few'"):
        list(stream(write(tmp_path, "doors,day,x\n4,,few\n", "pool"), layout))


@pytest.mark.parametrize("late", ['"1,500.5",a,b', '1500.5,"two\nlines",b', "\n  \n1500.5,a,b"])
def test_surprises_in_a_later_block_lose_no_row(late, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 500)
    monkeypatch.setattr(base, "HEAD_BYTES", 200)
    rows = [f"{i}.5,a,b" for i in range(300)]
    content = "\n".join(["x,note,y", *rows[:150], late, *rows[150:], ""])
    expected = [i + 0.5 for i in (*range(150), 1500, *range(150, 300))]
    assert load(tmp_path, content).X["x"].to_pylist() == expected
    with pytest.raises(InputError, match=f"line {content.count(chr(10)) + 1}, column 'x'"):
        load(tmp_path, content + "oops,a,b\n")
    with pytest.raises(InputError, match=re.escape("--read encoding=cp1252")):
        load(tmp_path, (content + "1,é,b\n").encode("cp1252"))


def test_a_cut_archive_is_not_read_in_part(tmp_path):
    for pack in gzip.compress, bz2.compress, lzma.compress, zipped:
        with pytest.raises(InputError, match="damaged or cut"):
            load(tmp_path, pack(text(frame()).encode())[:-30], "target")
