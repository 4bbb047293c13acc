"""One verdict, by the chosen metric, from rows that were not trained on."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raysl
from raysl.workflows.verdict import judged
from tests.fixtures.claims import separable, summary

LINEAR = ["--method", "self-training", "--set", "estimator=linear", "--set", "max_iter=1"]
FIT = ["fit", "--labeled", "labeled.csv", "--target", "y", "--out", "run"]


@pytest.mark.parametrize("more", [[], ["--test", "test.csv", "--metric", "f1_macro"]])
def test_the_terminal_the_report_and_the_summary_agree(cli, more):
    separable(60, 0).to_csv("labeled.csv", index=False)
    separable(300, 1, first_id=100).to_csv("test.csv", index=False)
    small = "--set", "n_estimators=5", "--set", "max_iter=1"
    printed = cli(*FIT, "--unlabeled", "test.csv", *small, *more).out
    found, page = summary("run"), html.unescape(Path("run/report.html").read_text())
    assert all(line in printed and line in page for line in found["verdict"])
    assert found["details"]["selection"]["verdict"].startswith(found["verdict"][0])
    assert found["outcome"]["metric"] == ("f1_macro" if more else "accuracy")


@pytest.mark.parametrize(
    ("interval", "headline", "baseline"),
    [
        ([0.01, 0.09], "The pool helped.", "did worse"),
        ([-0.01, 0.11], "The pool made no clear difference.", "not clearly different"),
        ([-0.09, -0.01], "The pool hurt.", "did better"),
    ],
)
def test_the_verdict_follows_the_chosen_metric(interval, headline, baseline):
    def measured(metric, ends):
        values = {"metric": metric, "final": 0.5, "labels_only": 0.4, "baseline": 0.4, "gain": 0.1}
        return values | {"gain_interval": ends, "gain_on_baseline_interval": ends}

    scores = measured("error", [-interval[1], -interval[0]]) | {"chosen": measured("f1", interval)}
    scores |= {"test_rows": 9, "baseline_name": "SVM"}
    run = {
        "details": {},
        "unlabeled_rows": 5,
        "pseudo_labeled_rows": 5,
        "termination_condition": "",
    }
    lines = judged(run | {"scores": scores})["verdict"]
    assert lines[0] == headline and baseline in lines[2] and "f1" in lines[2]


@pytest.mark.parametrize("ids", ["kept", "renumbered", "dropped"])
def test_test_rows_that_were_trained_on_are_left_out(cli, ids):
    rows = separable(260, 0, gap=0)
    test = rows[20:].assign(id=range(1000, 1240)) if ids == "renumbered" else rows[20:]
    for name, table in ("labeled", rows[:60]), ("test", test):
        table.drop(columns=["id"] * (ids == "dropped")).to_csv(f"{name}.csv", index=False)
    assert "40 further test rows were trained on" in cli(*FIT, "--test", "test.csv", *LINEAR).out
    assert summary("run")["scores"]["test_rows"] == 200


def test_test_rows_that_are_equal_by_chance_count(cli):
    X = pd.DataFrame(np.random.default_rng(0).integers(6, size=(400, 3))).add_prefix("x")
    table = X.assign(y=np.where(X["x0"] > 2, "oak", "elm"))
    table[:100].to_csv("labeled.csv", index=False)
    table[100:].to_csv("test.csv", index=False)
    cli(*FIT, "--test", "test.csv", *LINEAR)
    assert summary("run")["scores"]["test_rows"] == 300


def test_the_labeled_file_is_no_test(cli):
    separable(60, 0).to_csv("labeled.csv", index=False)
    assert "All 60 test rows are trained on" in cli(*FIT, "--test", "labeled.csv", *LINEAR).err
    assert summary("run")["scores"] == {}


def test_the_only_label_of_a_class_is_no_suspect(cli):
    table = separable(60, 0, gap=9)
    table.loc[0, ["x0", "y"]], table.loc[1, ["x0", "y"]] = [40, "yew"], [18, "ash"]
    table.to_csv("labeled.csv", index=False)
    cli(*FIT, *LINEAR)
    listed = pd.read_csv("run/suspect_labels.csv")["id"].tolist()
    assert 1 in listed and 0 not in listed


def test_minus_one_beside_a_pool_is_asked_about(cli):
    X = np.random.default_rng(0).normal(size=(90, 2))
    y, model = np.arange(60) % 3 - 1, raysl.SelfTrainingClassifier("linear", max_iter=1)
    for call in model.fit, lambda *data: raysl.evaluate(model, *data):
        with pytest.raises(raysl.InputError, match="missing_label"):
            call(X[:60], y, X[60:])
    assert model.set_params(missing_label=np.nan).fit(X[:60], y, X[60:]).classes_[0] == -1
    assert model.set_params(missing_label=-1).fit(X[:60], y, X[60:]).classes_[0] == 0
    pd.DataFrame({"a": X[:60, 0], "y": y}).to_csv("labeled.csv", index=False)
    assert "--missing-label" in cli(*FIT, "--unlabeled", "labeled.csv", status=2).err


@pytest.mark.parametrize("flag", ["--target", "--test", "--group", "--time", "--id"])
def test_a_second_value_of_a_flag_that_names_data_is_refused(cli, flag):
    assert "takes one value" in cli(*FIT, flag, "a", flag, "b", status=2).err


def test_repeated_test_rows_prove_no_more_than_once(cli):
    separable(60, 0, gap=1).to_csv("labeled.csv", index=False)
    rows, widths = separable(40, 1, gap=1).drop(columns="id"), []
    for repeats in 1, 8:
        pd.concat([rows] * repeats).to_csv("test.csv", index=False)
        cli(*FIT, *LINEAR, "--test", "test.csv", "--overwrite")
        widths.append(np.ptp(summary("run")["scores"]["gain_on_baseline_interval"]))
    assert widths[0] > 0
    assert widths[1] == pytest.approx(widths[0])


def test_near_copies_among_the_test_rows_are_named(cli):
    labeled, fresh = separable(80, 0, gap=1), separable(80, 1, gap=1, first_id=900)
    labeled.to_csv("labeled.csv", index=False)
    fresh.to_csv("fresh.csv", index=False)
    pd.concat([labeled.round(2).assign(id=labeled["id"] + 500), fresh]).to_csv(
        "test.csv", index=False
    )
    cli(*FIT, *LINEAR, "--test", "fresh.csv")
    honest = summary("run")["scores"]
    assert "near_copy_share" not in honest
    assert "nearly repeat" in cli(*FIT, *LINEAR, "--test", "test.csv", "--overwrite").out
    found = summary("run")["scores"]
    assert found["near_copy_share"] == pytest.approx(0.5, abs=0.05)
    assert found["final_on_other_rows"] == pytest.approx(honest["final"], abs=0.03)


def test_rows_that_picked_the_members_are_no_test_rows(cli):
    separable(60, 0).to_csv("labeled.csv", index=False)
    separable(50, 1, first_id=100).to_csv("picking.csv", index=False)
    pd.concat([separable(50, 1, first_id=100), separable(30, 2, first_id=200)]).to_csv(
        "test.csv", index=False
    )
    Path("job.yaml").write_text("method: cobc\nprune: {n_estimators: 2, validation: picking.csv}")
    cli("fit", "job.yaml", *FIT[1:], "--test", "test.csv")
    assert summary("run")["scores"]["test_rows"] == 30


def test_texts_from_one_source_look_alike(cli):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}x" for word in rng.zipf(1.2, 12) % 9999) for _ in range(700)]
    table = pd.DataFrame({"text": texts, "y": rng.integers(2, size=700)})
    table[:100].to_csv("labeled.csv", index=False)
    table[100:].to_csv("pool.csv", index=False)
    cli(*FIT, *LINEAR, "--unlabeled", "pool.csv")
    assert not any("unlike" in warning for warning in summary("run")["warnings"])


def test_test_rows_from_before_the_labeled_ones_are_no_forecast(cli):
    separable(60, 0).assign(day=100 + np.arange(60)).to_csv("labeled.csv", index=False)
    separable(30, 1, first_id=100).assign(day=150 + np.arange(30)).to_csv("test.csv", index=False)
    assert (
        "9 of the 30 test rows are earlier"
        in cli(*FIT, *LINEAR, "--test", "test.csv", "--time", "day").err
    )


def test_random_answers_are_known_among_others_and_leave_the_pool(cli):
    rows = separable(2000, 0)
    rows.drop(columns="y").to_csv("pool.csv", index=False)
    cli(
        "sample",
        "pool.csv",
        "--target",
        "y",
        "--strategy",
        "random",
        "--count",
        150,
        "--out",
        "ask.csv",
    )
    asked = rows["id"].isin(pd.read_csv("ask.csv")["id"])
    pd.concat([rows[asked].sample(60, random_state=0), rows[~asked][:90]]).to_csv(
        "labeled.csv", index=False
    )
    rows[~asked][90:100].to_csv("more.csv", index=False)
    both = ["--labeled", "more.csv", "--unlabeled", "pool.csv", *LINEAR, "--folds", 2]
    assert "1,840 unlabeled rows" in cli("evaluate", *FIT[1:], *both).out
    assert summary("run")["datasets"][0]["labeled_by_origin"]["random"] == 60
