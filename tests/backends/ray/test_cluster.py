"""The Ray backend on a head without CPUs and several worker nodes."""

import os
import socket
import time
from functools import partial

import numpy as np
import pytest

from raysl.backends.open import open_backend
from raysl.backends.options import RayOptions
from raysl.backends.ray import nodes
from raysl.core.errors import InputError
from raysl.workflows.preflight import check_cluster
from tests.backends.shards import Shard, total


def node_id(_=None):
    import ray

    return ray.get_runtime_context().get_node_id()


def node_after_marking(folder, victim):
    """Stays on the victim until it is killed."""
    if node_id() == victim:
        (folder / "busy").touch()
        time.sleep(300)
    return node_id()


def test_nodes_come_and_go(ray_cluster, tmp_path, monkeypatch):
    first, second = ray_cluster.workers
    shards = [Shard(index, rows=20_000) for index in range(4)]
    with open_backend(RayOptions(address=ray_cluster.address)) as backend:
        assert backend.cpus == 2
        assert set(backend.fit([node_id] * 10)) == {first, second}
        expected = list(backend.scan(total, shards))
        assert expected == [np.sum(shard.values()) for shard in shards]

        def preempt():
            if (tmp_path / "busy").exists():
                os.remove(tmp_path / "busy")
                ray_cluster.kill_worker(second)

        jobs = [partial(node_after_marking, tmp_path, second)] * 4
        assert backend.fit(jobs, preempt) == [first] * 4
        assert list(backend.scan(total, shards)) == expected

        third = ray_cluster.add_worker()
        backend.nodes.live(fresh=True)
        assert set(backend.fit([node_id] * 10)) == {first, third}
        assert set(backend.counts()["nodes"]) == {first, second, third}  # never the head

    monkeypatch.setattr(nodes, "GRACE_SECONDS", 0)
    with pytest.raises(InputError, match="needs 64 CPUs, and the cluster has 2"), pytest.warns():
        check_cluster(RayOptions(ray_cluster.address, cpus=64))


def test_a_wrong_token_is_named(ray_cluster, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "not-the-token")
    with pytest.raises(InputError, match="RAY_AUTH_TOKEN"):  # noqa: SIM117
        with open_backend(RayOptions(address=ray_cluster.address)):
            pass


def test_addresses_that_cannot_work():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="No Ray cluster answers"):
            check_cluster(RayOptions(address))
        with pytest.raises(InputError, match="raysl submit"):
            check_cluster(RayOptions(f"http://{address}"))
