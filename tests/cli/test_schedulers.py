"""--json, and repeating a finished command. Those for clusters are in test_submit.py."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raysl.cli.main import CLUSTER_COMMANDS, COMMANDS

DATA = "--labeled labeled.csv --unlabeled pool.parquet --target y --id id --backend local"
FIT = f"fit {DATA} --method em --set max_iter=1"
CALIBRATE = "calibrate run test.csv --checked test.csv --coverage 0.9 --out sure"
COMMON = {"written": list, "counts": dict, "verdict": list, "warnings": list, "cut_short": bool}


def parsed(text):
    found = json.loads(text, parse_constant=pytest.fail)
    assert {name: type(found[name]) for name in COMMON} == COMMON
    return found


@pytest.fixture
def run(cli):
    return lambda words, status=0: parsed(cli(*words.split(), "--json", status=status).out)


@pytest.fixture
def rows(tmp_path, monkeypatch):
    """Two classes far apart, and a value that is linear in the columns."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    table = pd.DataFrame(rng.normal(size=(400, 2)) + 9 * y[:, None], columns=["a", "b"])
    table = table.assign(id=[f"r{n}" for n in range(400)], y=np.array(["no", "yes"])[y])
    table[:30].to_csv("labeled.csv", index=False)
    table[100:200].to_csv("test.csv", index=False)
    table[200:].drop(columns="y").to_parquet("pool.parquet", index=False)
    return table


def test_every_command_prints_one_object_and_can_be_repeated(run, rows, monkeypatch):
    monkeypatch.setattr("raysl.workflows.embed.embed_files", lambda *_: 200)  # needs a model
    resumed = [
        f"{FIT} --test test.csv --out run",
        CALIBRATE,
        "predict sure test.csv --out p.csv",
        f"evaluate {DATA} --method em --folds 2 --out scores",
        f"sweep {DATA} --method em --space max_iter=[0,1] --folds 2 --out best",
        "sample pool.parquet --target y --id id --count 5 --strategy random --out first.json",
        "query run pool.parquet --count 5 --strategy margin --out ask.csv",
        "embed pool.parquet --embed a/b --out vectors",
        "distill run pool.parquet --backend local --out small",
    ]
    others = ["report run", "inspect run", "methods", "plan -- predict run test.csv --out q.csv"]
    lines = {line.split()[0]: line for line in [f"{each} --resume" for each in resumed] + others}
    assert {*lines, *CLUSTER_COMMANDS} == {*COMMANDS}
    first = {name: run(line) for name, line in lines.items()}
    for name in "ask.csv", "first.json":
        Path(name).write_text("answers")
    for name, line in lines.items():
        again = run(line)
        assert again["command"] == ("predict" if name == "plan" else name)
        assert all(again[key] == first[name][key] for key in ("written", "counts", "verdict"))
        assert name == "embed" or all(Path(path).exists() for path in again["written"])
        assert again.get("already_done", True) and not first[name].get("already_done")
    assert Path("ask.csv").read_text() == Path("first.json").read_text() == "answers"
    assert first["fit"]["counts"]["labeled_rows"] == first["inspect"]["labeled_rows"] == 30
    assert first["predict"]["promise"]["covers"] and first["calibrate"]["promise"]["covers"]
    assert "against_plain" in first["sweep"]

    for name in "calibrate", "distill", "sample", "query":
        assert "--overwrite" in run(lines[name].removesuffix(" --resume"), 2)["error"]
        change = "--coverage 0.8" if name == "calibrate" else "--seed 1"
        assert f"{change.split()[0]} was" in run(f"{lines[name]} {change}", 2)["error"]
    Path("sure/summary.json").unlink()  # as if it had been killed
    assert not run(lines["calibrate"])["already_done"]
    assert "holds a run" in run(f"{lines['calibrate']} --out best", 2)["error"]
    Path(".raysl-sheets").unlink()
    assert "may hold answers" in run(lines["query"], 2)["error"]


def test_failures_and_limits(run, rows):
    assert "--nonsense" in run("fit --nonsense", 2)["error"]
    assert run("inspect absent", 2)["exit_status"] == 2
    assert run(f"{FIT} --time-limit 0 --out run")["cut_short"]


def test_nothing_else_reaches_standard_output():
    program = """
import atexit, os, warnings
from raysl.cli import main, methods, result
def noisy(name):
    print("a"), os.system("echo b"), atexit.register(print, "c"), warnings.warn("d")
    result.tell(value=float("nan"), written=["s3://key:secret@bucket/run"])
    raise KeyError("bug")
methods.command.callback = noisy
main.main()
"""
    done = subprocess.run([sys.executable, "-c", program, "methods", "--json"], capture_output=True)
    found = parsed(done.stdout)
    assert (done.returncode, found["error"], found["value"]) == (1, "KeyError: 'bug'", None)
    assert (found["warnings"], found["written"]) == (["d"], ["s3://bucket/run"])


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_query_says_when_labels_have_stopped_changing_the_model(run, rows, task):
    method = "em --set max_iter=0"
    if task == "regression":
        rows, method = (
            rows.assign(y=rows.a + rows.b),
            "cobcreg --set estimator=linear --set max_iter=0",
        )
    Path(".raysl-sheets").write_text(
        '{"format": 1, "strategy": "random", "pool_rows": 9, "ids": []}'
    )

    def after(labeled):
        labeled.to_csv("labeled.csv", index=False)
        run(f"fit {DATA} --method {method} --out run --overwrite")
        return run(f"query run pool.parquet --strategy random --out {len(labeled)}.csv")

    assert after(rows[:20].assign(y=rows.y[:20].to_numpy()[::-1]))["settling"] is None
    moved, settled = after(rows[:60]), after(rows[:90])
    assert not moved["settling"]["settled"] and "still change" in moved["verdict"][0]
    assert settled["settling"]["settled"] and "have stopped" in settled["verdict"][0]
    assert after(rows[:91])["settling"]["new_labels"] == 31  # one more label shows nothing
