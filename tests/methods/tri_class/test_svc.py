import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import raysl
from raysl.methods.tri_class.svc import TriClassSVC

X, y = make_blobs(120, 3, centers=4, random_state=3)


def test_passes_scikit_learns_checks():
    reason = "as for SVC: repeats change gamma='scale', and the optimum is only reached to tol"
    failing = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    check_estimator(TriClassSVC(), expected_failed_checks=failing, on_skip=None)


def test_a_weight_counts_as_repeats():
    counts, model = np.arange(len(y)) % 3, TriClassSVC(C=0.3, gamma=0.5, tol=1e-8)
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, y, counts).predict_proba(X), expected, atol=1e-6)


def test_probabilities_follow_equations_12_55_to_12_58():
    model = TriClassSVC(gamma=0.1).fit(X, y)
    scores = rbf_kernel(X, X[model.support_], gamma=0.1) @ model.dual_coef_.T
    support = np.zeros((len(X), 4))
    for number, (k, h) in enumerate(model.pairs_):
        one, two = (expit(scores[:, number] - b) for b in model.thresholds_[number])
        expected = np.column_stack([one * two, one * (1 - two), 1 - one])
        np.testing.assert_allclose(model.decision_profile(X)[:, number], expected)
        assert np.mean(expected.argmax(axis=1) == 1 - (y == k) + (y == h)) > 0.95
        support[:, [k, h]] += expected[:, [0, 2]]
    np.testing.assert_allclose(model.predict_proba(X), support / support.sum(axis=1)[:, None])


def test_two_classes_give_the_ordinary_svm():
    noisy = (X[:, 0] + np.random.default_rng(0).normal(0, 4, len(X))) > 0
    ours, theirs = TriClassSVC(tol=1e-8).fit(X, noisy), SVC(C=32, tol=1e-8).fit(X, noisy)
    expected = expit(theirs.decision_function(X))
    np.testing.assert_allclose(ours.predict_proba(X)[:, 1], expected, atol=1e-3)


def test_a_warm_start_resumes_from_the_last_solution():
    model = TriClassSVC(warm_start=True).fit(X, y)
    assert model.n_iter_.min() > 0
    assert model.fit(X, y).n_iter_.max() == 0
    assert model.fit(X[::-1], y[::-1]).score(X, y) > 0.95


def test_is_a_member_that_saves_even_when_its_bag_misses_classes(tmp_path):
    model = raysl.CoBCClassifier(TriClassSVC(), bootstrap=True, max_iter=1, random_state=0)
    model.fit(X[:8], y[:8], X[8:]).save(tmp_path / "model.raysl")
    assert set(raysl.load(tmp_path / "model.raysl").predict(X)) == set(y[:8])


def test_refuses_a_bad_parameter():
    with pytest.raises(raysl.InputError, match="Did you mean 'rbf'"):
        TriClassSVC(kernel="rfb").fit(X, y)
