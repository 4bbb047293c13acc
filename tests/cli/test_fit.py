import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import raysl

DATA = [
    "--labeled",
    "labeled.csv",
    "--unlabeled",
    "pool.parquet",
    "--target",
    "digit",
    "--id",
    "id",
]
SMALL = ["--method", "cobc", "--set", "n_estimators=3", "--set", "max_iter=3"]
FIT = ["fit", *DATA, *SMALL]


def summary(run):
    return json.loads((run / "summary.json").read_text())


def test_writes_a_whole_run_folder(cli, digits):
    done = cli(*FIT, "--test", "test.csv", "--metric", "f1_macro", "--out", "run")
    run, facts = digits / "run", summary(digits / "run")
    assert (facts["labeled_rows"], facts["unlabeled_rows"], facts["features"]) == (100, 800, 64)
    history = [json.loads(line) for line in (run / "history.jsonl").read_text().splitlines()]
    assert [record["round"] for record in history] == [1, 2, 3]

    picks, pool = pd.read_parquet(run / "pseudo_labels.parquet"), pd.read_parquet("pool.parquet")
    assert len(picks) == facts["pseudo_labeled_rows"] > 0
    assert picks["id"].tolist() == pool["id"][picks["row"]].tolist()

    test, scores = pd.read_csv("test.csv"), facts["scores"]
    error = np.mean(raysl.load(run).predict(test) != test["digit"])
    assert scores["final"] == history[-1]["test_error"] == pytest.approx(error)
    assert scores["labels_only"] == facts["initial"]["test_error"]
    assert scores["gain_interval"][0] <= scores["gain"] <= scores["gain_interval"][1]
    assert 0.5 < scores["chosen"]["final"] <= 1
    assert f"{error:.2%}" in done.out
    assert "round 3/3" in done.err
    assert "round 3/3" not in done.out


def test_the_saved_job_gives_the_same_model_from_anywhere(cli, digits, monkeypatch):
    cli(*FIT, "--seed", "4", "--out", "run")
    monkeypatch.chdir(digits.parent)
    assert cli("fit", digits / "run/job.yaml", "--out", digits / "again", "-q").err == ""
    assert (digits / "run/model.raysl").read_bytes() == (digits / "again/model.raysl").read_bytes()


def test_a_cut_run_records_what_was_finished_and_can_be_continued(cli, digits, rounds_run):
    cli(*FIT, "--time-limit", "0", "--out", "cut")
    assert summary(digits / "cut")["termination_condition"] == "time_limit"
    cli("fit", "cut/job.yaml", "--out", "again")
    assert (digits / "cut/model.raysl").read_bytes() == (digits / "again/model.raysl").read_bytes()
    rounds_run.clear()
    cli(*FIT, "--out", "cut", "--resume")
    assert rounds_run == list(range(1, raysl.load("cut").n_iter_ + 1)) != []
    cli(*FIT, "--out", "whole", "--resume")
    assert (digits / "cut/model.raysl").read_bytes() == (digits / "whole/model.raysl").read_bytes()


def test_a_refused_command_leaves_the_run_as_it_was(cli, digits):
    cli(*FIT, "--out", "run")
    before = {path: path.read_bytes() for path in (digits / "run").glob("[!.]*")}
    assert "--overwrite" in cli(*FIT, "--out", "run", status=2).err
    assert "seed was 0" in cli(*FIT, "--out", "run", "--resume", "--seed", "1", status=2).err
    cli(*FIT, "--out", "run", "--overwrite", "--set", "growth=-1", status=2)
    assert {path: path.read_bytes() for path in (digits / "run").glob("[!.]*")} == before


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--labeled", "absent.csv"], "absent.csv"),
        (["--unlabeled", "absent/"], "absent"),
        (["--target", "digt"], "Did you mean 'digit'"),
        (["--method", "cobd"], "Did you mean 'cobc'"),
        (["--set", "grwth=3"], "Did you mean 'growth'"),
        (["--set", "growth"], "NAME=VALUE"),
        (["--task", "regression"], "not a regression method"),
        (["--metric", "acuracy"], "Did you mean 'accuracy'"),
        (["--set", "estimator={class: sklearn.neural_network.MLPClassifier}"], "--trust"),
        (["--method", "qbc"], "needs an oracle"),
    ],
)
def test_wrong_input_gets_one_message_before_any_work(cli, digits, more, message):
    target = FIT.index("--target")
    usual = [*FIT[:target], *FIT[target + 2 :]] if "--target" in more else FIT
    done = cli(*usual, *more, "--out", "run", status=2)
    assert message in done.err.splitlines()[-1]
    assert not (digits / "run").exists()


def test_minus_one_in_a_file_is_never_guessed_at(cli, digits):
    table = pd.read_csv("labeled.csv")
    table.loc[60:, "digit"] = -1
    table.to_csv("marked.csv", index=False)
    fit = ["fit", "--labeled", "marked.csv", "--target", "digit", "--id", "id", *SMALL]
    assert "--missing-label=-1" in cli(*fit, "--out", "run", status=2).err
    cli(*fit, "--out", "marks", "--missing-label", "-1")
    assert summary(digits / "marks")["unlabeled_rows"] == 40
    cli(*fit, "--out", "class", "--missing-label", "")
    assert -1 in summary(digits / "class")["classes"]
    cli("fit", "class/job.yaml", "--out", "again")


def test_inspect_and_methods(cli, digits):
    cli(*FIT, "--out", "run")
    facts = json.loads(cli("inspect", "run", "--json").out)
    assert (facts["method"], facts["n_iter"], facts["classes"]) == ("cobc", 3, list(range(10)))
    assert "n_estimators=3" in cli("inspect", "run/model.raysl").out
    assert "labeled.csv" in cli("inspect", "labeled.csv", status=2).err
    assert "CoBCRegressor" in cli("methods").out
    assert "pool_size" in cli("methods", "cobc").out


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "raysl", "--help"],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "submit" in done.stdout
    assert not imported & {"numpy", "pyarrow", "sklearn", "ray", "numba", "pydantic", "rich"}
