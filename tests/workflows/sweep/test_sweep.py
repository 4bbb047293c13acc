import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import optuna
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from optuna.storages.journal import JournalFileBackend
from sklearn.datasets import make_friedman1
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import raysl
from raysl.workflows.evaluate import runner
from tests.fixtures.folds import read_rows, read_summary
from tests.fixtures.tables import problem

JOB = """
labeled: table.parquet
target: y
method: cobc
params: {n_estimators: 3, max_iter: 1}
backend: local
evaluate: {folds: 3}
sweep:
  trials: 15
  parallel: 3
  space:
    estimator: {knn: {max_features: {low: 0.2, high: 1.0}}, bayes: {}}
    growth: {low: 3, high: 60, log: true}
"""
X, y, POOL, _, X_TEST, Y_TEST = problem("classification", labeled=60, pool=90)
MODEL = raysl.CoBCClassifier(n_estimators=3, max_iter=1, random_state=0)
SPACE = {"max_features": {"low": 0.2, "high": 1.0}, "growth": [3, 9, 27]}


def write_table(path, X, y):
    pq.write_table(pa.table({f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}), path)


@pytest.fixture
def sweep(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table("table.parquet", np.r_[X, POOL], y.tolist() + [None] * len(POOL))
    Path("job.yaml").write_text(JOB)
    return lambda out, *flags, **more: cli("sweep", "job.yaml", "--out", out, *flags, **more)


@pytest.fixture
def undisturbed(sweep, tmp_path):
    """The trials of the job when nothing interrupts it, worked out once for all tests."""
    folder = tmp_path.parent / "undisturbed"
    if not folder.exists():
        sweep(folder)
    assert "PRUNED" in (folder / "trials.csv").read_text()
    return (folder / "trials.csv").read_text()


def study_in(folder):
    storage = optuna.storages.JournalStorage(JournalFileBackend(f"{folder}/study.journal"))
    return optuna.load_study(study_name=None, storage=storage)


KILLED = """
import os
from raysl.cli.main import main
from raysl.workflows.evaluate import runner

def run_fold(*arguments, run=runner.run_fold):
    if open("run/study.journal").read().count("fold_scores") >= 10:
        os.kill(os.getpid(), 9)
    return run(*arguments)

runner.run_fold = run_fold
main()
"""


def test_a_killed_campaign_resumes_to_the_same_trials(sweep, undisturbed, folds_run):
    folds_run.clear()
    killed = subprocess.run([sys.executable, "-c", KILLED, "sweep", "job.yaml", "--out", "run"])
    assert killed.returncode == -signal.SIGKILL
    finished = [trial.params for trial in study_in("run").trials]
    assert 10 <= len(finished) < 15
    kept = Path("run/folds.jsonl").read_text().splitlines()
    for name in ("study.journal", "folds.jsonl"):
        with open(f"run/{name}", "a") as file:
            file.write('{"op_code":4,"worker_id":"torn')
    os.symlink("study.journal", "run/study.journal.lock")

    sweep("run", "--resume")
    assert Path("run/trials.csv").read_text() == undisturbed
    assert all(trial.state.is_finished() for trial in study_in("run").trials)
    again = [candidate for candidate, _ in folds_run if candidate.name == "trial"]
    assert again and not any(json.loads(candidate.tag) in finished for candidate in again)
    assert not any(f"{c.key}:{fold.name}" in line for c, fold in folds_run for line in kept)


def test_more_trials_continue_a_finished_campaign(sweep, undisturbed, folds_run):
    sweep("run", "--trials", 1)
    sweep("run", "--trials", 11, "--resume")
    assert "Resuming after 11 trials" in sweep("run", "--resume").err
    assert Path("run/trials.csv").read_text() == undisturbed
    best = read_summary("run")["search"]["best"]
    assert raysl.load("run").growth == best["params"]["growth"]
    folds_run.clear()
    sweep("run", "--resume")
    assert not folds_run
    for flags, change in [
        (["--parallel", 2], "parallel was 3 and is now 2"),
        (["--space", "growth=[3]"], "the space of growth was 3 to 60 (log)"),
        (["--set", "max_iter=2"], "the parameter max_iter was 1"),
    ]:
        assert change in sweep("run", "--resume", *flags, status=2).err
    assert "already holds a run" in sweep("run", status=2).err
    assert Path("run/summary.json").exists()


def test_sigterm_and_a_time_limit_lose_nothing(sweep, undisturbed, folds_run, monkeypatch):
    folds_run.before = lambda count: count == 11 and os.kill(os.getpid(), signal.SIGTERM)
    assert "--resume" in sweep("run", status=1).err
    assert len(read_rows("run/trials.csv")) == 3
    folds_run.before, clock = None, time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 900 * (len(folds_run) > 20))
    assert "time limit ended the search" in sweep("run", "--resume", "--time-limit", 1000).out
    assert "trials: 6" in Path("run/job.yaml").read_text()
    assert "time_limit:" not in Path("run/job.yaml").read_text()
    assert Path("run/model.raysl").exists()
    sweep("run", "--resume")
    assert Path("run/trials.csv").read_text() == undisturbed
    assert "No trial finished" in sweep("none", "--time-limit", 0, status=1).err


def test_ray_agrees_with_local(ray_backend):
    options = {"space": SPACE, "trials": 14, "parallel": 4, "folds": 3}
    local = raysl.sweep(MODEL, X, y, POOL, backend="local", **options)
    remote = raysl.sweep(MODEL, X, y, POOL, backend=ray_backend, **options)
    assert remote.trials.equals(local.trials)
    assert "PRUNED" in local.trials["state"].to_pylist()
    assert set(remote.summary["backend"]["task_pids"]) - {os.getpid()}
    probabilities = [found.best_estimator.predict_proba(X_TEST) for found in (local, remote)]
    assert np.array_equal(*probabilities)


def test_large_folds_fan_out_and_the_others_share_one_sample(ray_backend, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "FAN_OUT_ROWS", 20_000)
    pool = np.random.default_rng(0).normal(X.mean(axis=0), 6, (21_000, 6))
    pq.write_table(pa.table(list(pool.T), names=list("abcdef")), tmp_path / "pool.parquet", 7000)
    data = MODEL, X, y, tmp_path / "pool.parquet"
    options = {"space": {"pool_size": [200, "all"]}, "sampler": "grid", "folds": 2}
    remote = raysl.sweep(*data, backend=raysl.RayOptions(cpus=2), **options)
    assert remote.summary["backend"]["folds_fanned_out"] == 4  # with those of the plain fit
    assert remote.summary["backend"]["shards_read"] > 0
    assert remote.trials.equals(raysl.sweep(*data, backend="local", **options).trials)
    cv = raysl.SemiSupervisedKFold(2)
    alone = raysl.CoBCClassifier(**MODEL.get_params() | {"pool_size": 200})
    row = next(row for row in remote.trials.to_pylist() if row["pool_size"] == "200")
    assert row["value"] == cross_val_score(alone, X, y, cv=cv, params={"unlabeled": data[3]}).mean()


def test_pruning_follows_all_but_the_latest_trials_and_stops_the_rest(folds_run):
    options = {"space": SPACE, "sampler": "random", "trials": 12, "parallel": 4, "folds": 4}
    whole = raysl.sweep(MODEL, X, y, POOL, pruner=None, **options)
    scores = np.array([trial.user_attrs["fold_scores"] for trial in whole.study.trials])
    means, expected = scores.cumsum(axis=1) / [1, 2, 3, 4], []
    for number in range(12):
        rivals = [n for n in range(number - 3) if expected[n] == 4]
        bars = np.median(means[rivals], axis=0) if len(rivals) >= 4 else np.zeros(4)
        expected.append(next((k for k in (2, 3) if means[number, k - 1] < bars[k - 1] - 1e-9), 4))
    folds_run.clear()
    pruned = raysl.sweep(MODEL, X, y, POOL, **options)
    assert pruned.trials["folds"].to_pylist() == expected
    assert sum(candidate.name == "trial" for candidate, _ in folds_run) == sum(expected) < 48
    assert sum(pruned.summary["search"]["importances"].values()) == pytest.approx(1)


def test_the_best_trial_is_refitted_and_scored_on_unseen_rows(sweep, cli):
    write_table("test.parquet", X_TEST, Y_TEST)
    printed = sweep("run", "--trials", 3, "--test", "test.parquet").out
    assert "optimistic" in printed and "120 test rows that the search never saw" in printed
    summary, study = read_summary("run"), study_in("run")
    assert summary["search"]["best"]["params"] == study.best_params
    assert summary["comparison"]["entries"][0]["score"] == pytest.approx(study.best_value)
    cli("fit", "run/best.yaml", "--out", "best")
    assert read_summary("best")["scores"]["final"] == summary["scores"]["final"]
    cli("fit", "job.yaml", "--test", "test.parquet", "--out", "defaults")
    assert read_summary("defaults")["scores"]["final"] == summary["scores"]["defaults"]


def test_the_method_is_a_choice_and_the_grid_ends_the_search():
    space = {"method": {"cobc": {"growth": [3, 9]}, "qbc": {"n_queries": [2]}}}
    options = {"sampler": "grid", "trials": 9, "folds": 2, "labeled_fraction": 0.5}
    found = raysl.sweep(MODEL, X, y, space=space, test=(X_TEST, Y_TEST), **options)
    assert sorted(found.trials["method"].to_pylist()) == ["cobc", "cobc", "cobc", "qbc"]
    assert found.summary["search"]["termination_condition"] == "grid"
    assert found.best_estimator._name == found.best_params["method"]
    assert found.summary["labeled_rows"] == pytest.approx(30, abs=2)
    error = 1 - found.best_estimator.score(X_TEST, Y_TEST)
    assert found.summary["scores"]["final"] == pytest.approx(error)


def test_an_active_method_is_refitted_with_the_hidden_labels(tmp_path):
    model = raysl.QBCClassifier(n_estimators=3, max_iter=2, n_queries=4)
    options = {"trials": 2, "folds": 2, "labeled_fraction": 0.3, "out": tmp_path}
    found = raysl.sweep(model, X, y, POOL, space={"strategy": ["margin"]}, **options)
    asked = raysl.load(tmp_path).queried_
    assert asked == found.best_estimator.queried_ and len(set(asked)) == 8 and max(asked) < len(y)


def test_failed_trials_are_recorded_and_the_campaign_goes_on(sweep):
    done = sweep("run", "--space", "growth=[-1, 3]", "--trials", 6)
    rows = read_rows("run/trials.csv")
    assert {(row["growth"], row["state"] == "FAIL") for row in rows} == {
        ("-1", True),
        ("3", False),
        ("", False),
    }
    assert all("growth must be" in row["error"] for row in rows if row["state"] == "FAIL")
    assert "trials failed" in done.err


def test_a_campaign_stops_when_its_first_trials_all_fail(sweep):
    done = sweep("run", "--space", "growth=[-1]", status=2)
    assert "The first 5 trials all failed" in done.err and "growth must be" in done.err
    assert [row["state"] for row in read_rows("run/trials.csv")] == ["COMPLETE"] + ["FAIL"] * 5


def test_members_that_cannot_be_saved_are_refused_before_the_search(sweep):
    member = "estimator=[{class: sklearn.gaussian_process.GaussianProcessClassifier}]"
    assert "--trust" in sweep("run", "--space", member, status=2).err
    assert not Path("run").exists()


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/study.db"
    if not (url := os.environ.get("RAYSL_TEST_POSTGRES")):
        pytest.skip("RAYSL_TEST_POSTGRES names no server: run under .ci/with-postgres")
    return url.replace("postgresql://", "postgresql+psycopg2://")


def test_a_database_holds_the_study(sweep, undisturbed, database, folds_run):
    name = f"study-{time.time_ns()}"
    flags = "--storage", database.replace("+psycopg2", ""), "--study", name
    first_run = sweep("run", *flags, "--trials", 11, "-v")
    assert "already holds a study" in sweep("other", *flags, "--overwrite", status=2).err
    folds_run.clear()
    sweep("elsewhere", *flags, "--resume")  # as when a job's folder was lost
    assert Path("elsewhere/trials.csv").read_text() == undisturbed
    assert sum(candidate.name == "trial" for candidate, _ in folds_run) <= (4 + 2) * 3
    study = optuna.load_study(study_name=name, storage=database)
    assert [t.value for t in study.trials] == [
        float(row["value"]) for row in read_rows("elsewhere/trials.csv")
    ]
    study.enqueue_trial({"growth": 5})
    assert "not written by raysl" in sweep("run", *flags, "--resume", status=2).err
    sweep("run", *flags, "--overwrite", "--trials", 1)
    assert len(optuna.load_study(study_name=name, storage=database).trials) == 1
    if "@" in database:
        password = database.partition("@")[0].rpartition(":")[2]
        wrong = database.replace(password, password + "x")
        refused = sweep("wrong", "--storage", wrong, status=2)
        assert "authentication failed" in refused.err
        files = b"".join(file.read_bytes() for file in Path().glob("*/*"))
        assert (
            password not in first_run.out + first_run.err + refused.err
            and password.encode() not in files
        )


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cr@t-word@/db",
        "me:t-word",
        "x://me:t-word@/",
        "postgresql://me:1/t-word@/db",
    ],
)
def test_a_wrong_url_is_refused_without_its_password(sweep, url):
    assert "t-word" not in sweep("run", "--storage", url, status=2).err


def test_the_journal_of_a_remote_run_is_uploaded(sweep, undisturbed, s3, folds_run):
    folder = s3.folder()
    sweep(folder.uri, "--trials", 4)
    finished = {(candidate.key, fold.name) for candidate, fold in folds_run}
    folds_run.clear()
    sweep(folder.uri, "--resume")
    assert folds_run and not any((c.key, fold.name) in finished for c, fold in folds_run)
    assert (folder / "trials.csv").read_bytes().decode() == undisturbed
    assert not any(s3.secret.encode() in file.read_bytes() for file, _ in folder.entries())
    Path("study.journal").write_bytes((folder / "study.journal").read_bytes())
    assert len(study_in(".").trials) == 15


def test_the_dashboard_reads_the_journal(sweep):
    from wsgiref.util import setup_testing_defaults

    import optuna_dashboard

    sweep("run", "--trials", 3)
    request, statuses = {"PATH_INFO": "/api/studies/0"}, []
    setup_testing_defaults(request)
    application = optuna_dashboard.wsgi(study_in("run")._storage)
    page = b"".join(application(request, lambda status, *_: statuses.append(status)))
    assert statuses == ["200 OK"] and page.count(b'"state": "Complete"') >= 3


@pytest.mark.parametrize(("features", "is_kept"), [(1, True), (6, False)])
def test_the_defaults_are_the_first_trial_and_stay_unless_another_is_ahead(features, is_kept):
    model = raysl.CoBCClassifier(n_estimators=2, max_iter=0, max_features=7 - features)
    options = {"folds": 3, "backend": "local"}
    found = raysl.sweep(model, X, y, space={"max_features": [features]}, sampler="grid", **options)
    defaults = raysl.evaluate(model, X, y, **options).folds.to_pandas()
    assert found.trials["max_features"].to_pylist() == [7 - features, features]
    assert found.trials["value"][0].as_py() == defaults.query("kind == 'method'")["score"].mean()
    assert found.summary["search"]["kept_defaults"] == is_kept
    assert (
        found.best_params
        == {"max_features": 6}
        == {"max_features": found.best_estimator.max_features}
    )
    assert found.best_score == pytest.approx(found.study.best_value)


@pytest.mark.parametrize("evidence", ["cross-validation", "nested", "test"])
def test_a_tuned_method_that_a_plain_fit_beats_says_so_on_three_folds(evidence):
    X, y = make_friedman1(260, 5, random_state=0)
    model = raysl.CoRegRegressor(max_iter=0)
    more = {"nested": {"nested": 2}, "test": {"test": (X[90:], y[90:])}}.get(evidence, {})
    found = raysl.sweep(model, X[:90], y[:90], trials=2, folds=3, backend="local", **more)
    against = found.summary["search"]["against_plain"]
    assert found.summary["verdict"][0].startswith("The campaign lost to a plain fit")
    assert (against["evidence"], against["outcome"]) == (evidence, "worse")
    assert against["interval"][0] < against["gain"] < against["interval"][1] < 0
    assert found.summary["comparison"]["entries"][0]["versus"]["plain"]["outcome"] == "loss"
    if evidence == "test":
        plain = raysl.AutoCommitteeRegressor(random_state=0).fit(X[:90], y[:90])
        rmse = np.sqrt(np.mean((plain.predict(X[90:]) - y[90:]) ** 2))
        assert against["plain"] == pytest.approx(rmse)


def test_a_slow_fold_holds_up_no_later_trial(ray_backend, tmp_path):
    class Waits(KNeighborsClassifier):
        """With one neighbour it ends only once the last trial has begun."""

        def fit(self, X, y):
            if self.n_neighbors == 9:
                (tmp_path / "last").touch()
            is_first = self.n_neighbors == 1 and not (tmp_path / "first").exists()
            (tmp_path / "first").touch() if is_first else None
            deadline = time.monotonic() + 60
            while is_first and not (tmp_path / "last").exists():
                assert time.monotonic() < deadline
                time.sleep(0.05)
            return super().fit(X, y)

    model = raysl.CoBCClassifier(Waits(1), n_estimators=2, max_iter=0)
    space = {"estimator__n_neighbors": list(range(2, 12))}
    found = raysl.sweep(model, X, y, space=space, sampler="grid", folds=2, backend=ray_backend)
    assert "FAIL" not in found.trials["state"].to_pylist() and len(found.trials) == 11
