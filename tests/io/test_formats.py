import gzip
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from raysl import InputError
from raysl.data.dataset import load_dataset
from raysl.data.features.encoder import Encoder
from raysl.io.csv_writer import write_csv
from tests.data.samples import as_pool, assert_same, encoder_of, frame, load, write


def to_arff(table, path):
    types = ["string", "real", "numeric", "integer", "string", "date", "string", "string"]
    lines = ["% a comment", "@RELATION trees"]
    lines += [f"@ATTRIBUTE '{name}'\t{type}" for name, type in zip(table, types, strict=True)]
    rows = table.to_csv(index=False, header=False, na_rep="?", quotechar="'")
    path.write_text("\n".join([*lines, "@DATA", rows]), "utf-8")


def to_json(table, path, lines=True):
    table.astype({"seen": str}).to_json(path, orient="records", lines=lines, indent=2 * (not lines))


def to_untidy_workbook(table, path):
    with pd.ExcelWriter(path, "openpyxl") as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Δεδομένα", index=False, startrow=3, startcol=2)
        sheet = book.sheets["Δεδομένα"]
        sheet["A1"] = "Field survey"
        sheet["Z99"].number_format = "0.00"
        for (cell,) in sheet["C5:C34"]:
            cell.value, cell.number_format = int(cell.value), "00000"


def to_german_workbook(table, path):
    swap = str.maketrans(",.", ".,")
    texts = {name: [f"{v:,}".translate(swap) for v in table[name]] for name in ("mass", "count")}
    table.assign(**texts).to_excel(path, index=False, engine="openpyxl")


WRITERS = {
    "parquet": lambda t, path: t.to_parquet(path),
    "parquet with an index": lambda t, path: t.set_axis(t.index**2).to_parquet(path),
    "parquet of categories": lambda t, path: t.astype({"site": "category"}).to_parquet(path),
    "feather": lambda t, path: t.to_feather(path),
    "polars ipc": lambda t, path: pl.from_arrow(pa.table(t)).write_ipc(path),
    "ipc stream": lambda t, path: pl.from_arrow(pa.table(t)).write_ipc_stream(path),
    "jsonl": to_json,
    "json": lambda t, path: to_json(t, path, lines=False),
    "xlsx": lambda t, path: t.to_excel(path, index=False, engine="openpyxl"),
    "untidy xlsx": to_untidy_workbook,
    "xlsx with numbers as text": to_german_workbook,
    "arff": to_arff,
}


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("form", WRITERS)
def test_every_format_reads_like_the_csv_file(form, task, tmp_path):
    table, path = frame(task), tmp_path / "saved.xlsx"  # the content decides, not the name
    WRITERS[form](table, path)
    assert_same(path, write(tmp_path, table.to_csv(index=False)))


def test_workbook_errors_name_the_sheet_and_the_extra(tmp_path, monkeypatch):
    path = tmp_path / "book.xlsx"
    to_untidy_workbook(frame(), path)
    with pytest.raises(InputError, match=r"no sheet 'Note'\. Did you mean 'Notes'"):
        load_dataset(path, target="target", read={"sheet": "Note"})
    book = openpyxl.load_workbook(path)
    book["Δεδομένα"]["E9"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(InputError, match="sheet 'Δεδομένα', row 9, column 'mass'"):
        load_dataset(path, target="target")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"raysl\[excel\]"):
        load_dataset(path, target="target")


def test_keel_names_its_inputs_output_and_unlabeled_rows(tmp_path):
    content = """@relation r
@attribute a real[0.0, 9.0]
@attribute b integer [1,3]
@attribute code{1,2}
@attribute Class {None, 4, unlabeled}
@inputs a, code
@outputs Class
@data
1.5, 1, 2, None
<null>, 2, 1, unlabeled
2.5, 3, 1, 4
"""
    dataset = load(tmp_path, gzip.compress(content.encode()), None)
    assert dataset.X.to_pydict() == {"a": [1.5, None, 2.5], "code": ["2", "1", "1"]}
    assert dataset.y.tolist() == ["None", None, "4"]


def test_sparse_arff_rows_default_to_zero_and_the_first_value(tmp_path):
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute y {no,\n 'y,es'}\n@data\n"
    dataset = load(tmp_path, head + "{1 2.5, 2 'y,es'} % why\n{}\n")
    assert dataset.X.to_pydict() == {"a": [0, 0], "b": [2.5, 0]}
    assert dataset.y.tolist() == ["y,es", "no"]
    for row in "{3 1}", "1,2", "1,2,'no":
        with pytest.raises(InputError, match="line 7"):
            load(tmp_path, head + row)


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("width", [6, 1500])
def test_libsvm_reads_as_scikit_learn_wrote_it(width, zero_based, tmp_path):
    X = sparse.random(20, width, 0.3, "csr", random_state=0).ceil() * 1.5
    y, path = np.arange(20) % 3 - 1, str(tmp_path / "data")
    dump_svmlight_file(X, y, path, zero_based=zero_based, comment="made up")
    dataset = load_dataset(path, target="class")
    assert dataset.y.tolist() == y.tolist() and dataset.layout.n_features == width
    found = Encoder.fit(dataset.X, None, dataset.layout).transform(dataset.X)
    assert sparse.issparse(found) == (width > 1000)
    assert (sparse.csr_matrix(found) != X).nnz == 0
    assert (as_pool(path, Encoder.fit(X.toarray(), None)) == X.toarray()).all()


def test_a_libsvm_pool_may_lack_labels_and_features_or_add_some(tmp_path):
    dataset = load(tmp_path, "+1 1:2 3:4\n-1 2:1 # why\n? 1:1\n", 1)
    assert dataset.y.tolist() == ["+1", "-1", None]
    encoder = Encoder.fit(dataset.X, None, dataset.layout)
    assert as_pool(write(tmp_path, "2:5\n0 1:7 9:1\n"), encoder).tolist() == [[0, 5, 0], [7, 0, 0]]
    faults = {"1 0:1": "start at 0", "1 2:x": "line 2: expected", "1 2:1 2:3": "line 2: .* twice"}
    for line, message in faults.items():
        with pytest.raises(InputError, match=message):
            as_pool(write(tmp_path, f"1 1:1\n{line}\n"), encoder)


def test_numpy_files(tmp_path):
    X, y = np.random.default_rng(0).random((9, 3)), np.arange(9) % 2
    np.save(tmp_path / "table.npy", np.column_stack([X, y]))
    np.savez(tmp_path / "pair.npz", y=y, X=X)
    np.save(tmp_path / "pool.npy", X.astype(">f8"))
    np.savez(tmp_path / "pool.npz", features=X)
    pd.DataFrame(X).to_csv(tmp_path / "pool.csv", index=False, header=False)
    for name, target in ("table.npy", 4), ("pair.npz", "y"):
        dataset = load_dataset(tmp_path / name, target=target)
        assert dataset.y.tolist() == y.tolist()
        for pool in "pool.npy", "pool.npz", "pool.csv", name:
            assert (
                as_pool(tmp_path / pool, Encoder.fit(dataset.X, None, dataset.layout)) == X
            ).all()
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_matrix(X))
    assert (as_pool(tmp_path / "sparse.npz", Encoder.fit(X, None)) == X).all()
    np.save(tmp_path / "objects.npy", X.astype(object))
    with pytest.raises(InputError, match="could run code"):
        load_dataset(tmp_path / "objects.npy", target=1)


def test_embeddings_count_as_their_numbers_in_parquet_and_in_text(tmp_path):
    X = np.random.default_rng(0).random((8, 4))
    table = pa.table({"vector": [*X[:-1].tolist(), None], "y": list("abababab")})
    X[-1] = np.nan
    expected = Encoder.fit(X, "auto").transform(X)
    pq.write_table(table, tmp_path / "a.parquet")
    write_csv(tmp_path / "a.csv", table)
    for path in tmp_path / "a.parquet", tmp_path / "a.csv":
        encoder = encoder_of(load_dataset(path, target="y"))
        np.testing.assert_array_equal(as_pool(path, encoder), expected)
    pq.write_table(pa.table({"vector": [[1.0] * 4, [1.0] * 3]}), tmp_path / "short.parquet")
    with pytest.raises(InputError, match="row 2, column 'vector': the list has 3 values"):
        as_pool(tmp_path / "short.parquet", encoder)


def test_json_keys_may_be_absent_nested_or_long_numbers(tmp_path):
    content = '{"id": 12345678901234567890, "y": 1}\n\n{"y": 2, "id": 2, "a": {"b": 0.5}}\n'
    dataset = load(tmp_path, content)
    assert dataset.ids.to_pylist() == ["12345678901234567890", "2"]
    assert dataset.X.to_pydict() == {"a.b": [None, 0.5]}
    with pytest.raises(InputError, match="line 4: it is not valid JSON"):
        load(tmp_path, content + '{"y": 1,')
