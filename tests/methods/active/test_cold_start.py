import numpy as np
import pytest

import raysl

TRUTH = (np.arange(300) % 10 == 0).astype(int)
X = np.random.default_rng(0).normal(size=(300, 3)) + 4 * TRUTH[:, None]


def small(kind=raysl.QBCClassifier):
    return kind("tree", n_estimators=3, max_iter=8, n_queries=5, random_state=0)


@pytest.mark.parametrize("given", ["none", "one class", "one class and a file"])
def test_the_budget_is_spent_once_on_distinct_rows(given, tmp_path):
    asked = []

    def oracle(rows):
        asked.extend(rows.tolist())
        return [None if row % 7 == 3 else ["ok", "fraud"][TRUTH[row]] for row in rows]

    y = np.full(300, None)
    y[1:3] = None if given == "none" else "ok"
    np.save(tmp_path / "pool.npy", X)
    data = (X[1:3] + 0.1, y[1:3], tmp_path / "pool.npy") if "file" in given else (X, y)
    model = small().fit(*data, oracle=oracle)
    assert len(asked) == len(set(asked)) == 40
    assert model.queried_ == [row for row in asked if row % 7 != 3]
    assert np.mean((model.predict(X) == "fraud") == TRUTH) > 0.95


def test_regression_starts_too():
    model = small(raysl.QBCRegressor).fit(X, np.full(300, np.nan), oracle=lambda rows: X[rows, 0])
    assert model.score(X, X[:, 0]) > 0.7


def test_an_oracle_that_knows_one_class_gets_a_clear_error():
    with pytest.raises(raysl.InputError, match="After 40 queries"):
        small().fit(X, np.full(300, -1), oracle=np.zeros_like)
