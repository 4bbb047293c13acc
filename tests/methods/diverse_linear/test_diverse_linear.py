from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.svm import LinearSVC

import raysl
from raysl.methods.diverse_linear.training import Loss
from tests.fixtures.rounds import PLAIN, clusters, errors


def test_the_loss_is_the_talks_with_tanh_for_the_sign():
    X, y, pool, *_ = clusters(0, features=3, pool=20)
    rows, signs = np.vstack([X, pool]), 2.0 * y - 1

    def literal(flat):
        members = flat.reshape(4, 3).T
        scores = [rows @ w[:-1] + w[-1] for w in members]
        accuracy = sum((np.maximum(1 - signs * score[: len(y)], 0) ** 2).sum() for score in scores)
        agreement = sum(np.mean(np.tanh(p) * np.tanh(q)) for p, q in combinations(scores, 2))
        return sum(w @ w for w in members) / 2 + 0.7 * accuracy + 5 * agreement

    flat = np.random.default_rng(0).normal(size=12)
    value, gradient = Loss(rows, 0.7, 5.0)(flat, signs)
    assert value == pytest.approx(literal(flat))
    np.testing.assert_allclose(gradient, approx_fprime(flat, literal), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_without_diversity_every_member_is_a_linear_svm(classes):
    X, y, *_ = clusters(0, labeled=60, classes=classes)
    model = raysl.DiverseLinearClassifier(n_estimators=2, C=0.1, diversity=0, **PLAIN).fit(X, y)
    expected = LinearSVC(C=0.1, tol=1e-8).fit(X, y).coef_
    for member in model._model.predictor.members:
        np.testing.assert_allclose(member.coef / 2, expected, atol=1e-3)


def test_the_pool_makes_the_members_agree_less_on_new_rows():
    X, y, pool, test, _ = clusters(0, labeled=20, features=40, gap=0.3)

    def agreement(rows):
        model = raysl.DiverseLinearClassifier(diversity=5, **PLAIN).fit(X, y, rows)
        votes = 2 * model._model.predictor.outputs(test).argmax(axis=2) - 1
        return np.mean(votes.mean(axis=0) ** 2)

    assert agreement(pool) < 0.9 * agreement(None)


def accidents(seed):
    """Four columns follow the class in the labeled rows by accident, and are noise elsewhere."""
    X, y, pool, test, y_test = clusters(seed, labeled=20, features=14)
    X[:, :4] = X[:, :4] / 10 + y[:, None] - 0.5
    for rows in pool, test:
        rows[:, :4] = np.random.default_rng(len(rows) + seed).normal(size=(len(rows), 4)) * 2
    return X, y, pool, test, y_test


def test_gains_from_the_pool():
    before, after = errors(raysl.DiverseLinearClassifier(), accidents)
    assert after < 0.7 * before
