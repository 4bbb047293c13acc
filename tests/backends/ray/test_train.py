"""``train`` and strands, on the embedded Ray."""

import os
import signal
import time
from concurrent.futures import CancelledError
from functools import partial

import psutil
import pytest

from raysl.backends.ray import worker
from raysl.core.errors import OutOfTime, RunError


class Rows:
    def __init__(self, folder=None):
        self.folder, self.uses = folder, 0


def use(rows, item):
    rows.uses += 1
    return item, os.getpid(), rows.uses


def die_once(rows, item):
    if item == 2 and not (rows.folder / "died").exists():
        (rows.folder / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return item


def meet(rows, name):
    """Ends only if the other call runs at the same time."""
    (rows.folder / name).touch()
    deadline = time.monotonic() + 60
    while len(os.listdir(rows.folder)) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return name


def hang(rows, _):
    (rows.folder / str(os.getpid())).touch()
    time.sleep(900)


def test_actors_keep_the_rows_and_results_come_in_order(ray_backend):
    items, pids, uses = zip(*ray_backend.train(use, Rows(), range(9)), strict=True)
    assert items == tuple(range(9))
    assert len(set(pids)) == uses.count(1) == 2
    assert ray_backend.train(use, Rows(), []) == []


def test_strands_train_side_by_side(ray_backend, tmp_path):
    def train(*args):
        return ray_backend.strands.begin(partial(ray_backend.train, *args))

    pair = [train(meet, Rows(tmp_path), [name]) for name in "ab"]
    more = [train(lambda _, item: -item, Rows(), range(count)) for count in range(5)]
    total = ray_backend.strands.begin(lambda: sum(ray_backend.map(abs, more[4].result())))
    assert total.result() == 6
    assert [strand.result() for strand in pair] == [["a"], ["b"]]
    assert [strand.result() for strand in more] == [[0, -1, -2, -3][:n] for n in range(5)]


def test_an_exception_ends_only_its_own_strand_and_no_actor(ray_backend):
    def pids():
        return {pid for _, pid, _ in ray_backend.train(use, Rows(), range(4))}

    before = pids()
    failing = partial(ray_backend.train, lambda _, item: {0: 0}[item], Rows(), range(4))
    strands = [ray_backend.strands.begin(call) for call in (failing, pids)]
    with pytest.raises(KeyError, match="1"):  # the first in order, as in process
        strands[0].result()
    assert strands[1].result() <= pids() == before


def test_a_call_whose_actor_is_killed_is_redone(ray_backend, tmp_path):
    assert ray_backend.train(die_once, Rows(tmp_path), range(6)) == list(range(6))
    assert (tmp_path / "died").exists()


def test_a_call_that_always_crashes_ends_the_run(ray_backend, monkeypatch):
    monkeypatch.setattr(worker, "RETRIES", 0)
    with pytest.raises(RunError, match="could not redo"):
        ray_backend.train(lambda *_: os._exit(1), Rows(), [0])


def test_a_cancelled_strand_frees_its_actors(ray_backend, tmp_path):
    strands = ray_backend.strands
    stuck = strands.begin(partial(ray_backend.train, hang, Rows(tmp_path), range(5)))
    behind = strands.begin(partial(ray_backend.train, lambda _, item: item, Rows(), [7]))
    strands.wait(lambda: len(os.listdir(tmp_path)) == 2)
    hanging = [psutil.Process(int(pid)) for pid in os.listdir(tmp_path)]
    stuck.cancel()
    with pytest.raises(CancelledError):
        stuck.result()
    assert behind.result() == [7]
    assert not psutil.wait_procs(hanging, timeout=30)[1]
    assert len(os.listdir(tmp_path)) == 2  # its queued calls never ran


def test_a_call_that_cannot_start_takes_no_actor_for_good(ray_backend, monkeypatch):
    def late(_):
        raise OutOfTime("while waiting for a worker")

    def items():
        yield 0
        raise OutOfTime("between two items")

    with monkeypatch.context() as patch, pytest.raises(OutOfTime):
        patch.setattr(ray_backend.nodes, "actor", late)
        ray_backend.train(use, Rows(), range(3))
    with pytest.raises(OutOfTime):
        ray_backend.train(lambda *_: time.sleep(900), Rows(), items())
    assert not ray_backend._calls._busy_slots
    assert not ray_backend._calls._for_actors
