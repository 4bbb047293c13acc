"""Weak labels must not flatter folds of groups or periods, nor a promise about new rows."""

import json

import numpy as np
import pandas as pd
import pytest

import raysl

QUICK = "--id id --target y --set max_iter=1 --set n_estimators=10 --backend local"


def visits(is_learnable):
    """Ten rows of each of 120 patients, who came one after another. Every tenth has a label."""
    rng = np.random.default_rng(0)
    centres, patient = rng.normal(size=(120, 8)), np.repeat(np.arange(120), 10)
    labels = centres.sum(axis=1) > 0 if is_learnable else rng.random(120) < 0.5
    X = pd.DataFrame(centres[patient] + 0.1 * rng.normal(size=(1200, 8))).add_prefix("x")
    return X.assign(patient=patient), pd.Series(np.where(labels[patient], "ill", "well"))


def auto():
    return raysl.AutoCommitteeClassifier(random_state=0, n_estimators=10, max_iter=1)


@pytest.mark.parametrize("argument", ["groups", "time"])
def test_coin_flips_score_at_chance_though_a_source_knows_every_patient(argument):
    X, y = visits(is_learnable=False)
    given = {argument: "patient", "weak": [(X[X.index % 10 > 0], y[X.index % 10 > 0])]}
    assert auto().fit(X[::10], y[::10], **given).selection_["with_pool_score"] < 0.68
    found = raysl.evaluate(auto(), X[::10], y[::10], folds=3, **given).summary
    assert max(entry["score"] for entry in found["datasets"][0]["entries"]) < 0.68


@pytest.mark.parametrize(("argument", "is_scored"), [("groups", True), ("time", False)])
def test_a_source_on_other_or_later_patients_is_used(argument, is_scored):
    X, y = visits(is_learnable=True)
    given = {argument: "patient", "weak": [(X[300:], y[300:])]}
    model = auto().fit(X[:300:10], y[:300:10], **given)
    (source,) = model.weak_sources_
    assert (source["used"], source["is_scored"]) == (True, is_scored)
    assert (source["gain"] is not None) == is_scored


@pytest.mark.parametrize(
    "spoil", [lambda ids: ids.where(ids.index % 2 > 0), lambda ids: ids.map("{:04}".format)]
)
def test_groups_that_a_source_leaves_blank_or_spells_otherwise_do_not_leak(spoil):
    X, y = visits(is_learnable=False)
    rest = X.index % 10 > 0
    weak = [(X.assign(patient=spoil(X.patient))[rest], y[rest])]
    model = auto().fit(X[::10], y[::10], groups="patient", weak=weak)
    assert model.selection_["with_pool_score"] < 0.68


def test_dates_and_numbers_are_no_common_clock(cli, rows):
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows.patient, "D")
    (dated := rows.assign(patient=dates)).to_csv("dated.csv", index=False)
    for flag in "--weak", "--labeled", "--test":
        fit = f"fit {QUICK} --labeled labeled.csv {flag} dated.csv --time patient --out run"
        assert "cannot be compared" in cli(*fit.split(), status=2).err
    with pytest.raises(raysl.InputError, match="cannot be compared"):
        auto().fit(rows[["x0", "patient"]], rows.y, time="patient", weak=[(dated, rows.y)])


def test_groups_as_values_need_those_of_the_sources():
    X, y = visits(is_learnable=False)
    patient, rest = X.pop("patient"), X.index % 10 > 0
    with pytest.raises(raysl.InputError, match=r"weak\[0\] needs them too"):
        auto().fit(X[::10], y[::10], groups=patient[::10], weak=[(X[rest], y[rest])])
    weak = [(X[rest], y[rest], patient[rest])]
    model = auto().fit(X[::10], y[::10], groups=patient[::10], weak=weak)
    assert model.selection_["with_pool_score"] < 0.68


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = visits(is_learnable=False)
    rows = X.assign(id=X.index.map("r{}".format), y=y)
    rows[::10].to_csv("labeled.csv", index=False)
    (rest := rows[rows.index % 10 > 0]).drop(columns="y").to_csv("pool.csv", index=False)
    rest[["id", "y"]].to_csv("weak.csv", index=False)
    return rest


@pytest.mark.parametrize("flag", ["--group", "--time"])
def test_the_command_line_finds_the_patients_in_the_pool_or_refuses(cli, rows, flag):
    fit = f"fit {QUICK} --labeled labeled.csv --unlabeled pool.csv --weak weak.csv {flag} patient"
    cli(*fit.split(), "--out", "run")
    with open("run/summary.json") as file:
        assert json.load(file)["details"]["selection"]["with_pool_score"] < 0.68
    rows.drop(columns=["y", "patient"]).to_csv("pool.csv", index=False)
    assert "gives its rows no 'patient'" in cli(*fit.split(), "--out", "other", status=2).err


def test_checked_rows_with_learned_weak_labels_promise_nothing_of_new_rows(cli, rows):
    rows.sample(200, random_state=0).to_csv("checked.csv", index=False)
    checked = "pool.csv --checked checked.csv --coverage 0.9"
    fit = f"fit {QUICK} --unlabeled pool.csv --weak weak.csv --overwrite --out run".split()
    calibrate = f"calibrate run {checked} --out sets".split()
    cli(*fit)
    assert "weak labels of 200 of the 200" in cli(*calibrate, status=2).err
    with pytest.raises(raysl.InputError, match="weak labels of 300 of the 300"):
        raysl.load("run").calibrate(rows[:300], rows.y[:300], coverage=0.9)
    cli(*f"predict run {checked} --out own.csv".split())
    cli(*fit, "--test", "checked.csv")
    cli(*calibrate)
    assert raysl.load("sets").promise_["checked_rows"] == 200


def pool_score(cli, job):
    cli(*f"fit {QUICK} --weak weak.csv {job} --out run".split())
    with open("run/summary.json") as file:
        return json.load(file)["details"]["selection"]["with_pool_score"]


@pytest.mark.parametrize("flag", ["--group", "--time"])
def test_the_pool_settles_the_patient_of_an_id(cli, rows, flag):
    rows[["id", "y"]].assign(patient=rows.patient - 1000).to_csv("weak.csv", index=False)
    assert pool_score(cli, f"--labeled labeled.csv --unlabeled pool.csv {flag} patient") < 0.68


@pytest.mark.parametrize("flag", ["--group", "--time"])
def test_the_unlabeled_rows_of_one_table_give_their_patients(cli, rows, flag):
    pd.concat([pd.read_csv("labeled.csv"), rows.assign(y=None)]).to_csv("all.csv", index=False)
    assert pool_score(cli, f"--labeled all.csv {flag} patient") < 0.68


@pytest.mark.parametrize(
    "more", ["--weak weak.csv --unlabeled pool.parquet", "--labeled more.parquet"]
)
def test_a_day_and_its_midnight_are_one_group(cli, rows, more):
    def dated(table):
        return table.assign(
            patient=pd.Timestamp("2020-01-01") + pd.to_timedelta(table.patient, "D")
        )

    dated(pd.read_csv("labeled.csv")).to_csv("labeled.csv", index=False)
    dated(rows).drop(columns="y").to_parquet("pool.parquet")
    dated(rows[::9]).to_parquet("more.parquet")
    cli(*f"fit {QUICK} --labeled labeled.csv {more} --group patient --out run".split())
    with open("run/summary.json") as file:
        scores = json.load(file)["details"]["selection"]
    assert max(scores["labels_only_score"], scores["with_pool_score"] or 0) < 0.68


def coin_flips():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in rng.integers(1500, size=12)) for _ in range(700)]
    return pd.DataFrame({"id": range(700), "text": texts, "y": rng.choice(["a", "b"], 700)})


def test_near_copies_of_labeled_rows_do_not_flatter_the_folds():
    rows = coin_flips()
    X, y, copies = rows[["text"]][:150], rows.y[:150], rows[["text"]] + " thanks"
    given = {"weak": [(copies, rows.y)]}
    assert auto().fit(X, y, copies, **given).selection_["with_pool_score"] < 0.7
    found = raysl.evaluate(auto(), X, y, folds=3, **given).summary
    assert max(entry["score"] for entry in found["datasets"][0]["entries"]) < 0.7


def test_a_source_may_shorten_test_rows_or_number_other_rows_alike(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (rows := coin_flips())[:150].to_csv("test.csv", index=False)
    rows.assign(text=rows.text.str.rsplit(n=1).str[0]).to_csv("cut.csv", index=False)
    rows[150:].assign(id=range(550)).to_csv("other.csv", index=False)
    for name in "cut", "other":
        cli(*f"fit {QUICK} --weak {name}.csv --test test.csv --out {name}".split())
        with open(f"{name}/summary.json") as file:
            summary = json.load(file)
        assert summary["details"]["weak_sources"][0]["rows"] == 550
        assert summary["scores"]["final"] > 0.35
