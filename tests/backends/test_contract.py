"""What both backends promise."""

import os
import threading
import time
import warnings
from concurrent.futures import CancelledError
from functools import partial

import numpy as np
import pytest

from raysl import RayOptions
from raysl.backends.local import LocalBackend
from raysl.backends.open import open_backend
from raysl.core.errors import OutOfTime, RayslWarning
from tests.backends.shards import Shard, total


@pytest.fixture(params=["local", pytest.param("ray", marks=pytest.mark.ray)])
def backend(request):
    return LocalBackend() if request.param == "local" else request.getfixturevalue("ray_backend")


class TwoArguments(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")
        self.code = code


class HoldsALock(ValueError):
    def __init__(self):
        super().__init__("locked")
        self.lock = threading.Lock()


class Decorates(Exception):
    def __init__(self, text):
        super().__init__(f"<{text}>")


def fail(make):
    error = make()
    error.add_note("in member 3")
    raise error


def slower_first(item):
    time.sleep(0.05 * (item == 0))
    return item * item


def test_results_come_in_order(backend):
    squares = [item * item for item in range(30)]
    assert list(backend.map(slower_first, range(30))) == squares
    assert backend.fit([partial(slower_first, item) for item in range(10)]) == squares[:10]
    assert backend.fit([]) == list(backend.map(abs, [])) == []


def test_map_inside_a_result_loop(backend):
    sums = [sum(backend.map(abs, range(-n, 0))) for n in backend.map(abs, range(8))]
    assert sums == [n * (n + 1) // 2 for n in range(8)]


def test_items_are_taken_a_window_at_a_time(backend):
    items = iter(range(10_000))
    results = backend.map(slower_first, items)
    assert next(results) == 0
    results.close()
    assert next(items) <= 8 * backend.cpus


@pytest.mark.parametrize(
    "make",
    [
        partial(TwoArguments, 7, "bad"),
        HoldsALock,
        partial(Decorates, "once"),
        partial(FileNotFoundError, 2, "No such file", "pool.parquet"),
        partial(KeyError, "k"),
    ],
)
def test_exceptions_arrive_as_themselves(backend, make):
    for run in (
        lambda: backend.fit([int, partial(fail, make)]),
        lambda: list(backend.map(fail, [make])),
        lambda: backend.result(backend.submit(fail, make)),
    ):
        with pytest.raises(Exception) as caught:
            run()
        assert (type(caught.value), str(caught.value)) == (type(make()), str(make()))
        assert caught.value.__notes__ == ["in member 3"]
        assert getattr(caught.value, "code", None) == getattr(make(), "code", None)


def test_warnings_arrive(backend):
    with pytest.warns(RayslWarning, match="careful"):
        backend.fit([partial(warnings.warn, "careful", RayslWarning)])


def test_shared_values_and_handles(backend):
    shared = backend.share(np.arange(400_000))
    handles = [backend.submit(np.take, shared, index) for index in range(9)]
    backend.cancel(dropped := handles.pop())
    results = set()
    while handles:
        handles.remove(handle := backend.wait(handles))
        results.add(backend.result(handle))
    assert results == set(range(8))
    with pytest.raises(CancelledError):
        backend.result(dropped)


def test_poll_abandons_the_work(backend):
    deadline = time.monotonic() + 0.2

    def poll():
        if time.monotonic() > deadline:
            raise OutOfTime

    with pytest.raises(OutOfTime):
        list(backend.map(time.sleep, [0.05] * 100_000, poll))
    assert list(backend.map(abs, [-1])) == [1]


def test_shards_are_read_once_unless_too_large(backend, tmp_path):
    log = tmp_path / "reads"
    shards = [Shard(0, log=str(log)), Shard(1, log=str(log), claimed_bytes=2**40)]
    for _ in range(3):
        assert list(backend.scan(total, shards)) == [shard.values().sum() for shard in shards]
    assert sorted(log.read_text().split()) == ["0", "1", "1", "1"]


def thread_counts(_):
    import pyarrow
    import threadpoolctl

    return {pyarrow.cpu_count(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())}


def test_functions_get_one_thread(backend):
    assert list(backend.map(thread_counts, [0])) == [{1}]


def test_running_workers_follow_a_later_runs_folder_and_environment(
    ray_backend, tmp_path, monkeypatch
):
    jobs = [os.getcwd, partial(os.getenv, "RAYSL_TEST_SETTING")]
    assert ray_backend.fit(jobs) == [os.getcwd(), None]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAYSL_TEST_SETTING", "late")
    with open_backend(RayOptions(address="local", cpus=2)) as later:
        assert later.fit(jobs) == [str(tmp_path), "late"]
