"""Actors, task workers and nodes are killed in mid-round, and members raise."""

import os
import signal
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysl
from raysl import RayOptions
from raysl.backends.local import LocalBackend
from raysl.backends.open import open_backend
from raysl.engine.loop import Control
from raysl.learners.names import make_learner
from raysl.methods.setup.training import prepare
from tests.fixtures.tables import problem

X, Y, POOL, _, TEST, _ = problem("classification", pool=60_000)
MEMBERS, GROWTH = 4, 3
AFTER_TWO_ROUNDS = len(Y) + 2 * MEMBERS * GROWTH


class OddError(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")


@dataclass(frozen=True)
class Trap:
    """Holds the first worker that reaches ``stage`` in mid-run, and says which it is."""

    folder: Path
    stage: str | None = None
    raises: bool = False

    def __call__(self, stage, rows):
        if stage != self.stage or rows < AFTER_TWO_ROUNDS:
            return
        if self.raises:
            raise OddError(7, "no good")
        try:
            (self.folder / "sprung").mkdir()
        except FileExistsError:
            return
        import ray

        context = ray.get_runtime_context()
        role = "actor" if context.get_actor_id() else "task"
        (self.folder / "draft").write_text(f"{role} {os.getpid()} {context.get_node_id()}")
        (self.folder / "draft").rename(self.folder / "caught")
        time.sleep(900)


@dataclass(frozen=True)
class TrappedLearner:
    trap: Trap
    storable = False

    def fit(self, X, y, **options):
        self.trap("fit", len(y))
        fitted = make_learner("bayes", "classification").fit(X, y, **options)
        return TrappedPredictor(fitted, self.trap, len(y))


@dataclass(frozen=True)
class TrappedPredictor:
    fitted: object
    trap: Trap
    rows: int

    def predict(self, X):
        if len(X) > 1000:  # the pool, and not the rows that the driver itself looks at
            self.trap("score", self.rows)
        return self.fitted.predict(X)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    path = tmp_path_factory.mktemp("pool") / "pool.parquet"
    pd.DataFrame(POOL).rename(columns=str).to_parquet(path, row_group_size=7500)
    return path


def fit(pool, trap, backend):
    """Whole scans, so that kept shards are lost with their node too."""
    model = raysl.CoBCClassifier(
        TrappedLearner(trap),
        n_estimators=MEMBERS,
        growth=GROWTH,
        pool_size="all",
        max_iter=4,
        backend=backend,
        random_state=0,
    )
    return model.fit(X, Y, unlabeled=pool)


@contextmanager
def killing(folder, kill):
    """Calls ``kill(pid, node)`` on whoever is caught, and yields the roles of the victims."""
    victims, done = [], threading.Event()

    def watch():
        while not done.wait(0.02):
            if (folder / "caught").exists():
                role, pid, node = (folder / "caught").read_text().split()
                victims.append(role)
                return kill(int(pid), node)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield victims
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize(
    ("stage", "role", "whole_node"),
    [("fit", "actor", False), ("score", "task", False), ("score", "task", True)],
    ids=["actor", "task worker", "node"],
)
def test_a_loss_changes_nothing(ray_cluster, pool, tmp_path, stage, role, whole_node):
    def kill(pid, node):
        ray_cluster.kill_worker(node) if whole_node else os.kill(pid, signal.SIGKILL)

    with killing(tmp_path, kill) as victims:
        model = fit(pool, Trap(tmp_path, stage), RayOptions(address=ray_cluster.address))
    undisturbed = fit(pool, Trap(tmp_path), "local")
    assert victims == [role]
    assert len(model.pseudo_labels_) == 4 * MEMBERS * GROWTH
    assert model.pseudo_labels_ == undisturbed.pseudo_labels_
    assert model.history_ == undisturbed.history_
    assert np.array_equal(model.predict_proba(TEST), undisturbed.predict_proba(TEST))


@pytest.mark.parametrize("on_ray", [False, True])
@pytest.mark.parametrize(("stage", "round"), [("fit", 2), ("score", 3)])
def test_a_members_exception_arrives_as_itself(request, pool, tmp_path, on_ray, stage, round):
    backend = RayOptions(request.getfixturevalue("ray_cluster").address) if on_ray else "local"
    with pytest.raises(OddError, match="7: no good") as error:
        fit(pool, Trap(tmp_path, stage, raises=True), backend)
    notes = " ".join(error.value.__notes__)
    assert type(error.value) is OddError
    assert "member 0" in notes
    assert f"round {round}" in notes


def trapped_copy(trap, X):
    if np.isin(X[:, 0], trap.late).any():
        trap.trap("pass", AFTER_TWO_ROUNDS)
    return X


@dataclass(frozen=True)
class LateTrap:
    trap: Trap
    late: np.ndarray  # a value from the last shard, so that others' results are waiting


@pytest.mark.parametrize(
    "model", [raysl.GraphClassifier(max_nodes=5000), raysl.EMClassifier(max_iter=2)], ids=repr
)
@pytest.mark.slow
def test_a_node_lost_in_mid_pass_changes_nothing(ray_cluster, pool, tmp_path, monkeypatch, model):
    def fitted(stage, backend):
        monkeypatch.setenv("RAYSL_CACHE", str(tmp_path / str(stage)))
        data = prepare(model.set_params(backend=backend, random_state=0), X, Y, pool)
        trap = LateTrap(Trap(tmp_path, stage), data.encoder.transform(POOL[-1:])[:, 0])
        encoded = data.encoded_pool()
        # So that the first task to meet the trap is in a pass.
        encoded.raw_sample(encoded.sample_size(0), LocalBackend(), None)
        encoded.transform = lambda rows: trapped_copy(trap, data.encoder.transform(rows))
        with monkeypatch.context() as patch:
            patch.setattr(type(data), "encoded_pool", lambda _: encoded)
            model._train(data, Control())
        return model.predict_proba(TEST)

    ray_cluster.add_worker()
    with killing(tmp_path, lambda pid, node: ray_cluster.kill_worker(node)) as victims:
        disturbed = fitted("pass", RayOptions(address=ray_cluster.address))
    assert victims == ["task"]
    assert np.array_equal(disturbed, fitted(None, "local"))


def test_a_node_lost_while_strands_train_costs_only_its_calls(ray_cluster, tmp_path):
    def trapped(trap, item):
        trap("fit", AFTER_TWO_ROUNDS)
        return item

    trap, kill = Trap(tmp_path, "fit"), ray_cluster.kill_worker
    ray_cluster.add_worker()
    with (
        open_backend(RayOptions(address=ray_cluster.address)) as backend,
        killing(tmp_path, lambda pid, node: kill(node)) as victims,
    ):
        calls = [partial(backend.train, trapped, trap, word) for word in ("abcd", "efg")]
        strands = list(map(backend.strands.begin, calls))
        assert ["".join(strand.result()) for strand in strands] == ["abcd", "efg"]
    assert victims == ["actor"]
