"""Actors, tasks and their loss, on the embedded Ray."""

import importlib.util
import os
import runpy
import signal
import sys
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest

from raysl.backends.open import open_backend
from raysl.backends.ray import session, worker
from raysl.core.errors import Interrupted, RunError


def whereabouts(_=None):
    import ray

    return ray.get_runtime_context().get_actor_id(), os.getpid()


def test_members_train_in_reused_actors_and_scoring_runs_in_tasks(ray_backend):
    members = ray_backend.fit([whereabouts] * 10)
    assert len(set(members)) == 2
    assert all(actor for actor, _ in members)
    assert {actor for actor, _ in ray_backend.map(whereabouts, range(4))} == {None}
    with open_backend(ray_backend._options) as later:
        assert set(later.fit([whereabouts] * 3)) == set(members)
        counts = later.counts()
    assert (counts["fits"], counts["actor_calls"], counts["tasks"]) == (3, 2, 0)
    assert counts["actor_pids"] == sorted(pid for _, pid in set(members))


def die_once(marker):
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return marker.name


def test_lost_work_is_redone(ray_backend, tmp_path):
    assert ray_backend.fit([partial(die_once, tmp_path / "actor")]) == ["actor"]
    assert list(ray_backend.map(die_once, [tmp_path / "task"])) == ["task"]


def test_a_member_that_always_crashes_ends_the_run(ray_backend, monkeypatch):
    monkeypatch.setattr(worker, "RETRIES", 0)
    with pytest.raises(RunError, match="could not redo"):
        ray_backend.fit([partial(os._exit, 1)])


def test_a_signal_handler_is_heard_during_a_long_fit(ray_backend):
    def interrupt(*_):
        raise Interrupted

    before = signal.signal(signal.SIGUSR1, interrupt)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    try:
        with pytest.raises(Interrupted):
            ray_backend.fit([partial(time.sleep, 3600)])
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert ray_backend.fit([int]) == [0]  # not queued behind the abandoned fit


def automatic_choice(_):
    with open_backend("auto", seconds=1e9) as backend:
        return backend.name


def test_auto_stays_in_process_inside_a_task(ray_backend):
    assert list(ray_backend.map(automatic_choice, [0])) == ["local"]


def test_code_that_workers_cannot_import_travels_with_the_call(ray_backend, tmp_path, monkeypatch):
    (tmp_path / "hidden.py").write_text(
        "SHIFT = 5\nclass Add:\n  def go(s, x): return s, x + SHIFT"
    )
    spec = importlib.util.spec_from_file_location("made.up.name", tmp_path / "hidden.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for name in ("made", "made.up", "made.up.name"):
        monkeypatch.setitem(sys.modules, name, module)
    ((instance, value),) = ray_backend.map(module.Add().go, [1])
    assert (type(instance), value) == (module.Add, 6)


def test_large_inputs_are_mapped_and_results_are_owned(ray_backend):
    shared = ray_backend.share(np.zeros(2**18))
    assert not ray_backend.result(ray_backend.submit(lambda X: X.flags.writeable, shared))
    assert next(ray_backend.map(np.zeros, [2**18])).flags.writeable


def test_a_ray_that_the_program_started_is_used_and_left_running(ray_backend, monkeypatch):
    import ray

    assert ray_backend.cpus == 2
    monkeypatch.setattr(session, "_session", None)  # as if raysl had not started it
    with open_backend("auto") as backend:
        assert (backend.name, backend.embedded) == ("ray", False)
        assert list(backend.map(abs, [-2])) == [2]
    session.disconnect()
    assert ray.is_initialized()


def test_a_task_cancelled_inside_an_import_takes_its_worker_along(ray_backend, tmp_path):
    marker = tmp_path / "pid"
    (tmp_path / "slow.py").write_text(
        f"import os, time\nos.symlink(str(os.getpid()), {str(marker)!r})\n"
        "while True: time.sleep(0.01)"
    )
    handle = ray_backend.submit(runpy.run_path, str(tmp_path / "slow.py"))
    while not marker.is_symlink():
        time.sleep(0.02)
    worker = psutil.Process(int(os.readlink(marker)))
    ray_backend.cancel(handle)
    worker.wait(timeout=60)
    assert list(ray_backend.map(abs, [-2])) == [2]


def test_the_host_program_can_still_use_runtime_environments(ray_backend):
    import ray

    assert ray_backend.cpus == 2
    task = ray.remote(runtime_env={"env_vars": {"SET_BY": "ray"}})(lambda: os.environ["SET_BY"])
    assert ray.get(task.remote(), timeout=120) == "ray"


def looked_up(item):
    table, word = item
    return table[word]


def test_what_the_items_of_a_pass_share_travels_once(ray_backend):
    table, other = np.arange(10_000), -np.arange(10_000)
    items = [(other if word == 7 else table, word) for word in range(40)]
    before = ray_backend.counts()["bytes_from_driver"]
    found = list(ray_backend.map(looked_up, items))
    assert found == [-7 if word == 7 else word for word in range(40)]
    assert ray_backend.counts()["bytes_from_driver"] - before < 3 * table.nbytes


def test_passes_that_take_turns_keep_their_own_shared_values(ray_backend):
    passes = [
        ray_backend.map(looked_up, [(table, word) for word in range(40)])
        for table in (np.arange(40), -np.arange(40))
    ]
    assert list(zip(*passes, strict=True)) == [(word, -word) for word in range(40)]
