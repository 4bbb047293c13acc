"""The driver is killed, stopped or out of disk in mid-run, and then resumed."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import raysl
from raysl.io.locations import Location
from tests.fixtures.tables import digits_table

FIT = [
    *("fit", "--labeled", "labeled.csv", "--unlabeled", "pool.parquet", "--target", "digit"),
    *("--id", "id", "--method", "cobc", "--set", "n_estimators=3", "--set", "max_iter=6"),
]


@contextmanager
def in_trouble(trouble, name, *words):
    command = [sys.executable, Path(__file__).with_name("stalling.py"), trouble, name, *words]
    pipe, env = subprocess.PIPE, os.environ | {"TMPDIR": os.getcwd()}  # a killed run leaves files
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=env) as driver:
        try:
            if trouble == "stall":
                assert driver.stdout.readline() == "stalled\n", driver.stderr.read()
            yield driver
        finally:
            driver.kill()


def assert_resumes(cli, rounds_run, run):
    """Three checkpoints were whole: those of the labels alone and of two rounds."""
    assert not (run / "summary.json").exists()
    assert not (run / "model.raysl").exists()
    assert "Resuming after round 2" in cli(*FIT, "--out", run.uri, "--resume").err
    assert rounds_run == [3, 4, 5, 6]
    cli(*FIT, "--out", "undisturbed")
    undisturbed = Location.of("undisturbed")
    for name in ("model.raysl", "pseudo_labels.parquet"):
        assert (run / name).read_bytes() == (undisturbed / name).read_bytes()
    history = (run / "history.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["round"] for line in history] == [1, 2, 3, 4, 5, 6]
    assert [f.name for f, _ in run.entries()] == [f.name for f, _ in undisturbed.entries()]


def test_sigkill_on_ray(cli, digits, rounds_run):
    with in_trouble("stall", "checkpoint.raysl", *FIT, "--out", "run", "--cpus", "2") as driver:
        assert "in use" in cli(*FIT, "--out", "run", "--resume", status=2).err
        started = psutil.Process(driver.pid).children(recursive=True)
        assert any("raylet" in process.name() for process in started)
    assert_resumes(cli, rounds_run, Location.of("run"))
    _, left = psutil.wait_procs(started, timeout=0)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)


@pytest.mark.slow
def test_sigkill_of_auto_with_a_candidate_that_has_no_array_form(cli, digits, rounds_run):
    mine = "candidates={mine: {class: sklearn.ensemble.AdaBoostClassifier}}"
    auto = [*FIT[: FIT.index("--method")], "--set", mine, "--set", "n_estimators=5", "--trust"]
    with in_trouble("stall", "checkpoint.raysl", *auto, "--out", "run"):
        pass
    resumed = cli(*auto, "--out", "run", "--resume", "--backend", "ray")
    assert "Resuming after round 2" in resumed.err
    assert rounds_run[0] == 3
    cli(*auto, "--out", "undisturbed")
    models = [raysl.load(run, trust=True) for run in ("run", "undisturbed")]
    assert models[0].selection_ == models[1].selection_
    assert "mine (yours)" in [candidate["name"] for candidate in models[0].selection_["candidates"]]
    np.testing.assert_array_equal(*(model.predict_proba(digits_table()) for model in models))


def test_sigkill_with_the_run_on_s3(cli, digits, rounds_run, s3):
    run = s3.folder()
    with in_trouble("stall", "checkpoint.raysl", *FIT, "--out", run.uri):
        pass
    assert_resumes(cli, rounds_run, run)
    assert not any(s3.secret.encode() in file.read_bytes() for file, _ in run.entries())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_stops_cleanly(cli, digits, rounds_run, number):
    with in_trouble("stall", "checkpoint.raysl", *FIT, "--out", "run") as driver:
        driver.send_signal(number)
        stderr = driver.communicate()[1]
    assert driver.returncode == 1
    assert "--resume" in stderr
    assert "Traceback" not in stderr
    assert [path.name for path in (digits / "run").glob(".*")] == [".raysl-run.json"]
    assert_resumes(cli, rounds_run, Location.of("run"))


def test_a_full_disk_keeps_the_last_checkpoint(cli, digits, rounds_run):
    with in_trouble("full", "checkpoint.raysl", *FIT, "--out", "run") as driver:
        stderr = driver.communicate()[1]
    assert driver.returncode == 1
    assert "checkpoint.raysl: the disk is full" in stderr
    assert "Traceback" not in stderr
    assert_resumes(cli, rounds_run, Location.of("run"))


def test_sigkill_of_a_prediction(cli, digits):
    cli(*FIT, "--out", "run")
    pq.write_table(pa.concat_tables([digits_table()] * 4), "new.parquet")
    predict = ["predict", "run", "new.parquet", "--backend", "local", "--out"]
    with in_trouble("stall", ".part", *predict, "resumed.csv"):
        pass
    assert not (digits / "resumed.csv").exists()
    assert "Resuming" in cli(*predict, "resumed.csv", "--resume").err
    cli(*predict, "undisturbed.csv")
    assert (digits / "resumed.csv").read_bytes() == (digits / "undisturbed.csv").read_bytes()
    assert not list(digits.glob(".*"))
