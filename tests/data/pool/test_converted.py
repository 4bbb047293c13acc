"""A large CSV pool is converted once, and again whenever anything that it depends on changes."""

import os
from dataclasses import replace

import numpy as np
import pyarrow.csv
import pytest

from raysl import InputError
from raysl.data.pool.open import ids_at, open_pool
from raysl.io import readers
from tests.data.pool.test_pool import LAYOUT, read, rows

COUNT = 240_000


def assert_holds(pool, count):
    assert np.array_equal(np.concatenate([block["a"] for block in read(pool)]), np.arange(count))
    assert ids_at(pool, np.array([count - 1])).to_pylist() == [str(2**60 + count - 1)]


@pytest.fixture
def pool(tmp_path, monkeypatch):
    """The file, and a list that grows with each conversion."""
    monkeypatch.setenv("RAYSL_CACHE", str(tmp_path / "cache"))
    pyarrow.csv.write_csv(rows(0, COUNT), tmp_path / "pool.csv")
    conversions, stream = [], readers.stream
    monkeypatch.setattr(readers, "stream", lambda *args: conversions.append(1) or stream(*args))
    return tmp_path / "pool.csv", conversions


def test_the_second_run_reuses_it_even_if_the_cache_is_then_deleted(pool):
    file, conversions = pool
    first, second = open_pool(file, LAYOUT), open_pool(file, LAYOUT)
    next(file.parent.glob("cache/pools/*.raysl")).unlink()
    assert len(conversions) == 1 and first.fingerprint == second.fingerprint
    assert_holds(second, COUNT)


def test_a_change_that_keeps_the_size_and_the_time_is_noticed(pool):
    file, _ = pool
    open_pool(file, LAYOUT)
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b",-100000\n", b",-777777\n"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    values = np.concatenate([block["b"] for block in read(open_pool(file, LAYOUT))])
    assert values[100_000] == -777_777


def test_other_options_convert_it_again(pool):
    file, _ = pool
    open_pool(file, LAYOUT)
    marked = replace(LAYOUT, read=replace(LAYOUT.read, missing=("-5",)))
    assert read(open_pool(file, marked))[0]["b"][:6].to_pylist() == [0, -1, -2, -3, -4, None]


@pytest.mark.parametrize(
    "harm", [lambda data: data[:-1], lambda data: b"x" + data[1:], lambda _: b""]
)
def test_a_damaged_copy_is_replaced(pool, harm):
    file, conversions = pool
    open_pool(file, LAYOUT)
    (kept,) = file.parent.glob("cache/pools/*.raysl")
    kept.write_bytes(harm(kept.read_bytes()))
    assert_holds(open_pool(file, LAYOUT), COUNT)
    open_pool(file, LAYOUT)
    assert len(conversions) == 2


def test_a_cache_that_cannot_be_written_only_costs_time(pool):
    file, _ = pool
    (file.parent / "cache").touch()
    assert_holds(open_pool(file, LAYOUT), COUNT)


def test_a_faulty_file_leaves_nothing_in_the_cache(pool, tmp_path):
    file, _ = pool
    file.write_text(file.read_text() + "1,2,3,4,5,6,7,8,9\n")
    with pytest.raises(InputError):
        open_pool(file, LAYOUT)
    assert not list(tmp_path.rglob("*.raysl"))
