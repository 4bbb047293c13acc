import pickle
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from raysl import InputError
from raysl.data.pool import parquet_shards, shards
from raysl.data.pool.open import id_type, ids_at, open_pool
from raysl.schema.layout import Layout

LAYOUT = Layout("table", 2, ("a", "b"), ("number", "number"), (1, 1), id_column="id")


def rows(start, stop):
    """Each value tells its row, and the ids are too large for a float."""
    at = np.arange(start, stop)
    return pa.table({"id": at + 2**60, "a": at * 1.0, "note": ["x"] * len(at), "b": -at})


def write(folder, **tables):
    for name, table in tables.items():
        pq.write_table(table, folder / f"{name}.parquet")


def read(pool):
    """The pool as workers get it."""
    parts = []
    for shard in pool.shards:
        blocks = list(pickle.loads(pickle.dumps(shard)).blocks())
        assert sum(block.shape[0] for block in blocks) == shard.n_rows > 0
        parts += blocks
    return parts


def assert_holds(pool, count):
    blocks = read(pool)
    assert all(block.column_names == ["a", "b"] for block in blocks)
    assert np.array_equal(np.concatenate([block["a"] for block in blocks]), np.arange(count))
    assert np.array_equal(np.concatenate([block["b"] for block in blocks]), -np.arange(count))
    wanted = np.random.default_rng(0).integers(count, size=50)
    assert ids_at(pool, wanted).to_pylist() == (wanted + 2**60).tolist()


@pytest.fixture
def small(monkeypatch):
    """Shards of 100 rows and blocks of 16, so that small files cross every boundary."""
    monkeypatch.setattr(shards, "SHARD_ROWS", 100)
    monkeypatch.setattr(shards, "BLOCK_ROWS", 16)
    monkeypatch.setattr(parquet_shards, "WHOLE_GROUP_ROWS", 150)


@pytest.mark.parametrize("seed", range(12))
def test_any_mix_of_files_and_row_groups_gives_every_row_once(tmp_path, small, seed):
    rng, start = np.random.default_rng(seed), 0
    for number in range(8):
        with pq.ParquetWriter(tmp_path / f"{number}.parquet", rows(0, 1).schema) as writer:
            for size in rng.choice([1, 7, 16, 60, 100, 149, 151, 700], rng.integers(4)):
                writer.write_table(rows(start, start := start + size))
    pool = open_pool(tmp_path, LAYOUT)
    assert_holds(pool, start)
    assert max(shard.n_rows for shard in pool.shards) <= 150
    assert max(len(block) for block in read(pool)) <= 16
    in_order = [[block["a"][0].as_py() for block in shard.blocks()] for shard in pool.shards]
    for number in rng.integers(len(in_order), size=20):  # as a worker may be handed them
        assert [b["a"][0].as_py() for b in pool.shards[number].blocks()] == in_order[number]


def test_a_long_row_group_is_decoded_once_a_pass(tmp_path, small, monkeypatch):
    write(tmp_path, long=rows(0, 3000))
    pool, opened, batches = open_pool(tmp_path, LAYOUT), [], parquet_shards._batches
    monkeypatch.setattr(parquet_shards, "_batches", lambda *a: opened.append(a) or batches(*a))
    read(pool)
    assert len(pool.shards) == 20
    assert [columns for _, columns in opened] == [("a", "b")]


def test_tiny_files_share_shards_and_blocks(tmp_path):
    write(tmp_path, **{f"{n:03}": rows(2 * n, 2 * n + 2) for n in range(300)})
    pool = open_pool(tmp_path, LAYOUT)
    assert len(pool.shards) == len(read(pool)) == 2
    assert_holds(pool, 600)


def test_columns_go_by_name_and_formats_may_mix(tmp_path, small):
    narrow = (
        rows(10, 20).select(["b", "id", "a"]).cast(pa.schema({"b": "i1", "id": "i8", "a": "f4"}))
    )
    write(tmp_path, a=rows(0, 10), b=narrow.rename_columns(["B ", "ID", "a"]), d=rows(900, 950))
    pyarrow.csv.write_csv(rows(20, 900), tmp_path / "c.csv")
    pool = open_pool(tmp_path, LAYOUT)
    (tmp_path / "c.csv").unlink()  # it was converted, and workers need not see it
    assert np.array_equal(np.concatenate([block["b"] for block in read(pool)]), -np.arange(950))
    assert list(map(int, ids_at(pool, [949, 15, 500]).to_pylist())) == [
        2**60 + n for n in (949, 15, 500)
    ]


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_hive_folders_give_columns(tmp_path, format):
    table = pa.table({"a": [1.0, 2.0, 3.0], "b": [5, 6, None], "city": ["a/b c", "d", "d"]})
    pyarrow.dataset.write_dataset(
        table, tmp_path, format=format, partitioning=["city", "b"], partitioning_flavor="hive"
    )
    found = pa.concat_tables(
        read(open_pool(tmp_path, Layout.of(table))), promote_options="permissive"
    )
    assert found.to_pydict() == table.to_pydict()


def test_a_pool_on_s3(s3, tmp_path, small):
    folder = s3.folder()
    write(tmp_path, a=rows(0, 400), b=rows(400, 420))
    for name in ("a.parquet", "b.parquet"):
        (folder / "day=1" / name).upload(tmp_path / name)
    for source in (folder.uri, (folder / "*/?.parquet").uri):
        pool = open_pool(source, LAYOUT)
        assert_holds(pool, 420)
        assert s3.secret not in repr(pool)
    (folder / "c.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"^s3://bucket/test-\d+/c.parquet is truncated"):
        open_pool(folder.uri, LAYOUT)


def test_a_model_fitted_on_an_array_takes_columns_in_order(tmp_path):
    frame = pd.DataFrame({"p": [1.0, 2.0, 3.0], "q": [4.0, 5.0, 6.0]}, index=[7, 3, 5])
    frame.to_parquet(tmp_path / "a.parquet")
    (block,) = read(open_pool(tmp_path, Layout.of(np.zeros((1, 2)))))
    assert np.array_equal(np.column_stack(block.columns), frame)
    with pytest.raises(InputError, match=r"a\.parquet has 2 features"):
        open_pool(tmp_path, Layout.of(np.zeros((1, 3))))


GOOD = rows(0, 5)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (GOOD.drop_columns("b"), "lacks the column 'b'"),
        (GOOD.set_column(1, "a", GOOD["a"].cast(pa.string())), "'a' is string, but it is double"),
        (GOOD.set_column(1, "a", pa.array([[1.0]] * 5)), "holds list"),
        (GOOD.append_column("a", GOOD["a"]), "are both 'a'"),
        (lambda data: data[:-30], "truncated"),
        (lambda data: b"", "truncated"),
        (lambda data: data[:-200] + bytes(192) + data[-8:], "damaged"),
    ],
)
def test_a_bad_file_is_named_up_front(tmp_path, bad, problem):
    write(tmp_path, a=GOOD if callable(bad) else bad, b=GOOD, c=GOOD)
    if callable(bad):
        (tmp_path / "a.parquet").write_bytes(bad((tmp_path / "a.parquet").read_bytes()))
    with pytest.raises(InputError, match=problem) as error:
        open_pool(tmp_path, LAYOUT)
    assert "a.parquet" in str(error.value).partition(" is double in ")[0]


def test_a_type_that_is_wrong_in_every_file_is_named_up_front(tmp_path):
    write(tmp_path, a=GOOD.set_column(1, "a", pa.array(["red"] * 5)))
    with pytest.raises(InputError, match=r"a\.parquet.*'a'.*red"):
        open_pool(tmp_path, LAYOUT)


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        (lambda path: path.unlink(), "does not exist. A worker on another node"),
        (lambda path: pq.write_table(rows(0, 9), path), "changed while"),
        (lambda path: path.write_bytes(bytes(400) + path.read_bytes()[400:]), "changed while"),
    ],
)
def test_a_file_harmed_later_is_named_too(tmp_path, harm, problem):
    write(tmp_path, a=GOOD)
    pool = open_pool(tmp_path, LAYOUT)
    harm(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=rf"a\.parquet.*{problem}"):
        read(pool)


def test_the_fingerprint_follows_the_content_and_not_the_place(tmp_path):
    (first := tmp_path / "first").mkdir()
    write(first, a=rows(0, 5), b=rows(5, 9))
    second = shutil.copytree(first, tmp_path / "second")
    before = open_pool(first, LAYOUT).fingerprint
    assert open_pool(second / "*.parquet", LAYOUT).fingerprint == before
    write(second, b=rows(5, 9).take([0, 2, 1, 3]))
    after = open_pool(second, LAYOUT).fingerprint
    assert [name for name in before if before[name] != after[name]] == ["the pool's file b.parquet"]
    files = sorted(first.iterdir())
    assert open_pool(files, LAYOUT).fingerprint != open_pool(files[::-1], LAYOUT).fingerprint
    assert open_pool([first, files[0]], LAYOUT).n_rows == 9


def test_all_files_or_none_must_have_the_id(tmp_path):
    write(tmp_path, a=GOOD.drop_columns("id"))
    pool = open_pool(tmp_path, LAYOUT)
    assert id_type(pool) is ids_at(pool, [1]) is None
    write(tmp_path, b=GOOD)
    pool = open_pool(tmp_path, LAYOUT)
    assert ids_at(pool, [1, 6]).to_pylist() == [None, 2**60 + 1]
    with pytest.raises(InputError, match=r"a\.parquet lacks the id column"):
        id_type(pool)


@pytest.mark.parametrize("convert", [lambda table: table, pa.Table.to_pandas])
def test_a_table_in_memory_travels_a_slice_at_a_time(convert):
    table = rows(0, 40_000)
    pool = open_pool(convert(table), LAYOUT)
    assert_holds(pool, 40_000)
    assert max(len(pickle.dumps(shard)) for shard in pool.shards) < table.nbytes / 6


@pytest.mark.parametrize(
    "convert", [np.asarray, np.asfortranarray, sparse.coo_matrix, np.ndarray.tolist]
)
def test_matrices_in_memory(convert):
    X = np.random.default_rng(0).random((3000, 3))
    layout = Layout.of(convert(X[:5]))
    pool = open_pool(convert(X), layout)
    assert np.array_equal(sparse.vstack(list(map(sparse.csr_matrix, read(pool)))).toarray(), X)
    assert open_pool(pool, layout) is pool
    assert open_pool(convert(X.copy()), layout).fingerprint == pool.fingerprint
    X[2999, 2] += 1
    assert open_pool(convert(X), layout).fingerprint != pool.fingerprint
    with pytest.raises(InputError, match="has 2 features"):
        open_pool(convert(X[:, :2]), layout)


def test_strings_are_documents_where_the_labeled_rows_were():
    (block,) = read(open_pool(["a/b", "c"], Layout.of(["some text"], raw=True)))
    assert block.tolist() == ["a/b", "c"]


@pytest.mark.parametrize("empty", [None, [], np.empty((0, 2)), GOOD[:0], GOOD[:0].to_pandas()])
def test_an_empty_pool(empty):
    assert open_pool(empty, LAYOUT).n_rows == 0
