import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysl
from tests.fixtures.tables import digits_table

FIT = "fit --labeled labeled.csv --target digit --id id --method cobc --set max_iter=0 --out run"
PROMISE = "--checked checked.csv --precision 0.85 --coverage 0.95"


@pytest.fixture
def pool(cli, digits):
    table = digits_table()[100:900].to_pandas()
    table.sample(250, random_state=0).to_csv("checked.csv", index=False)
    cli(*FIT.split())
    return table.drop(columns="digit")


def test_the_saved_rule_is_that_of_predict_with_checked_rows_and_of_python(cli, pool):
    printed = cli("calibrate", "run", "pool.parquet", *PROMISE.split(), "--out", "sure").out
    assert "at least 0.85 of them are right" in printed and "share accepted" in printed
    cli("predict", "run", "pool.parquet", *PROMISE.split(), "--out", "once.csv")
    assert "at least 0.85" in cli("predict", "sure", "pool.parquet", "--out", "saved.csv").out
    assert Path("saved.csv").read_text() == Path("once.csv").read_text()

    saved, model, checked = pd.read_csv("saved.csv"), raysl.load("sure"), pd.read_csv("checked.csv")
    assert model.promise_["checked_ids"] == checked["id"].tolist()
    again = raysl.load("run").calibrate(checked, checked["digit"], precision=0.85, coverage=0.95)
    for each in model, again:
        assert each.accepts(pool).tolist() == saved["accepted"].tolist()
        sets = [each.classes_[row].tolist() for row in each.predict_set(pool)]
        assert sets == [sorted(json.loads(cell)) for cell in saved["classes"]]
    assert (
        "0.85" in cli("inspect", "sure").out and "accepted" in Path("sure/report.html").read_text()
    )
    assert (
        "--prior would"
        in cli("predict", "sure", "pool.parquet", "--prior", "pool", "--out", "p.csv", status=2).err
    )


def test_a_batch_unlike_the_checked_rows_is_told_and_a_student_needs_its_own_rule(cli, pool):
    cli("calibrate", "run", "pool.parquet", *PROMISE.split(), "--out", "sure")
    pool[raysl.load("run").predict(pool) < 4].to_parquet("later.parquet")
    printed = cli("predict", "sure", "later.parquet", "--out", "later.csv").out
    assert "promise does not cover them" in printed and "With 95%" not in printed
    assert "calibrate the student" in cli("distill", "sure", "pool.parquet", "--out", "small").out
    assert not hasattr(raysl.load("small"), "promise_")
    cli("calibrate", "small", "pool.parquet", *PROMISE.split(), "--out", "small-sure")
    cli("predict", "small-sure", "pool.parquet", "--explain", "--out", "small.parquet")
    assert {"accepted", "classes", "reasons", "similar"} < set(pd.read_parquet("small.parquet"))


def test_explain_names_columns_and_labeled_ids_as_python_does(cli, pool):
    pool[:40].to_parquet("few.parquet")
    cli("predict", "run", "few.parquet", "--explain", "--out", "why.csv")
    why, expected = pd.read_csv("why.csv"), raysl.load("run").explain(pool[:40])
    for name in "reasons", "similar":
        assert list(map(json.loads, why[name])) == expected[name].to_pylist()
    assert set(np.concatenate(expected["similar"].to_pylist())) < set(
        pd.read_csv("labeled.csv")["id"]
    )


def test_the_report_names_the_words_of_each_class(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [
        f"please help with my {word} number {n}" for n in range(10) for word in ("refund", "login")
    ]
    pd.DataFrame({"text": texts, "y": ["money", "access"] * 10}).to_csv("notes.csv", index=False)
    cli("fit", "--labeled", "notes.csv", "--target", "y", "--method", "em", "--out", "run")
    words = json.loads(Path("run/summary.json").read_text())["class_words"]
    assert (words["money"][0], words["access"][0]) == ("refund", "login")
    assert "Words that mark each class" in Path("run/report.html").read_text()
