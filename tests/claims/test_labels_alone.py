"""Whatever is wrong with the pool, `auto` is about as good as without one."""

import numpy as np
import pandas as pd
import pytest

import raysl
from tests.fixtures.claims import WORDS, separable, summary, topics

POOL_ROWS = 1_200


def damaged_table(how, seed):
    pool, rng = separable(POOL_ROWS, seed + 100), np.random.default_rng(seed)
    if how == "one class":
        pool = separable(3 * POOL_ROWS + 300, seed).query("y == 'oak'")
    pool = pool.drop(columns=["id", "y"])
    changes = {
        "no data": pool["x0"].mask(np.arange(len(pool)) == 7, -3.4e38),
        "marks": pool["x0"].mask(rng.random(len(pool)) < 0.2, -9999),
        "other unit": pool["x0"] * 1000,
        "shifted": pool["x0"] + 4,
        "constant": 0.0,
        "empty": np.nan,
        "foreign": rng.exponential(50, len(pool)),
    }
    return pool.assign(x0=changes.get(how, pool["x0"]))


def damaged_texts(how, seed):
    pool = topics(
        POOL_ROWS, seed + 100, [f"{word}x" for word in WORDS] if how == "foreign" else WORDS
    )
    changes = {
        "empty": None,
        "boilerplate": "sent from my phone " * 9 + pool["text"],
        "one text": pool["text"][0],
        "cut": pool["text"].str[4:20],
    }
    return pool[["text"]].assign(text=changes.get(how, pool["text"]))


def assert_no_worse(labeled, pool, test, seed):
    model = raysl.AutoCommitteeClassifier(n_estimators=20, random_state=seed, backend="local")
    y, truth = labeled.pop("y"), test.pop("y")
    alone = model.fit(labeled, y).predict_proba(test)
    outputs = model.fit(labeled, y, pool).predict_proba(test)
    errors = [np.mean(model.classes_[found.argmax(axis=1)] != truth) for found in (alone, outputs)]
    assert errors[1] <= errors[0] + 0.01
    if not model.selection_["uses_pool"]:
        np.testing.assert_array_equal(outputs, alone)


TABLES = ["no data", "marks", "other unit", "shifted", "constant", "empty", "foreign", "one class"]
TEXTS = ["foreign", "empty", "boilerplate", "one text", "cut"]
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


@pytest.mark.parametrize(("seed", "how"), list(enumerate(TABLES)))
def test_no_pool_of_a_table_costs_more_than_a_point(how, seed):
    labeled, test = (separable(n, seed + n).drop(columns="id") for n in (90, 4000))
    assert_no_worse(labeled, damaged_table(how, seed), test, seed)


@pytest.mark.parametrize(("seed", "how"), list(enumerate(TEXTS)))
def test_no_pool_of_texts_costs_more_than_a_point(how, seed):
    assert_no_worse(topics(60, seed), damaged_texts(how, seed), topics(3000, seed + 50), seed)


@pytest.mark.parametrize(
    "method", [raysl.GraphClassifier, raysl.EMClassifier, raysl.S3VMClassifier]
)
def test_the_pools_scales_withstand_a_wild_value(method):
    labeled, test = (separable(n, n).drop(columns="id") for n in (90, 2000))
    y, truth, pool = labeled.pop("y"), test.pop("y"), damaged_table("no data", 0)
    clean = method(random_state=0).fit(labeled, y, pool.drop(7)).score(test, truth)
    assert method(random_state=0).fit(labeled, y, pool).score(test, truth) > clean - 0.01


@pytest.mark.parametrize("mark", [-3.4e38, -9999])
def test_a_wild_labeled_value_does_not_erase_its_column(mark):
    labeled, test = (separable(n, n, gap=6).drop(columns="id") for n in (90, 1000))
    labeled.loc[3, "x0"] = mark
    model = raysl.SelfTrainingClassifier("knn").fit(labeled, labeled.pop("y"))
    assert model.score(test, test.pop("y")) > 0.85


@pytest.mark.parametrize("unit", ["date", "seconds", "days"])
def test_a_time_beyond_the_labeled_range_does_not_take_over(unit):
    def dated(table, first, days):
        days = np.linspace(first, first + days, len(table))
        moments = pd.Timestamp("2024-01-01") + pd.to_timedelta((86400 * days).round(), "s")
        when = {"date": moments, "seconds": 1.7e9 + 86400 * days, "days": days}[unit]
        return table.drop(columns="id").assign(when=when)

    labeled, later = dated(separable(90, 0, gap=5), 0, 7), dated(separable(1200, 1, gap=5), 7, 358)
    y, truth = labeled.pop("y"), later.pop("y")
    model = raysl.AutoCommitteeClassifier(n_estimators=20, max_iter=1, random_state=0)
    assert model.fit(labeled, y, later).score(later, truth) > 0.95


def approvals(n_rows, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    texts = [" ".join([*rng.choice(WORDS, 35), ("approved", "declined")[label]]) for label in y]
    return pd.DataFrame({"text": texts}), y


@pytest.mark.parametrize(("n_labeled", "n_pool"), [(1000, 0), (300, 1000)])
def test_a_common_word_that_decides_the_class_is_kept(n_labeled, n_pool):
    model = raysl.SelfTrainingClassifier("linear", max_iter=1, random_state=0)
    model.fit(*approvals(n_labeled, 0), approvals(n_pool, 1)[0] if n_pool else None)
    assert model.score(*approvals(300, 2)) > 0.95


def test_the_labeled_words_outlive_a_foreign_pool():
    labeled, test = topics(150, 0), topics(500, 1)
    model = raysl.SelfTrainingClassifier("linear", max_iter=1).fit(
        labeled, labeled.pop("y"), damaged_texts("foreign", 0)
    )
    vocabulary = set(model._model.encoder.blocks[0].features.terms.split("\n"))
    assert set(" ".join(labeled["text"]).split()) <= vocabulary
    assert model.score(test, test.pop("y")) > 0.6


def test_the_baseline_and_the_labels_alone_ignore_the_pool_and_the_method(cli):
    separable(60, 0).to_csv("labeled.csv", index=False)
    separable(500, 1, first_id=100).to_csv("test.csv", index=False)
    damaged_table("other unit", 0).to_csv("pool.csv", index=False)
    data = "--labeled", "labeled.csv", "--test", "test.csv", "--target", "y", "--overwrite"

    def scores(*more):
        cli("fit", *data, "--set", "max_iter=1", "--out", "run", *more)
        return summary("run")["scores"]

    plain = scores("--method", "em")
    pooled = scores("--method", "em", "--unlabeled", "pool.csv")
    raw = scores("--method", "cobc", "--set", "preprocess=null")
    assert pooled["labels_only"] == plain["final"]
    assert len({(found["baseline_name"], found["baseline"]) for found in (plain, pooled, raw)}) == 1
