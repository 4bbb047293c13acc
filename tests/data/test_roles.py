"""One table gives one result, however it is stored and in whichever role it is read."""

import csv
import decimal
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import raysl
from raysl.runs.job import Job
from raysl.workflows.fit.run import fit_job
from raysl.workflows.predict.run import predict_files

ROLES = ("labeled", "unlabeled", "test", "predict")
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


def plain(seed):
    """Sorted by ward, which comes last, as a partitioned folder gives it back."""
    rng = np.random.default_rng(seed)
    y = np.arange(48) % 2
    gaps = np.arange(48) < 12  # the first part has no value of this column
    return pa.table(
        {
            "y": y,
            "size.width": (rng.normal(size=48) + y).round(2),
            "size.depth": pa.array(rng.integers(9, size=48), mask=gaps),
            "vector": (rng.integers(3, size=(48, 3)) * (1.0 + y[:, None])).tolist(),
            "seen": (np.datetime64("9990-01-01") + rng.integers(900, size=48)).astype("M8[us]"),
            "ward": np.repeat(["east", "north", "south", "west"], 12),
        }
    )


def changed(table, name, column):
    at = table.column_names.index(name)
    return pa.table([*table.columns[:at], column, *table.columns[at + 1 :]], table.column_names)


def as_record(table):
    record = pa.StructArray.from_arrays([table[1].chunk(0), table[2].chunk(0)], ["width", "depth"])
    return table.remove_column(2).set_column(1, "size", record)


def as_tensor(table):
    matrix = np.array(table["vector"].to_pylist())
    storage = pa.FixedSizeListArray.from_arrays(matrix.ravel(), 3)
    tensors = pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.float64(), [3]), storage)
    return table.drop_columns("vector").add_column(
        table.column_names.index("vector"), "vector", tensors
    )


def as_spark(table):
    def stored(at, row):
        used = np.flatnonzero(row).tolist()
        sparse = {"type": 0, "size": 3, "indices": used, "values": [row[j] for j in used]}
        return sparse if at % 2 else {"type": 1, "size": None, "indices": None, "values": row}

    rows = [stored(at, row) for at, row in enumerate(table["vector"].to_pylist())]
    return changed(table, "vector", pa.array(rows))


def as_decimal(table):
    labels = [decimal.Decimal(label) for label in table["y"].to_pylist()]
    return changed(table, "y", pa.array(labels, pa.decimal128(38, 10)))


def with_ragged_lists(table):
    return table.add_column(0, "tags", pa.array([[1] * (1 + at % 3) for at in range(len(table))]))


def parquet(table, path):
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, write_page_checksum=True)


def arrow(table, path):
    pyarrow.feather.write_feather(table, path)


def records(table):
    return [row | {"seen": row["seen"].isoformat()} for row in table.to_pylist()]


def jsonl(table, path):
    path.write_text("".join(json.dumps(row) + "\n" for row in records(table)))


def text(table, path):
    with path.open("w", newline="") as file:
        if len(table):
            writer = csv.DictWriter(file, table.column_names)
            writer.writeheader()
            writer.writerows(records(table))


def one_file(write, table, path):
    write(table, path)


def parts(write, table, path):
    path.mkdir()
    for number, start in enumerate((48, 0, 12, 24, 36)):  # Spark's first part is often empty
        write(table[start : start + 12], path / f"part-{number}")


def partitions(write, table, path):
    for start in range(0, 48, 12):
        folder = path / f"ward={table['ward'][start]}"
        folder.mkdir(parents=True)
        write(table[start : start + 12].drop_columns("ward"), folder / "part-0")


def delta(write, table, path):
    write_deltalake(path, table[:20], partition_by=["ward"])
    write_deltalake(path, table, partition_by=["ward"], mode="overwrite")


def result(stored):
    with tempfile.TemporaryDirectory() as folder:
        paths = {role: Path(folder, role) for role in ROLES}
        for seed, role in enumerate(ROLES):
            layout, write, changes = stored.get(role, (one_file, parquet, ()))
            table = plain(seed)
            for change in changes:
                table = change(table)
            layout(write, table, paths[role])
        given = {role: str(paths[role]) for role in ROLES[:3]}
        params = {"estimator": "lda", "max_iter": 2}
        job = Job(**given, target="y", method="self-training", params=params, out=f"{folder}/run")
        summary = fit_job(job.changed(backend="local"))
        out = f"{folder}/out.parquet"
        predict_files(job.out, [paths["predict"]], out, backend="local")
        return summary["scores"]["final"], pq.read_table(out).to_pydict()


@pytest.fixture(scope="module")
def expected():
    return result({})


LAYOUTS = st.sampled_from([one_file, parts, partitions])
TYPED = st.tuples(
    st.sampled_from([as_record, pa.table]),
    st.sampled_from([as_tensor, as_spark, pa.table]),
    st.sampled_from([as_decimal, pa.table]),
    st.sampled_from([with_ragged_lists, pa.table]),
)
STORED = st.one_of(
    st.tuples(LAYOUTS, st.sampled_from([parquet, arrow]), TYPED),
    st.tuples(st.sampled_from([one_file, partitions, parts]), st.just(text), st.just(())),
    st.tuples(LAYOUTS, st.just(jsonl), st.sampled_from([(), (as_record,)])),
    st.tuples(st.just(delta), st.none(), st.sampled_from([(), (as_record, as_decimal)])),
)


@settings(max_examples=20, phases=[Phase.generate], deadline=None, derandomize=True, database=None)
@given(st.fixed_dictionaries(dict.fromkeys(ROLES, STORED)))
def test_every_way_to_store_a_table_gives_one_result(expected, stored):
    assert result(stored) == expected


@pytest.fixture
def model():
    table = plain(0)
    return raysl.SelfTrainingClassifier("lda", backend="local").fit(table.drop("y"), table["y"])


def pool_rows(model, source):
    return model.fit(plain(0).drop("y"), plain(0)["y"], source)._record.unlabeled_rows


def test_a_delta_table_gives_its_live_rows_also_through_a_glob_or_a_partition(model, tmp_path):
    delta(None, plain(1), tmp_path)
    DeltaTable(tmp_path).delete("y = 1")
    assert pool_rows(model, tmp_path) == 24
    assert pool_rows(model, tmp_path / "*/*.parquet") == 24
    assert pool_rows(model, tmp_path / "ward=east") == 6


def test_files_from_before_a_delta_column_have_no_values_of_it(model, tmp_path):
    write_deltalake(tmp_path, plain(1).drop_columns("size.depth"))
    write_deltalake(tmp_path, plain(2), mode="append", schema_mode="merge")
    assert pool_rows(model, tmp_path) == 96


@pytest.mark.parametrize("inside", ["", "data", "data/*.parquet"])
@pytest.mark.parametrize(
    ("name", "marker"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/commit")]
)
def test_other_table_formats_are_refused_by_name(model, name, marker, inside, tmp_path):
    for file in marker, "data/0.parquet":
        (tmp_path / file).parent.mkdir()
        parquet(plain(1), tmp_path / file)
    with pytest.raises(raysl.InputError, match=name):
        pool_rows(model, tmp_path / inside)


def test_a_damaged_page_of_a_pool_is_an_error(model, tmp_path):
    file = tmp_path / "pool.parquet"
    pq.write_table(
        plain(1), file, write_page_checksum=True, compression="none", use_dictionary=False
    )
    value = np.float64(plain(1)["size.width"][7].as_py()).tobytes()
    file.write_bytes(file.read_bytes().replace(value, bytes(8), 1))
    with pytest.raises(raysl.InputError, match=r"pool\.parquet, which may be damaged"):
        pool_rows(model, file)


def test_an_infinite_value_is_named_by_file_and_row(model, tmp_path):
    widths = pa.array([*range(47), np.inf])
    parquet(changed(plain(1), "size.width", widths), tmp_path / "pool.parquet")
    with pytest.raises(raysl.InputError, match=r"pool\.parquet, row 47, column 'size\.width'"):
        pool_rows(model, tmp_path)
