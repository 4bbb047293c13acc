"""Co-Training, self-training and Co-EM against their pseudo-code, and the views parameter."""

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import raysl
from raysl.ensemble.shares import rebalanced
from raysl.methods.committees.views import make_views
from raysl.methods.setup.training import prepare
from tests.fixtures.rounds import PLAIN, clusters, errors

VIEWS = [[0, 1], [2, 3], [4, 5]]


def algorithm_7(X, y, pool, views, quotas, rounds):
    left, picked = list(range(len(pool))), []
    for _ in range(rounds):
        for view, model in [(view, GaussianNB().fit(X[:, view], y)) for view in views]:
            output = dict(zip(left, model.predict_proba(pool[left][:, view]), strict=True))
            for label, quota in enumerate(quotas):
                of_class = [row for row in output if output[row].argmax() == label]
                for row in sorted(of_class, key=lambda row: -output[row].max())[:quota]:
                    X, y = np.vstack([X, pool[row]]), np.append(y, label)
                    left.remove(row)
                    picked.append((row, label))
    return picked, [GaussianNB().fit(X[:, view], y) for view in views]


def mean_output(models, views, X):
    return np.mean([m.predict_proba(X[:, v]) for m, v in zip(models, views, strict=True)], axis=0)


@pytest.mark.parametrize("views", [VIEWS, [list(range(6))]], ids=["co-training", "self-training"])
def test_follows_algorithm_7(views):
    X, y, pool, test, _ = clusters(0, labeled=48, classes=3, features=6, pool=90)
    keep = (y == 0) | (np.arange(48) < 24)  # priors of 1/2, 1/4 and 1/4
    sizes = {"max_iter": 3, "growth": 4, "pool_size": "all", **PLAIN}
    model = raysl.SelfTrainingClassifier(GaussianNB(), **sizes)
    if len(views) > 1:
        model = raysl.CoTrainingClassifier(GaussianNB(), views=views, **sizes)
    labels = model.fit(X[keep], y[keep], pool).pseudo_labels_.to_pydict()
    picked, models = algorithm_7(X[keep], y[keep], pool, views, [2, 1, 1], 3)
    assert sorted(zip(labels["row"], labels["label"], strict=True)) == sorted(picked)
    expected = mean_output(models, views, test)
    np.testing.assert_allclose(model.predict_proba(test), expected, atol=1e-6)


def test_co_em_trains_each_view_on_the_soft_labels_of_the_other(monkeypatch):
    monkeypatch.setattr("raysl.methods.views.co_em.LEAST_SHARE", 0)
    X, y, pool, test, _ = clusters(0, labeled=30, classes=3, features=4, pool=60)
    views, rows = VIEWS[:2], np.vstack([X, pool, pool, pool])
    labels = np.concatenate([y, np.repeat([0, 1, 2], len(pool))])
    models = [GaussianNB().fit(X[:, view], y) for view in views]
    for student, other in [(0, 1), (1, 0)] * 3:
        soft = models[other].predict_proba(pool[:, views[other]])
        weights = np.concatenate([np.ones(len(y)), 0.5 * soft.T.ravel()])
        models[student] = GaussianNB().fit(rows[:, views[student]], labels, weights)
    model = raysl.CoEMClassifier(
        GaussianNB(), views=views, max_iter=3, unlabeled_weight=0.5, keep_priors=False, **PLAIN
    ).fit(X, y, pool)
    expected = mean_output(models, views, test)
    np.testing.assert_allclose(model.predict_proba(test), expected, atol=1e-5)
    assert len(model.pseudo_labels_) == len(pool)


def test_balancing_gives_the_priors_and_keeps_the_order_of_the_odds():
    soft = np.random.default_rng(0).dirichlet([4, 1, 1], 200)
    after = rebalanced(soft, np.array([0.2, 0.3, 0.5]), 50)
    np.testing.assert_allclose(after.mean(axis=0), [0.2, 0.3, 0.5], atol=1e-6)
    assert np.ptp(after[:, 0] / after[:, 1] / (soft[:, 0] / soft[:, 1])) < 1e-6


@pytest.mark.parametrize(
    "model",
    [
        raysl.SelfTrainingClassifier("bayes", growth=20),
        raysl.CoTrainingClassifier("bayes", growth=10),
        raysl.CoEMClassifier(),
    ],
    ids=lambda model: model._name,
)
def test_gains_from_the_pool(model):
    before, after = errors(model, labeled=6)
    assert after < 0.7 * before


@pytest.fixture(scope="module")
def data():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 4)))
    frame = frame.set_axis(["pix_0", "pix_1", "fou_0", "fou_1"], axis=1)
    frame["colour"] = ["red", "green", "blue"] * 4
    return prepare(raysl.CoTrainingClassifier(random_state=0), frame, [0, 1] * 6, None)


def test_views_are_names_positions_or_patterns(data):
    views = make_views(data, [["pix_*"], [2, "colour"]])
    assert [view.tolist() for view in views] == [[0, 1], [2, 4, 5, 6]]


@pytest.mark.parametrize(("views", "count"), [(None, 2), (3, 3)])
def test_a_random_split_uses_each_column_once_and_keeps_a_category_whole(data, views, count):
    split = make_views(data, views)
    assert len(split) == count
    assert sorted(np.concatenate(split)) == list(range(7))
    assert any({4, 5, 6} <= set(view) for view in split)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (raysl.CoTrainingClassifier(views="pix_*"), "list of views"),
        (raysl.CoTrainingClassifier(views=[["pix_*"]]), "at least 2"),
        (raysl.CoEMClassifier(views=[["pix_*"], ["kar_*"]]), "No column matches"),
        (raysl.CoEMClassifier(["lda", "knn", "tree"]), "3 members, but there are 2 views"),
        (raysl.OLTVClassifier(views=3), "two views"),
    ],
)
def test_bad_views_are_refused(data, model, message):
    with pytest.raises(raysl.InputError, match=message):
        model._method(data)
