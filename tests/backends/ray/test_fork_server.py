"""Workers that are forked from one warm process, on an embedded Ray of their own."""

import os
import sys

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import raysl
from raysl.backends.open import open_backend
from raysl.backends.options import RayOptions
from raysl.backends.ray import embedded, fork_server, session

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.setattr(embedded, "STORE_BYTES", 80 * 2**20)
    session.disconnect()
    with open_backend(RayOptions(address="local", cpus=1)) as opened:
        yield opened
    session.disconnect()


def in_both(backend, function):
    return [*backend.fit([function]), backend.result(backend.submit(function))]


def the_nursery():
    children = (c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE)
    (found,) = [child for child in children if fork_server.__name__ in child.cmdline()]
    return found


def test_workers_share_a_parent_but_no_random_numbers(backend):
    def facts():
        import ray

        return os.getppid(), (os.getpgid(0), np.random.random(), ray.NodeID.from_random().hex())

    (first, own), (second, other) = in_both(backend, facts)
    assert first == second == the_nursery().pid
    assert all(a != b for a, b in zip(own, other, strict=True))


def test_workers_start_by_themselves_once_the_nursery_is_gone(backend):
    parent = the_nursery()
    assert in_both(backend, os.getppid) == [parent.pid] * 2
    parent.kill()
    backend.nodes.dismiss(backend.nodes.actor(0))
    assert psutil.Process(backend.fit([os.getppid])[0]).name() == "raylet"


def test_objects_that_overflow_the_store_come_back_from_disk(backend):
    shared = [backend.share(np.full(2**22, number)) for number in range(4)]  # 32 MB each
    assert [backend.result(backend.submit(np.mean, one)) for one in shared] == [0, 1, 2, 3]


@pytest.mark.parametrize("pool_size", [50, "all"])
def test_a_fit_loads_no_slow_library_into_workers(backend, tmp_path, pool_size):
    X = np.random.default_rng(0).normal(size=(300, 4))
    table = pa.table(dict(zip("abcd", X.T, strict=True)))
    pq.write_table(table[40:], tmp_path / "pool.parquet")
    model = raysl.CoBCClassifier("tree", pool_size=pool_size, max_iter=1, backend=backend)
    model.fit(table[:40], X[:40, 0] > 0, unlabeled=tmp_path / "pool.parquet")
    assert len(model.pseudo_labels_)
    slow = in_both(backend, lambda: {"pandas", "sklearn"} & set(sys.modules))
    assert slow == [set(), set()]
