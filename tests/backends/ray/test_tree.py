from functools import partial

import numpy as np
import pytest

from raysl.backends.ray.tree import merge_tree
from raysl.core import sums
from raysl.core.rows import Rows


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 64, 100, 513])
def test_the_tree_keeps_the_order(count):
    joined = merge_tree(([at] for at in range(count)), partial(sum, start=[]))
    assert (joined or []) == list(range(count))


class Shard:
    n_bytes = 8

    def __init__(self, number):
        self.key, self.number = f"tree-{number}", number

    def read(self):
        yield Rows(np.array([self.number]), np.ones((1, 1)))


def large_statistic(blocks):
    return np.full(200_000, next(blocks).ids[0])


def test_only_the_root_reaches_the_driver(ray_backend):
    before = ray_backend.counts()["bytes_to_driver"]
    total = ray_backend.reduce(large_statistic, sums.add, map(Shard, range(70)))
    assert set(total) == {sum(range(70))}
    assert ray_backend.counts()["bytes_to_driver"] - before < 1.1 * total.nbytes
