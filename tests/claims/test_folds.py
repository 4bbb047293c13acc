"""No command scores coin flips above chance, and none mistakes real structure for copies."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import raysl
from raysl.ensemble.validation import Ties, deal
from tests.fixtures.claims import coin_flips, separable, summary

KINDS = ["repeats", "near-copies", "groups", "texts"]
NEAREST = ["--method", "self-training", "--set", "estimator=knn", "--set", "max_iter=0"]
FOREST = ["--set", "n_estimators=5", "--set", "max_iter=0"]
DATA = ["--labeled", "rows.csv", "--target", "y", "--out", "run"]
CHANCE = 0.7  # fifty fair coins stay below this, and memorising them gives over 0.85


def auto(**params):
    return raysl.AutoCommitteeClassifier(n_estimators=5, max_iter=0, random_state=0, **params)


def write(kind, seed):
    coin_flips(kind, seed).to_csv("rows.csv", index=False)
    return [*DATA, *["--group", "owner"] * (kind == "groups")]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_fit_scores_coin_flips_at_chance(cli, kind, seed):
    cli("fit", *write(kind, seed), *FOREST)
    selection = summary("run")["details"]["selection"]
    assert max(candidate["score"] for candidate in selection["candidates"]) < CHANCE
    assert selection["validated_rows"] == (50 if kind == "repeats" else 200) or kind == "texts"


@pytest.mark.parametrize("kind", KINDS)
def test_evaluate_scores_coin_flips_at_chance(cli, kind):
    cli("evaluate", *write(kind, 2), *NEAREST, "--folds", 2)
    assert pd.read_csv("run/folds.csv").groupby("method")["score"].mean().max() < CHANCE


@pytest.mark.parametrize("kind", ["near-copies", "groups"])
def test_sweep_and_its_refit_score_coin_flips_at_chance(cli, kind):
    space = ["--space", "n_estimators=[3]", "--set", "max_iter=0", "--trials", 1, "--folds", 2]
    cli("sweep", *write(kind, 3), *space)
    cli("fit", "run/best.yaml", "--out", "again")
    assert summary("run")["search"]["best"]["value"] < CHANCE
    for run in "run", "again":
        assert summary(run)["details"]["selection"]["labels_only_score"] < CHANCE


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", KINDS)
def test_an_owner_is_never_on_both_sides(kind, seed):
    X = coin_flips(kind, seed, copies=2 + seed)
    owners = coin_flips("groups", seed, copies=2 + seed)["owner"].to_numpy()
    y, groups = X.pop("y"), X.pop("owner") if kind == "groups" else None
    leaks = [
        np.isin(owners[test], owners[train]).mean()
        for train, test in raysl.SemiSupervisedKFold().split(X, y, groups)
    ]
    assert np.mean(leaks) <= (0.15 if kind == "texts" else 0)


def test_democratic_weighs_its_members_by_group():
    X = coin_flips("groups", 0)
    y, model = X.pop("y"), raysl.DemocraticClassifier(max_iter=0, random_state=0)
    assert model.fit(X, y, groups="owner")._model.predictor.weights.max() < CHANCE
    assert "owner" not in model.feature_names_in_


@pytest.mark.parametrize("case", ["one category", "few values", "tight classes"])
def test_real_structure_is_not_taken_for_copies(case):
    rng = np.random.default_rng(0)
    if case == "tight classes":
        X, y = make_blobs(120, 8, centers=24, cluster_std=0.02, random_state=0)
    elif case == "few values":
        X = rng.integers(2, size=(200, 4))
        y = X.sum(axis=1) % 2
    else:
        codes = rng.integers(25, size=200)
        X, y = pd.DataFrame({"shop": [f"shop {code}" for code in codes]}), codes % 2
    selection = auto().fit(X, y).selection_
    assert selection["labels_only_score"] > 0.9 and selection["validated_rows"] == len(y)


def test_a_group_for_each_row_says_that_alike_rows_are_independent():
    X = coin_flips("near-copies", 0)
    y = X.pop("y")
    assert auto().fit(X, y, groups=np.arange(len(y))).selection_["labels_only_score"] > 0.9


def test_a_row_that_files_repeat_counts_once(cli):
    rows = separable(60, 0)
    rows[:40].to_csv("monday.csv", index=False)
    pd.concat([rows, rows[50:]]).to_csv("tuesday.csv", index=False)
    separable(20, 1).to_csv("renumbered.csv", index=False)
    files = [f"--labeled={name}.csv" for name in ("monday", "tuesday", "renumbered")]
    cli("fit", *files, "--target", "y", *NEAREST, "--out", "run")
    assert summary("run")["labeled_rows"] == 80


def test_plain_folds_share_out_every_class():
    y = np.repeat(range(3), [2, 11, 7])
    counts = np.zeros((3, 5))
    np.add.at(counts, (y, deal(y, 3, Ties.none(20), np.random.default_rng(0)).held_in), 1)
    assert np.ptp(counts, axis=1).max() == 1 and np.ptp(counts.sum(axis=0)) == 0


@pytest.mark.parametrize("seed", range(20))
def test_folds_go_forward_and_keep_units_apart(seed):
    rng = np.random.default_rng(seed)
    times, y = rng.integers(rng.integers(8, 200), size=120) * 1.0, rng.integers(3, size=120)
    units = [np.arange(120), rng.integers(12, size=120), times.astype(int) // 2][seed % 3]
    ties = Ties(units, np.zeros(120, bool), times, seed % 3 > 0)
    folds = deal(y, 3, ties, rng)
    assert len(folds) >= 3
    for train, held in folds:
        assert times[train].max() < times[held].min()
        assert not set(units[train]) & set(units[held])


def drifting(n_rows=240):
    """The level wanders, and column `day` gives it away to shuffled folds."""
    rng = np.random.default_rng(0)
    day = np.arange(n_rows) // 8
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(3 * np.arange(n_rows), "h")
    level = 10 * rng.normal(size=day.max() + 1)[day]
    table = {"when": when, "day": day + 0.5, "y": level + rng.normal(size=n_rows)}
    return pd.DataFrame(table).sample(frac=1, random_state=0)


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%s"])
def test_time_gives_the_error_on_later_rows(cli, form):
    drifting().to_csv("rows.csv", index=False, date_format=form)
    cli("fit", *DATA, *FOREST, "--time", "when")
    assert summary("run")["features"] == 1
    assert -summary("run")["details"]["selection"]["labels_only_score"] > 7
    drifting().drop(columns=["when", "y"]).to_csv("later.csv", index=False)
    cli("predict", "run", "later.csv", "--out", "predictions.csv")


def test_time_in_python_is_values_or_a_column():
    X = drifting()
    y, model = X.pop("y"), raysl.AutoCommitteeRegressor(n_estimators=5, max_iter=0, random_state=0)
    shuffled = model.fit(X[["day"]], y).selection_["labels_only_score"]
    by_values = model.fit(X[["day"]], y, time=X["when"]).selection_["labels_only_score"]
    assert model.fit(X, y, time="when").selection_["labels_only_score"] == by_values < 2 * shuffled
    folds = raysl.evaluate("coreg", X, y, time="when", folds=2).folds.to_pandas()
    assert folds["labeled_rows"].tolist() == [80, 160] * 2


def test_a_labeled_row_needs_its_time(cli):
    table = drifting().reset_index(drop=True)
    table.loc[4, "when"] = None
    table.to_csv("rows.csv", index=False)
    assert "line 6" in cli("fit", *DATA, "--time", "when", status=2).err


def test_ids_and_labels_alone_find_their_groups_in_the_pool(cli):
    table = coin_flips("groups", 0).rename_axis("id").reset_index()
    table.drop(columns="y").to_parquet("pool.parquet")
    table[:100][["id", "y"]].to_csv("rows.csv", index=False)
    table[100:][["id", "y"]].to_csv("more.csv", index=False)
    more = "--labeled", "more.csv", "--unlabeled", "pool.parquet", "--group", "owner"
    cli("fit", *DATA, *more, *FOREST)
    assert summary("run")["features"] == 8
    assert summary("run")["details"]["selection"]["labels_only_score"] < CHANCE


def test_a_query_carries_the_group_for_the_next_fit(cli):
    table = coin_flips("groups", 0)
    table[:100].to_csv("rows.csv", index=False)
    table[100:].drop(columns="y").to_parquet("pool.parquet")
    cli("fit", *DATA, "--group", "owner", *NEAREST)
    cli("query", "run", "pool.parquet", "--count", 5, "--out", "ask.csv")
    asked = pd.read_csv("ask.csv")
    assert asked["owner"].tolist() == table["owner"][100 + asked["raysl_row"]].tolist()


@pytest.mark.parametrize("differs", ["category", "date", "blanks"])
def test_a_record_that_was_entered_again_is_on_one_side(differs):
    X, rng = coin_flips("repeats", 0, copies=3), np.random.default_rng(0)
    owners, y = coin_flips("groups", 0, copies=3)["owner"].to_numpy(), X.pop("y")
    if differs == "category":
        X["channel"] = rng.choice(["web", "mail", "phone"], len(X))
    elif differs == "date":
        X["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=150), "D")
    else:
        X = X.mask(rng.random(X.shape) < 0.05)
    for train, test in raysl.SemiSupervisedKFold().split(X, y):
        assert np.isin(owners[test], owners[train]).mean() < 0.1


def test_stock_rows_do_not_chain_the_groups():
    X, rng = separable(240, 0).drop(columns="id"), np.random.default_rng(0)
    X.iloc[:36] = X.iloc[np.arange(36) % 3].to_numpy()
    y, groups = X.pop("y"), rng.integers(12, size=240)
    for train, test in raysl.SemiSupervisedKFold().split(X, y, groups):
        assert len(train) > 120
        assert not np.isin(groups[test], groups[train]).any()
        assert not X["x0"].iloc[test].isin(X["x0"].iloc[train]).any()
