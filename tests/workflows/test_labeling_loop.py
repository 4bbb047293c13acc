"""From no labels to accepted rows, through the commands."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysl

QUICK = "--target", "y", "--id", "id", "--method", "co-forest", "--set", "max_iter=0"


def blobs(count, shares, seed=0, apart=6):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), count, p=shares)
    table = pd.DataFrame(rng.normal(size=(count, 5)) + apart * np.eye(5)[y]).add_prefix("x")
    return table.assign(id=[f"r{seed}-{at}" for at in range(count)], y=np.array([*"abcde"])[y])


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = blobs(1500, [0.5, 0.3, 0.1, 0.07, 0.03])
    table.drop(columns="y").to_parquet("pool.parquet")
    return table.set_index("id")


def test_a_sample_covers_every_class_and_its_ids_alone_train_a_model(cli, pool):
    cli("sample", "pool.parquet", "--target", "y", "--id", "id", "--count", 12, "--out", "a.csv")
    answers = pool.loc[pd.read_csv("a.csv")["id"], ["y"]]
    assert answers["y"].nunique() == 5
    answers.to_csv("bare.csv")
    pool.loc[answers.index].to_csv("full.csv")
    for name in "bare", "full":
        cli("fit", "--labeled", f"{name}.csv", "--unlabeled", "pool.parquet", *QUICK, "--out", name)
    bare, full = (raysl.load(name).predict_proba(pool) for name in ("bare", "full"))
    np.testing.assert_allclose(bare, full)


def test_report_and_queries_find_a_class_without_a_label(cli, pool):
    pool[pool.y != "d"][:100].to_csv("labeled.csv")
    fit = "fit", "--labeled", "labeled.csv", "--unlabeled", "pool.parquet"
    cli(*fit, *QUICK, "--set", "max_iter=1", "--out", "run")
    summary = json.loads(Path("run/summary.json").read_text())
    (region,) = summary["unreached"]
    assert region["share"] == pytest.approx(0.07, abs=0.02) and region["marks"][0] == "high x3"
    assert "high x3" in Path("run/report.html").read_text()
    assert max(summary["importance"], key=summary["importance"].get) in ("x0", "x1")
    cli("query", "run", "pool.parquet", "--count", 10, "--out", "ask.csv")
    assert "d" in pool.y[pd.read_csv("ask.csv")["id"]].tolist()


@pytest.mark.parametrize("export", ["done.json", "done.csv"])
def test_label_studio_exports_count_the_majority(cli, pool, export):
    cli("sample", "pool.parquet", "--target", "y", "--id", "id", "--count", 20, "--out", "a.json")
    assert 'name="y"' in Path("a.json.xml").read_text()
    tasks, flat = json.loads(Path("a.json").read_text()), []
    for at, task in enumerate(tasks):
        right = pool.y[task["data"]["raysl_id"]]
        answers = [[None], [right, "wrong"], ["wrong", right, right], [right]][min(at, 3)]
        results = [
            {"from_name": "y", "type": "choices", "value": {"choices": [y]}} for y in answers
        ]
        task["annotations"] = [{"result": [result], "was_cancelled": False} for result in results]
        flat += [
            task["data"] | {"id": at, "annotator": 1, "annotation_id": 1, "y": y} for y in answers
        ]
    tasks[0]["annotations"] = [{"result": [], "was_cancelled": True}]
    Path("done.json").write_text(json.dumps(tasks))
    pd.DataFrame(flat).to_csv("done.csv", index=False)
    cli("fit", "--labeled", export, "--unlabeled", "pool.parquet", *QUICK, "--out", "run")
    model = raysl.load("run")
    assert json.loads(Path("run/summary.json").read_text())["labeled_rows"] == 18
    assert "wrong" not in model.classes_
    assert model.feature_names_in_.tolist() == [f"x{at}" for at in range(5)]


def test_flipped_labels_lead_the_suspects(cli, pool):
    given = pool[:200].copy()
    flipped = given.index[given.y == "a"][:8]
    given.loc[flipped, "y"] = "b"
    given.to_csv("labeled.csv")
    cli("fit", "--labeled", "labeled.csv", *QUICK, "--out", "run")
    assert set(pd.read_csv("run/suspect_labels.csv")["id"][:8]) == set(flipped)


def test_the_pools_prior_and_a_checked_precision(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blobs(200, [0.5, 0.5], 1, 1.8).to_csv("labeled.csv", index=False)
    blobs(1000, [0.95, 0.05], 2, 1.8).to_csv("checked.csv", index=False)
    table = blobs(5000, [0.95, 0.05], 3, 1.8)
    table.to_parquet("pool.parquet")
    linear = "--method", "self-training", "--set", "estimator=linear"
    cli("fit", "--labeled", "labeled.csv", *QUICK[:4], *linear, "--out", "run")

    def predicted(*flags):
        cli("predict", "run", "pool.parquet", "--out", "out.csv", "--overwrite", *flags)
        return pd.read_csv("out.csv")

    flagged = [
        (predicted(*flags)["prediction"] == "b").mean() for flags in ((), ("--prior", "pool"))
    ]
    assert 0.025 < flagged[1] < 0.1 < flagged[0]
    out = predicted("--prior", "pool", "--checked", "checked.csv", "--precision", 0.97)
    assert out["accepted"].mean() > 0.5
    assert (out["prediction"] == table["y"])[out["accepted"]].mean() > 0.97
    words = "predict", "run", "pool.parquet", "--out", "no.csv", "--precision", 0.999, "--checked"
    assert "at least 2,995" in cli(*words, "checked.csv", status=2).err
    assert "not trained on" in cli(*words, "labeled.csv", status=2).err


def test_intervals_cover_and_widen_with_the_noise(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 10, 4000)
    table = pd.DataFrame({"id": np.arange(4000), "x": x, "y": x * rng.normal(1, 0.1, 4000)})
    for name, rows in {
        "labeled": table[:200],
        "checked": table[200:1000],
        "new": table[1000:],
    }.items():
        rows.to_csv(f"{name}.csv", index=False)
    cli("fit", "--labeled", "labeled.csv", *QUICK[:4], "--set", "n_estimators=5", "--out", "run")
    cli(
        "predict", "run", "new.csv", "--checked", "checked.csv", "--coverage", 0.9, "--out", "o.csv"
    )
    out, new = pd.read_csv("o.csv"), pd.read_csv("new.csv")
    assert new["y"].between(out["lower"], out["upper"]).mean() == pytest.approx(0.9, abs=0.03)
    widths = out["upper"] - out["lower"]
    assert widths[new["x"] > 8].mean() > 2 * widths[new["x"] < 3].mean()


def test_a_student_follows_its_teacher_and_is_an_ordinary_model(cli, pool):
    pool[:200].to_csv("labeled.csv")
    cli("fit", "--labeled", "labeled.csv", *QUICK, "--out", "run")
    cli("distill", "run", "pool.parquet", "--out", "small")
    teacher, student = (raysl.load(name).predict(pool) for name in ("run", "small"))
    assert np.mean(teacher == student) > 0.97
    cli("predict", "small", "pool.parquet", "--out", "out.csv")
    assert pd.read_csv("out.csv")["prediction"].tolist() == student.tolist()
    cli("query", "small", "pool.parquet", "--count", 5, "--out", "ask.csv")
    cli("report", "small")
