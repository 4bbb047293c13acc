import csv
import io

import pyarrow as pa
import pytest

from raysl.io.csv_writer import to_bytes, write_csv


def cells(table):
    return list(csv.reader(io.StringIO(to_bytes(table).decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+A1", "-2+3", "\t=1", " =1", "'=1"])
def test_a_formula_stays_text_in_cells_and_headers(text):
    assert cells(pa.table({text: [text]})) == [["'" + text]] * 2


def test_harmless_values_are_written_as_they_are():
    words = ["+", "-", "-1", "+1", "-2.5e3", "'tis", "a=b", "007"]
    assert to_bytes(pa.table({"c": words}), header=False).decode().split() == words


def test_types_are_spelled_as_python_does(tmp_path):
    table = pa.table({"f": [1.0, float("nan")], "b": [True, None], "t": ['a,"b"', None]})
    assert to_bytes(table) == b'f,b,t\n1.0,True,"a,""b"""\n,,\n'
    write_csv(tmp_path / "t.csv", [{"a": 1}, {"a": "x", "b": -0.5}])
    assert (tmp_path / "t.csv").read_text() == "a,b\n1,\nx,-0.5\n"
