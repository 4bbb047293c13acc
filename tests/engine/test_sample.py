import numpy as np
import pytest

from raysl.backends.local import LocalBackend
from raysl.core.pool import Pool
from raysl.core.seeds import keyed_rng
from raysl.data.pool.samples import uniform_ids
from raysl.engine import encoded_pool as pools
from raysl.engine.context import RunContext


class Counted:
    """Rows that hold their own id, as in a sorted file."""

    reads, n_bytes, in_memory = 0, 0, False

    def __init__(self, first, n_rows):
        self.first, self.n_rows = first, n_rows

    def blocks(self):
        Counted.reads += 1
        yield from np.array_split(np.arange(self.first, self.first + self.n_rows)[:, None], 3)


@pytest.fixture
def context(monkeypatch):
    monkeypatch.setattr(pools, "SAMPLE_ROWS", (2000, 2000))
    Counted.reads = 0
    pool = Pool(tuple(Counted(first, 5000) for first in range(0, 50_000, 5000)))
    X = np.zeros((2, 1))
    encoded = pools.EncodedPool(pool, lambda rows: rows, X, seed=0)
    return RunContext(X, np.arange(2), 2, encoded, LocalBackend(), LocalBackend, (0,))


def test_draws_are_fair_over_sorted_shards_after_one_pass(context):
    draws = [context.at(number).draw(200, "rows") for number in range(1, 21)]
    assert Counted.reads == 10
    for rows in draws:
        assert len(set(rows.ids)) == 200
        np.testing.assert_array_equal(rows.X[:, 0], rows.ids)
    counts = np.bincount(np.concatenate([rows.ids for rows in draws]) // 5000)
    assert np.abs(counts / 400 - 1).max() < 0.3


@pytest.mark.parametrize("cpus", [1, 1000])
def test_a_scan_merges_in_row_order_on_few_and_many_cpus(context, cpus):
    context.backend.cpus = cpus
    assert context.scan(lambda rows: rows.X[:, 0].tolist(), list.__add__) == list(range(50_000))


def test_a_draw_depends_only_on_its_key(context):
    first = context.draw(50, "a").ids
    assert set(context.draw(50, "b").ids) != set(first)
    context.draw(10_000, "large")
    np.testing.assert_array_equal(context.draw(50, "a").ids, first)


def test_excluded_and_barred_rows_are_neither_drawn_nor_scanned(context):
    context.barred, exclude = np.arange(0, 50_000, 2), np.arange(1, 49_980, 2)
    left = list(range(49_981, 50_000, 2))
    assert sorted(context.draw(100, exclude=exclude).ids) == left
    assert context.scan(lambda rows: rows.X[:, 0].tolist(), list.__add__, exclude) == left


def test_ids_of_a_huge_pool_take_no_memory_of_its_size():
    ids = uniform_ids(10**12, 1000, keyed_rng(0))
    assert len(ids) == 1000
    assert (np.diff(ids) > 0).all()
    assert 0.45 < ids.mean() / 10**12 < 0.55
