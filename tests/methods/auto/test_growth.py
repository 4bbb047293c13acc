"""`auto` uses as many rows of a large pool as pay."""

import numpy as np
import pytest
from sklearn.datasets import make_moons

import raysl
from raysl.core import clock
from raysl.engine import context
from raysl.methods.auto import growth, portfolio


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(growth, "WHOLE_ROWS", 2_000)
    monkeypatch.setattr(growth, "CHEAP_ROWS", 2_000)
    monkeypatch.setattr(growth, "FIRST_STEPS", (100, 400))
    monkeypatch.setattr(context, "SAMPLE_ROWS", (1_000, 1_000))  # past which rows stay in the pool
    monkeypatch.setattr(
        portfolio, "stages", lambda *given, usual=portfolio.stages: usual(*given)[:1]
    )


def spirals(count, seed):
    """A graph follows them only once it has many rows."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    turn = np.sqrt(rng.random(count)) * 18 + 2
    X = turn[:, None] * np.c_[np.cos(turn + np.pi * y), np.sin(turn + np.pi * y)]
    return X + rng.normal(0, 0.35, X.shape), y


def fit(X, y, **params):
    model = raysl.AutoCommitteeClassifier(n_estimators=5, random_state=0, **params)
    return model.fit(X[:60], y[:60], X[60:])


def steps(model):
    return [point["pool_rows"] for point in model.selection_["pool_curve"][1:]]


def test_it_grows_while_rows_help_and_is_the_same_from_files_on_ray(ray_backend, tmp_path):
    import pandas as pd

    (X, y), (X_test, y_test) = spirals(20_060, 0), spirals(1_000, 1)
    model = fit(X, y, backend="local")
    assert steps(model)[:3] == [100, 400, 1_600] and model.history_[-1]["pool_rows_used"] > 1_600
    assert model.score(X_test, y_test) > 0.97 > fit(X, y, pool_size=1_000).score(X_test, y_test)
    pd.DataFrame(X[60:]).add_prefix("x").to_parquet(tmp_path / "pool.parquet", row_group_size=3_000)
    remote = raysl.AutoCommitteeClassifier(n_estimators=5, random_state=0, backend=ray_backend)
    remote.fit(X[:60], y[:60], tmp_path / "pool.parquet")
    np.testing.assert_array_equal(remote.predict_proba(X_test), model.predict_proba(X_test))


def test_it_stops_where_more_rows_change_nothing_unless_told_to_use_all():
    y = np.arange(10_060) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 2)) + 20 * y[:, None]
    assert fit(X, y).history_[-1]["pool_rows_used"] == 400
    assert steps(fit(X, y, pool_size="all")) == [100, 400, 10_000]


def test_a_fit_counts_all_its_cpu_time_and_a_shorter_path():
    with clock.running(clock.Clock()) as spent:
        fit(*make_moons(1_500, noise=0.1, random_state=0), backend="local")
    totals = spent.totals()
    assert 0 < spent.driver <= totals["critical_path"] < totals["work"]
