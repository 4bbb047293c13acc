import json
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, make_friedman1
from sklearn.metrics import balanced_accuracy_score

import raysl
from raysl import AutoCommitteeClassifier, AutoCommitteeRegressor, InputError
from raysl.methods.auto import bench, portfolio
from raysl.methods.auto.candidates.base import FoldData, Name


@cache
def digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(np.flatnonzero(y < 5))
    return X[order], y[order]


@cache
def on_digits(max_iter=3):
    X, y = digits()
    labeled = np.concatenate([np.flatnonzero(y[:100] == c)[:4] for c in range(5)])
    model = AutoCommitteeClassifier(max_iter=max_iter, random_state=0)
    return model.fit(X[labeled], y[labeled], X[100:550])


def test_a_helpful_pool_lowers_the_error_and_is_accounted_for():
    X, y = digits()
    model, alone = on_digits(), on_digits(0)
    assert 1 - model.score(X[550:], y[550:]) < 0.7 * (1 - alone.score(X[550:], y[550:]))

    selection = json.loads(json.dumps(model.selection_, allow_nan=False))
    assert selection["uses_pool"] and selection["gain"] > 0
    assert selection["labels_only_score"] == alone.selection_["labels_only_score"]
    assert sum(c["weight"] for c in selection["candidates"]) == pytest.approx(1)
    assert [r["stage"] for r in model.history_] == ["self-training", "graphs", "co-training"]
    labels = model.pseudo_labels_.to_pydict()
    assert np.mean(y[100:550][labels["row"]] == labels["label"]) > 0.9
    assert "before it tried the pool" in alone.selection_["verdict"]


@pytest.mark.filterwarnings("ignore:The pool looks unlike")
def test_a_misleading_pool_is_declined():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(336, 4))
    X[:, 0] += 0.5 * np.sign(X[:, 0])
    pool = X[36:] * [0.05, 1, 1, 1]  # it fills the gap between the classes
    y = X[:36, 0] > 0
    model = AutoCommitteeClassifier(random_state=0).fit(X[:36], y, pool)
    alone = AutoCommitteeClassifier(random_state=0).fit(X[:36], y)
    assert not model.selection_["uses_pool"] and not len(model.pseudo_labels_)
    assert "labels alone" in model.selection_["verdict"]
    np.testing.assert_array_equal(model.predict_proba(X), alone.predict_proba(X))


@pytest.mark.parametrize("n_classes", [3, 0])
def test_held_out_labels_shape_nothing_in_their_fold(n_classes):
    rng = np.random.default_rng(0)
    X, pool = rng.normal(size=(30, 3)), rng.normal(size=(60, 3))
    y = np.arange(30) % 3 if n_classes else X[:, 0] + rng.normal(size=30)
    folds = np.arange(30) % 5

    def first_fold(y):
        validation, outputs = bench.ValidationSet(FoldData(X, y, n_classes, 0, pool), None), []
        for stage in portfolio.stages(X, n_classes):
            if taught := [bench.teach(validation, (t, 0, folds != 0)) for t in stage.teachers]:
                validation = replace(validation, pool_predictions=[np.mean(taught, axis=0)])
            outputs += [
                bench.validate(validation, (c, 0, folds != 0, folds == 0))
                for c in stage.candidates.values()
            ]
        return outputs

    np.testing.assert_array_equal(first_fold(y), first_fold(np.where(folds == 0, y[0], y)))


@dataclass(frozen=True)
class Echo:
    """Predicts a row's first column, and is its own candidate."""

    def fit(self, fold):
        return self

    def predict(self, X):
        return X[:, 0].astype(float)


@pytest.mark.parametrize(("rows", "validated"), [(23, 23), (2_500, 500), (30_000, 2_000)])
def test_held_out_outputs_line_up_with_their_rows(monkeypatch, rows, validated):
    monkeypatch.setattr(portfolio, "labels_only", lambda *_: {Name("echo"): Echo()})
    X = np.random.default_rng(0).normal(size=(rows, 1))
    model = AutoCommitteeRegressor(preprocess=None, backend="local")
    selection = model.fit(X, X[:, 0]).selection_
    assert (selection["labels_only_score"], selection["validated_rows"]) == (0, validated)


def test_the_metric_moves_the_decision_towards_a_rare_class():
    rng = np.random.default_rng(0)
    y = np.arange(2_120) % 10 == 0
    X = rng.normal(size=(len(y), 2)) + y[:, None]

    def balanced(scoring):
        model = AutoCommitteeClassifier(scoring=scoring, random_state=0).fit(X[:120], y[:120])
        return balanced_accuracy_score(y[120:], model.predict(X[120:]))

    assert balanced("balanced_accuracy") > balanced(None) + 0.05


def test_regression_spread_is_the_size_of_the_errors():
    X, y = make_friedman1(900, 5, noise=1.0, random_state=0)
    ratios = []
    for rows in np.arange(400).reshape(2, -1):
        model = AutoCommitteeRegressor(random_state=0).fit(X[rows[:80]], y[rows[:80]], X[rows[80:]])
        values, spread = model.predict(X[400:], return_std=True)
        assert model.score(X[400:], y[400:]) > 0.8
        ratios.append((values - y[400:]) / spread)
    assert 0.7 < np.sqrt(np.mean(np.square(ratios))) < 1.3
    assert model.termination_condition_ == "all_tried"


@pytest.mark.parametrize("width", [12, 6_000])
def test_two_sparse_labels_a_class_survive_saving(width, tmp_path):
    y = np.arange(100) % 4
    noise = sparse.random_array((100, width - 4), density=2 / width, rng=0)
    X = sparse.hstack([np.eye(4)[y], 0.1 * noise], format="csr")
    model = AutoCommitteeClassifier(preprocess=None, random_state=0).fit(X[:8], y[:8], X[8:])
    assert model.score(X, y) == 1
    model.save(tmp_path / "model.raysl")
    loaded = raysl.load(tmp_path / "model.raysl")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.selection_ == model.selection_


@pytest.mark.parametrize(
    ("scoring", "message"),
    [("acuracy", "Did you mean 'accuracy'"), ("f1", "does not suit"), (len, "must name")],
)
def test_a_wrong_metric_is_refused(scoring, message):
    with pytest.raises(InputError, match=message):
        AutoCommitteeClassifier(scoring=scoring).fit(np.eye(6), np.arange(6) % 3)
