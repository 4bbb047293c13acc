import os
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import raysl
from raysl.methods import registry
from raysl.workflows.evaluate.statistics import corrected_t_test
from tests.fixtures.folds import read_rows, read_summary
from tests.fixtures.tables import problem

CLASSES = [cls for tasks in registry.methods().values() for cls in tasks.values()]
SMALL = ["--set", "n_estimators=3", "--set", "max_iter=2", "--folds", 2, "--backend", "local"]
DATA = ["--labeled", "labeled.csv", "--target", "digit", "--id", "id", "--out", "run"]
COBC = ["evaluate", *DATA, "--unlabeled", "pool.parquet", "--method", "cobc", *SMALL]


def entries(summary, dataset=0):
    return {entry["name"]: entry for entry in summary["datasets"][dataset]["entries"]}


def cobc(**params):
    return raysl.CoBCClassifier(**{"n_estimators": 3, "max_iter": 2, "random_state": 0} | params)


def test_methods_share_folds_with_their_controls(cli, digits):
    done = cli(*COBC, "--method", "self-training", "--repeats", 2, "--also", "f1_macro")
    rows, found = read_rows("run/folds.csv"), entries(read_summary("run"))
    names = ["cobc", "cobc (labels only)", "self-training", "self-training (labels only)"]
    assert [row["method"] for row in rows] == [n for n in (*names, "baseline") for _ in range(4)]
    assert [row["unlabeled_rows"] for row in rows[:8]] == ["800"] * 4 + ["0"] * 4
    scores = [[float(row["score"]) for row in rows[at : at + 4]] for at in (0, 4)]
    assert found["cobc"]["versus"]["labels_only"]["p"] == corrected_t_test(*scores, 1).p
    assert found["cobc"]["curve"][0] == pytest.approx(found["cobc (labels only)"]["loss"])
    assert found["cobc"]["curve"][-1] == pytest.approx(found["cobc"]["loss"])
    assert np.sum(found["cobc"]["picture"]["confusion"]) == 200
    assert "The pool" in done.out and "f1_macro" in done.out
    cli("evaluate", "run/job.yaml", "--out", "again")
    assert [row["score"] for row in read_rows("again/folds.csv")] == [r["score"] for r in rows]


def test_scores_and_pseudo_labels_match_fits_by_hand():
    X, y, *_ = problem("classification", labeled=150)
    y = np.array(["z", "a", "m"], object)[y]
    found = raysl.evaluate(cobc(), X, y, folds=2, labeled_fraction=0.2, scoring="f1_macro")
    twice, labels, folds = raysl.SemiSupervisedKFold(2).hide_labels(X, y, labeled_fraction=0.2)
    for row, (train, test) in zip(found.folds.to_pylist(), folds, strict=False):
        model = cobc().fit(twice[train], labels[train])
        assert row["score"] == f1_score(y[test], model.predict(X[test]), average="macro")
        picks = {(train[p["row"]] % 150, p["label"]) for p in model.pseudo_labels_.to_pylist()}
        assert row["pseudo_labels_checked"] == len(picks) > 0
        assert row["pseudo_labels_right"] == sum(y[at] == label for at, label in picks)


def test_regression_on_a_frame():
    X, y, *_ = problem("regression", labeled=120)
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=["a", "b", None] * 40)
    model = raysl.CoBCRegressor(n_estimators=3, max_iter=2, pool_size=10, n_centers=5)
    found = raysl.evaluate(model, frame, y, folds=2, labeled_fraction=0.5)
    entry = entries(found.summary)["cobcreg"]
    assert entry["loss"] == -entry["score"] < y.std() * 1.2
    assert entry["pseudo_labels"]["rmse"] > 0
    assert sorted(entry["picture"]["truth"]) == pytest.approx(sorted(y), rel=1e-5)
    assert "RMSE" in repr(found)


@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_every_method_can_be_evaluated(cls):
    X, y, *_ = problem(cls._task, labeled=120)
    views = {"views": [[0, 1, 2], [3, 4, 5]]} if "views" in cls._get_param_names() else {}
    found = raysl.evaluate(cls(**cls._small | views), X, y, folds=2, labeled_fraction=0.4)
    assert found.folds["failure"].to_pylist() == [None] * len(found.folds)
    entry = entries(found.summary)[cls._name]
    assert entry["curve"][-1] == pytest.approx(entry["loss"])


def test_raw_text_has_a_baseline_too():
    X, y = ["red apple pie", "blue sea wave"] * 20, [0, 1] * 10 + [-1] * 20
    model = cobc(estimator=make_pipeline(CountVectorizer(), MultinomialNB()), preprocess=None)
    found = entries(raysl.evaluate(model, X, y, folds=2).summary)
    assert [entry["score"] for entry in found.values()] == [1, 1, 1]


def test_a_class_that_a_fold_lacks_keeps_its_place():
    X, y = np.repeat([[0.0], [10], [20]], [1, 10, 10], axis=0), np.repeat(list("abc"), [1, 10, 10])
    with pytest.warns(raysl.RayslWarning, match="'a', have one labeled row"):
        found = raysl.evaluate(cobc(), X, y, folds=2)
    for entry in entries(found.summary).values():
        assert entry["picture"]["confusion"] == [[0, 1, 0], [0, 10, 0], [0, 0, 10]]
    assert "There are no unlabeled rows" in repr(found)


def test_active_methods_spend_hidden_labels_beside_random_queries():
    X, y, pool, *_ = problem("classification", labeled=120)
    model = raysl.QBCClassifier(n_estimators=3, max_iter=2, n_queries=5)
    found = entries(raysl.evaluate(model, X, y, pool, folds=2, labeled_fraction=0.2).summary)
    for name in ("qbc", "qbc (random queries)"):
        assert np.diff(found[name]["labels_spent"]).tolist() == [5, 5]
        assert len(found[name]["curve"]) == 3
        assert "pseudo_labels" not in found[name]
    assert found["qbc"]["versus"]["random"]["name"] == "qbc (random queries)"
    with pytest.raises(raysl.InputError, match="labeled_fraction"):
        raysl.evaluate(model, X, y, pool)


def test_several_data_sets_are_ranked(cli, digits):
    Path("jobs").mkdir()
    Path("jobs/job.yaml").write_text("""
target: digit
id: id
evaluate:
  labeled_fraction: 0.3
  methods: [cobc, {method: cobc, name: trees, params: {estimator: tree}}]
  datasets: [../labeled.csv, {name: other, labeled: ../test.csv, drop: pixel_20}]
""")
    done = cli("evaluate", "jobs/job.yaml", "--out", "run", *SMALL)
    summary = read_summary("run")
    assert [(d["name"], d["features"]) for d in summary["datasets"]] == [
        ("labeled.csv", 64),
        ("other", 63),
    ]
    ranks, records = summary["across"]["ranks"], summary["across"]["records"]
    assert sum(ranks.values()) == 15 and ranks["cobc"] < ranks["trees"]
    assert list(records["cobc"]) == ["cobc (labels only)", "trees", "baseline"]
    assert sum(records["cobc"]["trees"].values()) == 2
    assert "Average ranks over 2 data sets" in done.out


def test_the_group_column_splits_and_is_no_feature(cli, digits, folds_run):
    frame = pd.read_csv("labeled.csv").assign(writer=np.arange(100) // 10)
    frame.to_csv("labeled.csv", index=False)
    cli(*COBC, "--group", "writer")
    assert read_summary("run")["features"] == 64
    assert all((np.ptp(fold.roles.reshape(10, 10), axis=1) == 0).all() for _, fold in folds_run)


def test_a_failed_fold_is_recorded_and_tried_again_on_resume(cli, digits, folds_run):
    folds_run.before = lambda count: count or folds_run.append(None) or 1 / 0
    assert "cobc failed on 1 of 2 folds: ZeroDivisionError" in cli(*COBC).out
    assert [row["state"] for row in read_rows("run/folds.csv")] == ["FAIL"] + ["COMPLETE"] * 5
    cli(*COBC, "--resume")
    assert len(folds_run) == 7
    assert {row["state"] for row in read_rows("run/folds.csv")} == {"COMPLETE"}


def test_when_every_fold_fails_so_does_the_command(cli, digits, folds_run):
    folds_run.before = lambda count: 1 / 0
    assert "Every fold failed. ZeroDivisionError" in cli(*COBC, status=1).err
    assert not Path("run/summary.json").exists()


def test_sigterm_keeps_finished_folds_and_a_resume_may_add_methods(cli, digits, folds_run):
    folds_run.before = lambda count: count == 4 and os.kill(os.getpid(), signal.SIGTERM)
    assert "--resume" in cli(*COBC, status=1).err
    assert len(read_rows("run/folds.csv")) == 4
    folds_run.before = None
    assert "the seed was 0" in cli(*COBC, "--resume", "--seed", 1, status=2).err
    cli(*COBC, "--resume", "--method", "self-training")
    assert len(folds_run) == len(read_rows("run/folds.csv")) == 10


def test_a_time_limit_compares_what_is_finished(cli, digits, folds_run, monkeypatch):
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 1000 * (len(folds_run) > 3))
    assert "time limit left some folds unfinished" in cli(*COBC, "--time-limit", 900).out
    summary = read_summary("run")
    assert summary["termination_condition"] == "time_limit"
    assert [entry["folds"] for entry in entries(summary).values()] == [1, 1, 1]
    assert "No fold finished" in cli(*COBC, "--time-limit", 0, "--overwrite", status=1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--folds", 1], "folds cannot be 1"),
        (["--folds", 101], "101 folds need 101 distinct labeled rows"),
        (["--labeled-fraction", 0], "labeled_fraction cannot be 0"),
        (["--metric", "acuracy"], "Did you mean 'accuracy'"),
        (["--also", "roc_auc"], "does not suit this target"),
        (["--set", "grwoth=3"], "Did you mean 'growth'"),
        (["--set", "growth=-3"], "growth must be"),
        (["--method", "cobcreg"], "not a classification method"),
        (["--group", "writer"], "writer"),
    ],
)
def test_wrong_settings_are_refused_before_anything_is_written(cli, digits, flags, message):
    assert message in cli(*COBC, *flags, status=2).err
    assert not Path("run").exists()
