"""Commands that were stopped under a release resume, with the work that still holds."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.release.cases import COMMANDS, TEXT_COMMANDS


@pytest.fixture(autouse=True)
def stopped(release, tmp_path, monkeypatch):
    copy = shutil.copytree(release / "stopped", tmp_path / "copy", copy_function=shutil.copyfile)
    shutil.copytree(release / "results", copy / "results")
    monkeypatch.chdir(copy)


def in_subprocess(*arguments):
    done = subprocess.run([sys.executable, "-m", "raysl", *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stderr.decode()


def assert_same(file, result):
    """Later releases may add columns."""
    expected = pd.read_csv(f"results/{result}").drop(columns="seconds", errors="ignore")
    pd.testing.assert_frame_equal(pd.read_csv(file)[expected.columns], expected, atol=1e-4)


def fold_seconds(run):
    """The time that each finished fold took, which a fold that ran again would not repeat."""
    values = [json.loads(line)[1] for line in Path(run, "folds.jsonl").read_text().splitlines()]
    return [value["seconds"] for value in values if isinstance(value, dict) and "seconds" in value]


def reported_seconds(run):
    return [float(text) for text in pd.read_csv(f"{run}/folds.csv", dtype=str)["seconds"]]


def test_fit_resumes_and_predicts_in_a_subprocess():
    assert "Resuming after round 2" in in_subprocess(*COMMANDS["fit"], "--resume")
    in_subprocess("predict", "fit", "second.csv", "--probabilities", "--out", "fit.csv")
    assert_same("fit.csv", "fit.csv")


def test_predict_resumes(cli):
    assert "Resuming" in cli(*COMMANDS["predict"], "--resume").err
    assert_same("predictions.csv", "predictions.csv")


def test_predict_keeps_finished_parts(cli):
    (part,) = Path().glob(".predictions.csv*/1.part")
    part.write_text(part.read_text().replace("ant", "ANT"))
    cli(*COMMANDS["predict"], "--resume")
    assert "ANT" in set(pd.read_csv("predictions.csv")["prediction"])


def test_evaluate_resumes_and_keeps_finished_folds(cli):
    before = fold_seconds("evaluate")
    cli(*COMMANDS["evaluate"], "--resume")
    assert_same("evaluate/folds.csv", "folds.csv")
    assert set() < set(before) < set(reported_seconds("evaluate"))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_only_folds_of_methods_that_have_changed_run_again(task, cli):
    before = fold_seconds(task)
    done = cli("evaluate", f"{task}.yaml", "--out", task, "--resume")
    folds = pd.read_csv(f"{task}/folds.csv")
    again = folds[~pd.Series(reported_seconds(task)).isin(before)]
    assert {"auto"} <= {name.split()[0] for name in again["method"]} <= {"auto", "s3vm"}
    assert "earlier release" in done.err


@pytest.mark.parametrize("release", ["f2e63d8"], indirect=True)
@pytest.mark.parametrize("name", TEXT_COMMANDS)
@pytest.mark.slow
def test_runs_on_text_go_on_or_say_that_they_start_again(name, cli, rounds_run):
    told = cli(*TEXT_COMMANDS[name], "--resume").err
    assert ("Resuming after round 2" if name == "em-fit" else "earlier release") in told
    if name.endswith("fit"):
        assert rounds_run[0] == (3 if name == "em-fit" else 0)
    cli(*TEXT_COMMANDS[name], "--out", "fresh")
    if name.endswith("fit"):
        assert Path(name, "model.raysl").read_bytes() == Path("fresh/model.raysl").read_bytes()
    elif name.endswith("sweep"):  # its finished trials stay in the study
        assert len(pd.read_csv(f"{name}/trials.csv")) == 2
    else:
        resumed, fresh = (pd.read_csv(f"{run}/folds.csv")["score"] for run in (name, "fresh"))
        assert resumed.tolist() == fresh.tolist()


def test_sweep_resumes_and_keeps_finished_folds(cli):
    before = fold_seconds("sweep")
    cli(*COMMANDS["sweep"], "--resume")
    assert_same("sweep/trials.csv", "trials.csv")
    assert set() < set(before) < set(reported_seconds("sweep"))
    cli("predict", "sweep", "second.csv", "--probabilities", "--out", "sweep.csv")
    assert_same("sweep.csv", "sweep.csv")
