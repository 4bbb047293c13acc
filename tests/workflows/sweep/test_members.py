"""The default campaign, which searches members for `auto`."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import raysl
from raysl.methods.auto.members.settings import SETTINGS, TURNS
from raysl.methods.em import method as em
from tests.fixtures.folds import read_rows, read_summary

FLAGS = "--labeled labeled.csv --unlabeled pool.csv --target y --backend local --trials 12"
COMMAND = ["sweep", *FLAGS.split(), "--set", "n_estimators=10", "--set", "max_iter=1"]


def rings(count, seed):
    """Classes by the size of a small difference between two columns that move together."""
    rng = np.random.default_rng(seed)
    common, apart = rng.normal(size=(2, count))
    X = np.c_[common, common + 0.05 * apart, rng.normal(size=(count, 2))]
    return X, (np.abs(apart) > 0.67).astype(int)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, count, seed in ("labeled", 90, 0), ("pool", 150, 1), ("test", 500, 2):
        X, y = rings(count, seed)
        table = pd.DataFrame(X).add_prefix("x")
        (table if name == "pool" else table.assign(y=y)).to_csv(f"{name}.csv", index=False)


def probabilities(run):
    return raysl.load(run).predict_proba(pd.read_csv("test.csv"))


def test_it_beats_a_plain_fit_and_best_yaml_gives_the_same_model(cli, files):
    printed = cli(*COMMAND, "--test", "test.csv", "--out", "run").out
    summary = read_summary("run")
    search = summary["search"]
    assert "The campaign beat a plain fit." in printed and not search["kept_defaults"]
    assert sum(member["weight"] for member in search["committee"]) == pytest.approx(1)
    assert any(member["trial"] is not None for member in search["committee"])
    seconds = [point["seconds"] for point in search["gain_curve"]]
    assert seconds == sorted(seconds) and search["gain_curve"][-1]["gain"] > 0
    assert "Gain against CPU time" in Path("run/report.html").read_text()
    assert len({row["member"] for row in read_rows("run/trials.csv")}) > 6

    cli("fit", "run/best.yaml", "--out", "again")
    np.testing.assert_array_equal(probabilities("again"), probabilities("run"))
    plain = [word for word in COMMAND[1:] if word not in ("--trials", "12")]
    cli("fit", *plain, "--test", "test.csv", "--out", "plain")
    assert read_summary("plain")["scores"]["final"] == search["against_plain"]["plain"]


KILLED = """
import os
from raysl.cli.main import main
from raysl.workflows.sweep.study import Store

def add(store, trial, add=Store.add):
    os.kill(os.getpid(), 9) if len(store.trials) == 7 else add(store, trial)

Store.add = add
main()
"""


@pytest.mark.slow
def test_a_killed_campaign_resumes_to_the_same_committee_and_ray_agrees(cli, files, ray_backend):
    killed = subprocess.run([sys.executable, "-c", KILLED, *COMMAND, "--out", "run"])
    assert killed.returncode == -signal.SIGKILL
    cli(*COMMAND, "--out", "run", "--resume")
    assert read_summary("run")["search"]["folds_run"] == 4 * 5
    labeled = pd.read_csv("labeled.csv")
    model = raysl.AutoCommitteeClassifier(n_estimators=10, max_iter=1)
    data = labeled.drop(columns="y"), labeled["y"], pd.read_csv("pool.csv")
    found = raysl.sweep(model, *data, trials=12, backend=ray_backend)
    assert found.best_params == read_summary("run")["search"]["params"] != {"members": None}
    assert found.summary["backend"]["actor_pids"]
    remote = found.best_estimator.predict_proba(pd.read_csv("test.csv"))
    np.testing.assert_allclose(remote, probabilities("run"), atol=1e-6)


def test_it_keeps_the_plain_fit_where_no_member_helps():
    X = np.random.default_rng(0).normal(size=(60, 3))
    model = raysl.AutoCommitteeRegressor(n_estimators=5, random_state=0)
    found = raysl.sweep(model, X, X @ [1.0, 2, 3], trials=3, folds=3, repeats=2, nested=2)
    assert found.best_params == {"members": None} and "did not beat" in repr(found)
    assert set(found.trials["folds"].to_pylist()) == {6} and found.summary["nested"]["folds"] == 2
    expected = model.fit(X, X @ [1.0, 2, 3]).predict(X + 1)
    np.testing.assert_array_equal(found.best_estimator.predict(X + 1), expected)


def test_a_time_limit_that_ends_the_plain_fit_still_saves_it(cli, files):
    assert "time limit" in cli(*COMMAND, "--out", "run", "--time-limit", 0).out
    assert raysl.load("run").n_iter_ == 0


@pytest.mark.parametrize("shape", ["classes", "values", "words"])
def test_every_kind_of_member_is_tried_and_can_be_saved(shape, tmp_path, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(1_050) % 3
    y[0] = 3  # a class that one fold lacks
    X = rng.exponential(size=(len(y), 4)) + y[:, None]
    if shape == "words":
        X = sparse.csr_array(rng.poisson(0.05 + 0.5 * (np.arange(320) % 4 == y[:, None])) * 1.0)
    kind = raysl.AutoCommitteeRegressor if shape == "values" else raysl.AutoCommitteeClassifier
    y = y + rng.random(len(y)) * (shape == "values") if shape == "values" else y
    members = [
        {"member": name} for name in SETTINGS if shape != "values" or name in FOR_VALUES.split()
    ]
    passes = []
    monkeypatch.setattr(em, "_expect", lambda *a, f=em._expect: passes.append(1) or f(*a))
    model = kind(n_estimators=3, pool_size=1_000, random_state=0, backend="local")
    data = X[:30], y[:30], X[30:]
    model.fit(*data)
    of_plain = len(passes)
    found = raysl.sweep(model, *data, trials=len(TURNS), folds=5, out=tmp_path, backend="local")
    assert set(found.trials["state"].to_pylist()) == {"COMPLETE"}
    assert set(found.trials["member"].to_pylist()) == {member["member"] for member in members}
    if shape != "values":  # two trials of EM share their passes, and a chosen one is fitted again
        assert found.trials["member"].to_pylist().count("em") == 2
        chosen = sum(member["member"] == "em" for member in found.best_params["members"] or ())
        assert len(passes) - of_plain <= (2 + chosen) * of_plain
    np.testing.assert_array_equal(raysl.load(tmp_path).predict(X), found.best_estimator.predict(X))


FOR_VALUES = "gaussian-process kernel-ridge svm linear network trees boosting cobc graph"


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("svm", "must be a list"),
        ([{"member": "svn"}], "Did you mean 'svm'"),
        ([{"member": "svm", "penalti": 1}], "Did you mean 'penalty'"),
        ([{"member": "svm", "penalty": -1}], "penalty of the member svm must be a number from"),
    ],
)
def test_a_wrong_member_is_named(members, message):
    with pytest.raises(raysl.InputError, match=message):
        raysl.AutoCommitteeClassifier(members=members).fit(*rings(20, 0))
