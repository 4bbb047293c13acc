import numpy as np
import pandas as pd
import pytest

from raysl.methods.active.variance import NOISE, lowering_variance, smooth_covariance


@pytest.mark.parametrize("n_labeled", [0, 4])
def test_each_row_is_the_best_by_brute_force(n_labeled):
    rng = np.random.default_rng(0)
    points, masses = rng.normal(size=(40, 3)), rng.random(40)
    prior, chosen = smooth_covariance(points), list(range(n_labeled))

    def left(rows):
        noisy = prior[np.ix_(rows, rows)] + NOISE * np.eye(len(rows))
        return masses @ (prior - prior[:, rows] @ np.linalg.solve(noisy, prior[rows])).diagonal()

    for _ in range(8):
        chosen.append(min({*range(40)} - {*chosen}, key=lambda row: left([*chosen, row])))
    assert lowering_variance(prior, masses, n_labeled, 8).tolist() == chosen[n_labeled:]


@pytest.mark.parametrize("kind", ["table", "constant", "text"])
def test_sample_and_query_ask_for_each_row_once(cli, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    pool = pd.DataFrame({"id": range(300), "a": rng.normal(size=300), "b": rng.lognormal(size=300)})
    pool.loc[::7, "b"] = np.nan
    if kind == "constant":
        pool["b"] = 1.0
    if kind == "text":
        pool["b"] = [" ".join(f"w{n}" for n in row) for row in rng.integers(99, size=(300, 8))]
    pool.to_csv("pool.csv", index=False)
    named = "--target", "y", "--id", "id", "--task", "regression"
    cli("sample", "pool.csv", *named, "--count", "20", "--out", "first.csv")
    first = pd.read_csv("first.csv")
    assert set(first.raysl_strategy) == {"variance"}
    assert kind == "text" or first.a.std() > pool.a.std()
    first.assign(y=2 * first.a).to_csv("first.csv", index=False)
    method = "--set", "max_iter=0", "--unlabeled", "pool.csv"
    cli("fit", "--labeled", "first.csv", *named, *method, "--out", "run")
    cli("query", "run", "pool.csv", "--count", "400", "--out", "second.csv")
    assert sorted([*first.id, *pd.read_csv("second.csv").id]) == list(range(300))
