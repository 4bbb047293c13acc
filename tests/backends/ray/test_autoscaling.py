"""A cluster that Ray's real autoscaler grows from no worker, and shrinks again."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import ray
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

import raysl
from raysl.backends.open import open_backend
from raysl.backends.practice import PracticeCluster
from raysl.backends.ray import embedded, nodes, session
from tests.fixtures.tables import problem

HEAD = "ray.head.default"


def configuration(address, gpus, workers):
    lists = ["cluster_synced_files", "initialization_commands", "setup_commands"]
    for role in "head", "worker":
        lists += [f"{role}_setup_commands", f"{role}_start_ray_commands"]
    switches = "use_node_id_as_ip disable_node_updaters disable_launch_config_check launch_multiple"
    provider = {"type": "fake_multinode", "head_node_id": FAKE_HEAD_NODE_ID, "gcs_address": address}
    worker = {"CPU": 1, "object_store_memory": 2**27} | ({"GPU": gpus} if gpus else {})
    return {
        **{name: [] for name in lists},
        **{name: {} for name in ("auth", "docker", "file_mounts")},
        "cluster_name": "test",
        "max_workers": workers,
        "upscaling_speed": 1.0,
        "idle_timeout_minutes": 0.05,
        "provider": provider | dict.fromkeys(switches.split(), True),
        "head_node_type": HEAD,
        "available_node_types": {
            HEAD: {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {
                "resources": worker,
                "node_config": {},
                "min_workers": 0,
                "max_workers": workers,
            },
        },
    }


@pytest.fixture
def cluster(monkeypatch):
    with monkeypatch.context() as head:
        head.setenv("RAY_NODE_TYPE_NAME", HEAD)
        head.setenv("RAY_CLOUD_INSTANCE_ID", FAKE_HEAD_NODE_ID)
        head.setenv("RAY_OVERRIDE_NODE_ID_FOR_TESTING", FAKE_HEAD_NODE_ID)
        started = PracticeCluster(settings={"enable_autoscaler_v2": True})
    monkeypatch.setenv("RAY_AUTH_TOKEN", started.token)
    yield started
    session.disconnect()
    started.stop()


def start_autoscaler(cluster, folder, gpus=0, workers=1):
    (folder / "cluster.json").write_text(json.dumps(configuration(cluster.address, gpus, workers)))
    private = embedded.private_environment(cluster.folder, cluster.token)
    variables = os.environ | private | {"RAY_AUTH_MODE": "token", "RAY_FAKE_CLUSTER": "1"}
    variables["AUTOSCALER_UPDATE_INTERVAL_S"] = "1"
    command = [sys.executable, "-m", "tests.backends.ray.autoscaler", f"--logs-dir={folder}"]
    command += [f"--gcs-address={cluster.address}", f"--autoscaling-config={folder}/cluster.json"]
    command += ["--logging-rotate-bytes=0", "--logging-rotate-backup-count=0"]
    return psutil.Popen(
        command, env={k: v for k, v in variables.items() if v}, stdout=subprocess.DEVNULL
    )


@pytest.mark.slow
def test_a_fit_waits_for_a_first_worker_and_then_lets_it_go(cluster, tmp_path):
    X, y, pool, *_ = problem("classification")

    def fit(backend):
        model = raysl.CoBCClassifier("lda", n_estimators=2, max_iter=1, random_state=0)
        return model.set_params(backend=backend).fit(X, y, pool).predict_proba(pool)

    with pytest.raises(raysl.RunError, match="No node with a CPU joined"), pytest.warns():
        fit(raysl.RayOptions(cluster.address, wait_seconds=0))

    autoscaler = start_autoscaler(cluster, tmp_path)
    try:
        with pytest.warns(raysl.RayslWarning, match="no worker"):
            found = fit(raysl.RayOptions(cluster.address, wait_seconds=120, idle_seconds=0))
        np.testing.assert_array_equal(found, fit("local"))
        deadline = time.monotonic() + 40
        while sum(node["Alive"] for node in ray.nodes()) > 1:
            assert time.monotonic() < deadline, "the worker stays up"
            time.sleep(0.5)
    finally:
        stop(autoscaler)


def test_a_backlog_for_actors_brings_another_node(cluster, tmp_path, monkeypatch):
    def wait_for_the_other(_, name):
        (meeting / name).touch()
        while len(os.listdir(meeting)) < 2:
            time.sleep(0.05)

    def in_time():
        assert time.monotonic() < deadline, "no node came"

    monkeypatch.setattr(nodes, "BACKLOG_SECONDS", 0)
    (meeting := tmp_path / "meeting").mkdir()
    autoscaler, deadline = start_autoscaler(cluster, tmp_path, workers=2), time.monotonic() + 60
    try:
        with open_backend(raysl.RayOptions(cluster.address)) as backend:
            with pytest.warns(raysl.RayslWarning, match="no worker"):
                backend.train(wait_for_the_other, Exception, "ab", in_time)
            assert len(backend.counts()["nodes"]) == 2
            assert [g["state"] for g in ray.util.placement_group_table().values()] == ["REMOVED"]
    finally:
        stop(autoscaler)


def test_a_gpu_is_asked_of_the_autoscaler(cluster, tmp_path):
    def cards(_):
        return len(ray.get_gpu_ids())

    def run(**options):
        with open_backend(raysl.RayOptions(cluster.address, gpus=1, **options)) as backend:
            return list(backend.map(cards, range(2), accelerated=0.25))

    with pytest.raises(raysl.RunError, match="No node with a GPU joined"), pytest.warns():
        run(wait_seconds=0)
    autoscaler = start_autoscaler(cluster, tmp_path, gpus=1)
    try:
        with pytest.warns(raysl.RayslWarning, match="no GPU"):
            assert run(wait_seconds=120) == [1, 1]
    finally:
        stop(autoscaler)


def stop(autoscaler):
    for process in [*autoscaler.children(recursive=True), autoscaler]:
        with suppress(psutil.Error):
            process.kill()
