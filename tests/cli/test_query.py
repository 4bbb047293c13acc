import json

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

import raysl
from tests.fixtures.tables import problem

SMALL = ["--method", "cobc", "--set", "n_estimators=3", "--set", "growth=60", "--target", "kind"]


@pytest.fixture
def truth(tmp_path, monkeypatch):
    """Writes labeled.csv and pool.parquet, and returns the pool with its hidden labels."""
    monkeypatch.chdir(tmp_path)
    X, y, pool, hidden, *_ = problem("classification", pool=300)
    table = pd.DataFrame(np.vstack([X, pool])).add_prefix("x")
    table.insert(0, "id", [f"{row:05}" for row in range(len(table))])
    table["kind"] = np.array(["ant", "bee", "cat"])[np.append(y, hidden)]
    table[: len(y)].to_csv("labeled.csv", index=False)
    table[len(y) :].drop(columns="kind").to_parquet("pool.parquet", index=False)
    return table[len(y) :].reset_index(drop=True)


def read(path):
    return pd.read_csv(path, dtype={"id": str, "kind": object})


@pytest.mark.parametrize("naming", [["--id", "id"], ["--drop", "id"]], ids=["ids", "no ids"])
def test_query_fill_in_and_refit(cli, truth, naming):
    fit = ["fit", "--labeled", "labeled.csv", "--unlabeled", "pool.parquet", *SMALL, *naming]
    cli(*fit, "--set", "max_iter=0", "--out", "first")
    cli("query", "first", "pool.parquet", "--count", 12, "--strategy", "margin", "--out", "ask.csv")
    ask = read("ask.csv")
    rows = ask["raysl_row"]
    assert len(ask) == 12
    assert ask["kind"].isna().all()
    np.testing.assert_allclose(ask["x3"], truth["x3"][rows])
    top = np.sort(raysl.load("first").predict_proba(truth), axis=1)
    assert rows[0] == (top[:, -1] - top[:, -2]).argmin()

    # Ten answers, one of a new class, saved with a spreadsheet's rounding and separators.
    ask.loc[:9, "kind"] = [*truth["kind"][rows[:9]], "dog"]
    ask.to_csv("ask.csv", index=False, sep=";", decimal=",", float_format="%.8g")
    assert "dog" in cli(*fit, "--labeled", "ask.csv", "--out", "second").err
    with open("second/summary.json") as file:
        summary = json.load(file)
    assert (summary["labeled_rows"], summary["unlabeled_rows"]) == (45 + 10, 300 - 10)
    picks = pd.read_parquet("second/pseudo_labels.parquet")
    assert set(picks["row"][picks["source"] == "unlabeled"]) == set(range(300)) - set(rows)

    assert (
        "No other" in cli("query", "second", "pool.parquet", "--count", 999, "--out", "b.csv").out
    )
    again = set(read("b.csv")["raysl_row"])
    assert len(again) > 250
    assert not again & set(rows)


def test_near_duplicates_and_open_questions_are_left_out(cli, truth):
    cli("fit", "--labeled", "labeled.csv", *SMALL, "--id", "id", "--out", "run")
    columns = [f"x{i}" for i in range(6)]
    copies = pd.concat([truth[columns]] * 40, ignore_index=True)
    copies += np.random.default_rng(0).normal(0, 0.01, copies.shape)
    copies.to_parquet("copies.parquet", row_group_size=2000)
    cli("query", "run", "copies.parquet", "--count", 20, "--out", "a.csv")
    assert len(set(read("a.csv")["raysl_row"] % 300)) == 20
    assert pdist(read("a.csv")[columns]).min() > 0.5

    cli("query", "run", "pool.parquet", "--count", 20, "--out", "b.csv")
    cli("query", "run", "pool.parquet", "--count", 20, "--out", "c.csv", "--exclude", "b.csv")
    assert not set(read("b.csv")["id"]) & set(read("c.csv")["id"])


def test_rows_that_only_share_an_id_stay_in_the_pool(cli, truth):
    read("labeled.csv")[:20].assign(id=truth["id"][:20]).to_csv("more.csv", index=False)
    files = ["--labeled", "labeled.csv", "--labeled", "more.csv", "--unlabeled", "pool.parquet"]
    assert "of 300 unlabeled" in cli("fit", *files, *SMALL, "--id", "id", "--out", "run").out


def test_regression_asks_by_spread_and_answers_are_never_overwritten(cli, truth):
    fit = ["--method", "cobcreg", "--target", "x0", "--id", "id", "--drop", "kind"]
    cli("fit", "--labeled", "labeled.csv", *fit, "--out", "run")
    query = ["query", "run", "pool.parquet", "--count", 5, "--out", "ask.csv"]
    cli(*query, "--strategy", "ambiguity")
    spread = raysl.load("run").predict(truth, return_std=True)[1]
    assert read("ask.csv")["raysl_row"][0] == spread.argmax()
    assert "may hold answers" in cli(*query, status=2).err
    assert "ambiguity" in cli(*query, "--overwrite", "--strategy", "margin", status=2).err


def test_values_are_shown_as_they_were_typed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = range(40)
    cars = pd.DataFrame(
        {
            "year": [str(1950 + row) * (row < 39) for row in rows],
            "litres": [str(row / 2) for row in rows],
            "sold": [f"2024-05-{1 + row % 28:02}" * (row != 38) for row in rows],
            "seen": [f"2024-06-01 10:{row:02}:00" for row in rows],
            "timed": [f"2024-06-01 10:00:{row:02}.250000" for row in rows],
            "red": [str(row % 3 == 0) * (row != 37) for row in rows],
        }
    )
    cars.assign(kind=["ab"[row % 2] * (row < 10) for row in rows]).to_csv("cars.csv", index=False)
    cli("fit", "--labeled", "cars.csv", *SMALL, "--set", "max_iter=0", "--out", "run")
    cli("query", "run", "cars.csv", "--count", 40, "--out", "ask.csv")
    ask = pd.read_csv("ask.csv", dtype=str, keep_default_na=False)
    assert {"37", "38", "39"} <= set(ask["raysl_row"])
    assert (ask[cars.columns].to_numpy() == cars.to_numpy()[ask["raysl_row"].astype(int)]).all()
