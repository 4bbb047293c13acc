"""The Ray backend on a head without CPUs and several worker nodes."""

import os
import socket
import time
from functools import partial

import numpy as np
import pytest

from raysl import InputError, RayOptions, RayslWarning
from raysl.backends.open import open_backend
from raysl.backends.ray import nodes
from raysl.backends.ray.embedded import HAS_TOKENS
from raysl.workflows.preflight import check_cluster
from tests.backends.shards import Shard, total


def node_id(_=None):
    import ray

    return ray.get_runtime_context().get_node_id()


class Busy:
    def ready(self):
        pass


def node_after_marking(folder, *victims):
    """Stays on a victim until it is killed."""
    if node_id() in victims:
        (folder / "busy").touch()
        time.sleep(300)
    return node_id()


@pytest.mark.slow
def test_nodes_come_and_go(ray_cluster, tmp_path):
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

        # Every worker is lost in mid-call, and the next one joins only then.
        left = [first, third]

        def preempt_all():
            if (tmp_path / "busy").exists() and left:
                while left:
                    ray_cluster.kill_worker(left.pop())
            elif not left and not joined and any("no worker" in str(w.message) for w in caught):
                joined.append(ray_cluster.add_worker())

        joined, stay = [], partial(node_after_marking, tmp_path, first, third)
        with pytest.warns(RayslWarning, match="no worker") as caught:
            assert list(backend.map(lambda _: stay(), [0], preempt_all)) == joined


def test_a_draining_node_is_avoided(ray_cluster):
    from ray._raylet import GcsClient
    from ray.core.generated.autoscaler_pb2 import DrainNodeReason

    with open_backend(RayOptions(address=ray_cluster.address)) as backend:
        leaving = ray_cluster.add_worker()
        backend.nodes.live(fresh=True)
        # Work in progress keeps it alive, as in the minutes after a spot notice.
        import ray

        stay = ray.remote(num_cpus=1, scheduling_strategy=nodes.on_node(leaving))(Busy).remote()
        ray.get(stay.ready.remote())
        reason = DrainNodeReason.Value("DRAIN_NODE_REASON_PREEMPTION")
        until = int(1000 * (time.time() + 300))
        assert GcsClient(address=ray_cluster.address).drain_node(leaving, reason, "", until)[0]
        time.sleep(1)
        assert leaving in backend.nodes.live(fresh=True)
        assert leaving not in backend.fit([node_id] * 6)
    ray_cluster.kill_worker(leaving)


@pytest.mark.skipif(not HAS_TOKENS, reason="this Ray has no tokens")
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
