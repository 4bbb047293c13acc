"""The thesis's further methods and options, each against an independent answer."""

from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.stats import entropy
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score, mutual_info_score
from sklearn.neighbors import NearestCentroid
from sklearn.svm import LinearSVC

import raysl
from raysl.ensemble.diversity import kappa_error
from raysl.ensemble.pruning import Criterion, select
from raysl.learners.names import VARIANTS, make_learner
from raysl.learners.rbf.prototypes import AxisRBF, lvq_step
from raysl.learners.trees.c45 import C45Learner, best_split, pessimistic_errors
from raysl.methods.committees.view_search import dependence, least_cut
from raysl.methods.views.coded import make_code
from tests.fixtures.tables import problem

X, Y, POOL, HIDDEN, TEST, TRUTH = problem("classification")
PLAIN = {"random_state": 0, "backend": "local"}
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


def test_s3vm_without_a_pool_is_a_linear_svm():
    ours = raysl.S3VMClassifier(preprocess=None).fit(X, Y)._model.predictor
    theirs = LinearSVC(C=0.1, intercept_scaling=1000, tol=1e-8).fit(X, Y)
    np.testing.assert_allclose(ours.coef / 3, theirs.coef_, atol=2e-3)


def test_s3vm_reaches_the_best_of_all_labelings():
    rng, signs = np.random.default_rng(0), np.resize([-1.0, 1.0], 12)
    rows = rng.normal(size=(12, 2)) * [0.3, 2] + signs[:, None] * [1.5, 0]
    model = raysl.S3VMClassifier(C=1, preprocess=None).fit(rows[:4], signs[:4] > 0, rows[4:])
    centred, weights = rows - rows[4:].mean(axis=0), np.r_[np.ones(4), np.full(8, 4 / 8)]

    alone = LinearSVC(C=1, intercept_scaling=1000, tol=1e-8).fit(rows[:4], signs[:4])
    level = alone.decision_function(rows[4:]).mean()

    def least(guessed):
        def objective(w):
            margins = np.r_[signs[:4], guessed] * (centred @ w + level)
            return w @ w / 2 + weights @ (1 - margins).clip(0) ** 2

        return minimize(objective, [0, 0]).fun

    best = min(map(least, product([-1, 1], repeat=8)))
    assert model.history_[-1]["objective"] == pytest.approx(best, rel=1e-3)


def test_the_pool_helps_s3vm_with_many_classes():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    labeled, pool, test = np.split(order, [80, 1200])
    model = raysl.S3VMClassifier(backend="local")
    alone = model.fit(X[labeled], y[labeled]).score(X[test], y[test])
    assert model.fit(X[labeled], y[labeled], X[pool]).score(X[test], y[test]) > alone + 0.01


def test_decorate_never_raises_its_error_and_beats_its_first_member():
    X, y = load_digits(return_X_y=True)
    model = raysl.DecorateClassifier(**PLAIN).fit(X[:100], y[:100])
    errors = [record["error"] for record in model.history_]
    assert errors == sorted(errors, reverse=True) and model.history_[-1]["members"] > 5
    alone = raysl.DecorateClassifier(max_iter=0, **PLAIN).fit(X[:100], y[:100])
    assert model.score(X[100:], y[100:]) > alone.score(X[100:], y[100:]) + 0.05


def test_algorithm_8_asks_for_the_top_of_the_whole_pool_and_redraws():
    def fit(rounds):
        printed = {"redraw": True, "balance": False, "pool_size": "all"}
        model = raysl.QBCClassifier("lda", max_iter=rounds, n_queries=4, **printed, **PLAIN)
        return model.fit(X, Y, POOL, oracle=HIDDEN.__getitem__)

    first, second = fit(1), fit(2)
    top = np.sort(first.predict_proba(POOL), axis=1)
    order = [row for row in np.argsort(top[:, -1] - top[:, -2]) if row not in first.queried_]
    assert second.queried_ == first.queried_ + order[:4]
    columns = [
        [m.columns.tolist() for m in fitted._model.predictor.members] for fitted in (first, second)
    ]
    assert columns[0] != columns[1]


def test_co_emt_without_queries_is_co_em():
    model = raysl.CoTestingClassifier(co_em=True, max_iter=0, **PLAIN).fit(X, Y, POOL)
    co_em = raysl.CoEMClassifier(**PLAIN).fit(X, Y, POOL)
    np.testing.assert_array_equal(model.predict_proba(TEST), co_em.predict_proba(TEST))
    model.set_params(max_iter=2, n_queries=2).fit(X, Y, POOL, oracle=HIDDEN.__getitem__)
    assert len(model.queried_) == 4


def test_em_after_the_queries_changes_the_model_and_no_query():
    plain, then, each = (
        raysl.QBCClassifier("bayes", n_estimators=3, max_iter=2, em=em, **PLAIN).fit(
            X, Y, POOL, oracle=HIDDEN.__getitem__
        )
        for em in (None, "then", "with")
    )
    assert plain.queried_ == then.queried_ != each.queried_
    assert not np.allclose(plain.predict_proba(TEST), then.predict_proba(TEST))


def test_a_stream_with_a_fixed_model_asks_for_the_pools_top_share():
    rows = np.random.default_rng(0).normal(X.mean(axis=0), X.std(axis=0), (2000, X.shape[1]))
    model = LogisticRegression(max_iter=1000)
    asked = raysl.query_stream(model, X, Y, rows, lambda row: 0, 0.1, 10**6).queried_
    top = np.sort(model.fit(X, Y).predict_proba(rows), axis=1)
    assert all(count <= 0.1 * (place + 1) for count, place in enumerate(asked, 1))
    assert len(set(asked) & set(np.argsort(top[:, -1] - top[:, -2])[:200])) > 160


def test_euclidean_templates_are_nearest_centroids(tmp_path):
    model = raysl.CoBCClassifier("lda", n_estimators=3, max_iter=0, **PLAIN).fit(X, Y)
    profiles = [np.hstack(model._model.predictor.outputs(model._encoded(r))) for r in (POOL, TEST)]
    raysl.combine(model, POOL, HIDDEN, "templates-euclidean").save(tmp_path / "model.raysl")
    expected = NearestCentroid().fit(profiles[0], HIDDEN).predict(profiles[1])
    np.testing.assert_array_equal(raysl.load(tmp_path / "model.raysl").predict(TEST), expected)
    assert raysl.combine(model, POOL, HIDDEN).score(TEST, TRUTH) > model.score(TEST, TRUTH) - 0.1


def test_kappa_error_pairs():
    *votes, y = np.random.default_rng(0).integers(3, size=(4, 50))
    pairs = combinations(votes, 2)
    expected = [(cohen_kappa_score(a, b), np.mean([a != y, b != y])) for a, b in pairs]
    np.testing.assert_allclose(np.transpose(kappa_error(np.array(votes), y)), expected, atol=1e-4)


def test_c45_splits_by_gain_ratio_and_prunes_noise():
    # Quinlan's worked example: upper limits of 0.206 for 0 errors in 6, and 0.750 for 0 in 1.
    found = [pessimistic_errors(np.array([n, 0.0]), 0.25) / n for n in (6, 1)]
    assert found == pytest.approx([0.206, 0.75], abs=1e-3)

    def measured(column, cut):
        sides = [Y[X[:, column] <= cut], Y[X[:, column] > cut]]
        left = sum(len(side) / len(Y) * entropy(np.bincount(side)) for side in sides)
        gain = entropy(np.bincount(Y)) - left
        return gain, gain / entropy(list(map(len, sides))), column, cut

    best = [max(measured(j, cut) for cut in np.sort(X[:, j])[1:-2]) for j in range(X.shape[1])]
    good = [split for split in best if split[0] >= np.mean([split[0] for split in best])]
    assert best_split(X, np.eye(3)[Y], 2) == max(good, key=lambda split: split[1])[2:]

    x = np.arange(200.0)[:, None]
    noisy = ((x[:, 0] >= 100) ^ (x[:, 0] % 20 == 10)).astype(int)
    assert len(C45Learner().fit(x, noisy, n_classes=2, seed=0).feature) == 3


def test_lvq_steps_by_hand():
    def moved(rule, same_class, x):
        centers = np.array([[0.0], [1.0]])
        lvq_step(rule, centers, np.array(same_class), np.array([x]), np.full(2, 0.04))
        return centers.ravel().tolist()

    assert moved("lvq1", [False, True], 0.25) == pytest.approx([-0.01, 1])
    assert moved("olvq1", [True, False], 0.25) == pytest.approx([0.01 / 1.04, 1])
    assert moved("lvq2.1", [False, True], 0.45) == pytest.approx([-0.018, 0.978])
    assert moved("lvq2.1", [False, True], 0.1) == [0, 1]
    assert moved("lvq3", [True, True], 0.25) == pytest.approx([0.002, 0.994])


def test_the_third_phases_gradient():
    rng = np.random.default_rng(0)
    fields, rows, targets = rng.normal(size=(3, 4, 2)), *rng.normal(size=(2, 9, 2))
    numeric = approx_fprime(
        fields.ravel(), lambda flat: AxisRBF(*flat.reshape(3, 4, 2)).loss(rows, targets)[0]
    )
    np.testing.assert_allclose(
        np.ravel(AxisRBF(*fields).loss(rows, targets)[1]), numeric, atol=1e-4
    )


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_learns_and_saves(name, tmp_path):
    X, y = load_digits(n_class=3, return_X_y=True)
    model = raysl.SelfTrainingClassifier(name, max_iter=1, **PLAIN).fit(X[:90], y[:90], X[90:200])
    model.save(tmp_path / "model.raysl")
    assert raysl.load(tmp_path / "model.raysl").score(X[200:], y[200:]) > 0.65
    alone = make_learner(name, "classification").fit(X[:1], y[:1], n_classes=3, seed=0)
    assert alone.predict(X[:1]).argmax() == y[0]


def test_the_independent_split_is_the_least_cut_and_finds_planted_blocks():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    block = rng.permutation(12) % 2
    rows = y[:, None] + rng.normal(size=(400, 2))[:, block] + rng.normal(0, 0.7, (400, 12))
    weights = dependence(rows, y)
    a, b = (np.digitize(rows[:, j], np.quantile(rows[:, j], [1 / 3, 2 / 3]), True) for j in (0, 1))
    given = [mutual_info_score(a[y == k], b[y == k]) for k in (0, 1)]
    assert weights[0, 1] == pytest.approx(np.mean(given))

    def across(half):
        return np.delete(weights[list(half)], half, axis=1).sum()

    best = min(map(across, combinations(range(12), 6)))
    assert across(least_cut(weights, rng)) == pytest.approx(best)
    for views in "confident", "independent":
        model = raysl.CoTrainingClassifier(views=views, max_iter=0).fit(rows, y, rows)
        first, second = (member.columns for member in model._model.predictor.members)
        assert sorted([*first, *second]) == list(range(12))
    assert len(set(block[first])) == 1


@pytest.mark.parametrize("codes", ["dense", "sparse", "ddag"])
def test_codes_predict_the_nearest_codeword_or_the_winner_of_all_pairs(codes, tmp_path):
    model = raysl.CoTrainingClassifier("lda", codes=codes, max_iter=2, **PLAIN).fit(X, Y, POOL)
    model.save(tmp_path / "model.raysl")
    coded, predicted = model._model.predictor, raysl.load(tmp_path / "model.raysl").predict(TEST)
    outputs = np.array(
        [machine.predict(model._encoded(TEST))[:, 1] for machine in coded.machines]
    ).T
    if codes == "ddag":
        sure, winner = np.nonzero(np.sign(outputs - 0.5) @ coded.code.T == 2)
        np.testing.assert_array_equal(predicted[sure], winner)
    else:
        distances = np.linalg.norm(2 * outputs[:, None] - 1 - coded.code, axis=2)
        np.testing.assert_array_equal(predicted, distances.argmin(axis=1))
    assert np.mean(predicted == TRUTH) > 0.7
    columns = make_code(codes, 8, np.random.default_rng(0)).T
    assert len({tuple(sign * column) for column in columns for sign in (1, -1)}) == 2 * len(columns)


def test_the_two_further_pruning_criteria_against_all_subsets():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=200)
    votes = np.where(rng.random((10, 200)) < 0.6, y, rng.integers(3, size=(10, 200)))

    def error(subset):
        return np.mean(
            [np.bincount(row_votes).argmax() for row_votes in votes[list(subset)].T] != y
        )

    found = select(votes, y, 3, Criterion.of("genetic"))[0]
    assert error(found) == min(map(error, combinations(range(10), 3)))

    def merit(subset):
        accuracy = np.mean([mutual_info_score(votes[m], y) for m in subset]) / np.log(2)
        shared = np.mean([mutual_info_score(*votes[[a, b]]) for a, b in combinations(subset, 2)])
        return (1 + accuracy) ** 3 * (1 + np.log(2) / shared)

    *before, last = select(votes, y, 4, Criterion.of("accuracy-diversity"))[0]
    assert last == max(set(range(10)) - set(before), key=lambda new: merit([*before, new]))
