"""Choosing a backend, pinning threads and keeping shards, none of which needs Ray."""

import json
import os
import subprocess
import sys
import time

import pytest

from raysl import InputError, RayOptions
from raysl.backends import open as opening
from raysl.backends.local import LocalBackend
from raysl.backends.threads import in_threads
from raysl.workflows.preflight import check_cluster
from tests.backends.shards import Shard, total


@pytest.fixture
def no_ray(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)


@pytest.mark.parametrize(
    ("cpus", "seconds", "address", "expected"),
    [
        (8, 1, None, None),
        (8, 100, None, RayOptions("local")),
        (1, 1e6, None, None),
        (1, 0, "127.0.0.1:6379", RayOptions()),
        (8, 0, "http://127.0.0.1:8265", None),
    ],
)
def test_auto(no_ray, monkeypatch, cpus, seconds, address, expected):
    monkeypatch.setattr(opening, "usable_cpus", lambda: cpus)
    if address:
        monkeypatch.setenv("RAY_ADDRESS", address)
    assert opening._automatic(seconds) == expected
    assert opening.means_cluster("auto") == (expected == RayOptions())


def test_wrong_settings():
    with pytest.raises(InputError, match="Did you mean 'local'"), opening.open_backend("locl"):
        pass
    with pytest.raises(InputError, match="at least 1"):
        RayOptions(cpus=0)


def test_an_output_in_a_jobs_working_folder_is_refused():
    with pytest.raises(InputError, match="which Ray deletes"):
        check_cluster("local", out="/tmp/ray/s/runtime_resources/working_dir_files/_ray_pkg_0/run")


THREADS = """
import json, os, sys
from raysl.backends.local import LocalBackend
light = not {"ray", "sklearn", "scipy", "pandas", "pyarrow", "numba"} & set(sys.modules)
def counts():
    import pyarrow, scipy.linalg, sklearn.utils._openmp_helpers, threadpoolctl
    pools = threadpoolctl.threadpool_info()
    return sorted({pyarrow.cpu_count(), *(pool["num_threads"] for pool in pools)})
inside = LocalBackend().fit([counts, counts])
print(json.dumps([light, inside, counts(), os.environ["OMP_NUM_THREADS"]]))
"""


@pytest.mark.skipif(opening.usable_cpus() < 2, reason="libraries would take one thread anyway")
def test_libraries_that_load_during_a_call_are_pinned_and_then_freed():
    environment = {k: v for k, v in os.environ.items() if not k.endswith("_THREADS")}
    command = [sys.executable, "-c", THREADS]
    printed = subprocess.check_output(command, env=environment | {"OMP_NUM_THREADS": "2"})
    assert json.loads(printed) == [True, [[1], [1]], [2], "2"]


def test_the_cache_keeps_the_first_shards_of_the_latest_pool():
    backend = LocalBackend(cache_bytes=2 * Shard(0).n_bytes)
    for pool in ([0, 1, 2], [0, 1, 2], [3, 4], [3, 4]):
        list(backend.scan(total, map(Shard, pool)))
    counts = backend.counts()
    assert (counts["shards_read"], counts["shards_reused"]) == (3 + 1 + 2, 2 + 2)


def test_threads_keep_the_order_run_little_ahead_and_pass_on_an_error():
    started = []

    def work(number):
        started.append(number)
        time.sleep(0.01 * (number % 2 == 0))
        return 1 / (6 - number)

    results = in_threads(work, range(100), 2, lambda: None)
    assert [next(results) for _ in range(6)] == [1 / (6 - number) for number in range(6)]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert max(started) <= 8
