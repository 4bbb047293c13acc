"""A promise rests on a fair sample that the model has not seen, or it is not made."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.fixtures.claims import separable, summary

POOL = separable(3000, 0)
LINEAR = ["--method", "self-training", "--set", "estimator=linear", "--set", "max_iter=0"]
FIT = ["--unlabeled", "pool.parquet", "--target", "y", *LINEAR]


@pytest.fixture
def draw(cli):
    """Writes a sheet, and answers it with ids and labels alone."""
    POOL.drop(columns="y").to_parquet("pool.parquet")

    def answered(name, count, *more, command=("sample", "--target", "y", "--strategy", "random")):
        cli(*command, "pool.parquet", "--count", count, "--out", name, *more)
        answers = POOL.loc[pd.read_csv(name)["id"], ["id", "y"]]
        answers.to_csv(name, index=False)
        return answers

    answered("train.csv", 100)
    cli("fit", "--labeled", "train.csv", *FIT, "--out", "run")
    return answered


@pytest.fixture
def promise(cli):
    def predict(precision=0.9, status=0, source="pool.parquet", checked="checked.csv"):
        flags = "--checked", checked, "--precision", precision, "--out", "out.csv", "--overwrite"
        done = cli("predict", "run", source, *flags, status=status)
        return done.out + done.err

    return predict


def test_a_fair_sample_gives_a_promise_that_holds(draw, promise):
    draw("checked.csv", 300, "--exclude", "train.csv")
    text = promise()
    assert "95% confidence" in text and "Warning" not in text and "trained on" not in text
    out = pd.read_csv("out.csv")
    assert out["accepted"].mean() > 0.5
    assert (out["prediction"] == POOL["y"])[out["accepted"]].mean() >= 0.9


def test_rows_that_were_trained_on_do_not_count(draw, promise):
    shared = draw("checked.csv", 300)["id"].isin(pd.read_csv("train.csv")["id"]).sum()
    assert f"{shared} checked rows were trained on, so {300 - shared} count" in promise()


@pytest.mark.parametrize("strategy", ["random", "coverage"])
def test_a_sample_avoids_the_excluded_rows(draw, strategy):
    first = draw("first.csv", 200, "--strategy", strategy)
    second = draw("second.csv", 200, "--strategy", strategy, "--exclude", "first.csv")
    assert second["id"].nunique() == 200 and not {*first["id"]} & {*second["id"]}


@pytest.mark.parametrize("how", ["blank", "deleted"])
def test_unanswered_rows_count_against_the_promise(draw, promise, how):
    answers = draw("checked.csv", 300, "--exclude", "train.csv")
    skipped = np.arange(300) % 4 == 1
    answers = answers.assign(y=answers["y"].mask(skipped))
    (answers.dropna() if how == "deleted" else answers).to_csv("checked.csv", index=False)
    text = promise()
    assert "75" in text and "No row is accepted" in text
    for name, low, high in re.findall(r"(\w+): \S+ \((\S+)% to (\S+)%\)", text):
        assert float(low) < 100 * np.mean(POOL["y"] == name) < float(high)


def test_stopping_early_is_fair(draw, promise):
    draw("checked.csv", 600, "--exclude", "train.csv")[:300].to_csv("checked.csv", index=False)
    assert "95% confidence" in promise()


def test_ids_and_labels_alone_do_not_hide_that_rows_were_chosen(cli, draw, promise):
    draw("checked.csv", 100, command=("query", "run"))
    assert "raysl chose" in promise(status=2)
    done = cli("fit", "--labeled", "train.csv", "--labeled", "checked.csv", *FIT, "--out", "next")
    assert "no fair sample" in done.err
    assert summary("next")["labeled_by_origin"] == {"unknown": 0, "random": 100, "chosen": 100}


def test_chosen_rows_without_their_record_give_themselves_away(draw, promise):
    draw("checked.csv", 100, "--strategy", "margin", command=("query", "run"))
    Path(".raysl-sheets").unlink()
    assert "no fair sample" in promise(status=2)


@pytest.mark.parametrize("rule", ["y == 'oak'", "x2 > 0.3"])
def test_a_lopsided_sample_is_refused(draw, promise, rule):
    POOL.query(rule).sample(300, random_state=0).to_csv("checked.csv", index=False)
    assert "no fair sample" in promise(status=2)


@pytest.mark.parametrize("first_id", [0, 10_000])
def test_rows_from_elsewhere_promise_nothing_for_this_source(draw, promise, first_id):
    separable(300, 5, first_id=first_id).to_csv("checked.csv", index=False)
    assert "rows like the checked ones, and not for this source" in promise()


def test_a_class_that_the_model_lacks_is_named_and_counted(draw, promise):
    answers = draw("checked.csv", 300, "--exclude", "train.csv")
    answers.assign(y=answers["y"].mask(np.arange(300) < 30, "yew")).to_csv(
        "checked.csv", index=False
    )
    text = promise(0.8)
    assert "lacks the class 'yew', which 30 of the 300" in text and "yew: 10.0%" in text


def test_blanks_count_against_a_coverage(cli):
    table = separable(1000, 0).assign(y=lambda rows: rows["x0"] + np.sin(9 * rows["x1"]))
    table[:60].to_csv("train.csv", index=False)
    table[60:].drop(columns="y").to_csv("pool.csv", index=False)
    checked = table[60:].sample(200, random_state=0)
    checked.assign(y=checked["y"].mask(np.arange(200) < 40)).to_csv("checked.csv", index=False)
    cli("fit", "--labeled", "train.csv", "--target", "y", "--method", "coreg", "--out", "run")
    predict = "predict", "run", "pool.csv", "--checked", "checked.csv", "--out", "out.csv"
    assert "40 checked rows have no answer" in cli(*predict, "--coverage", 0.9, status=2).err
