"""Discriminants, kernel ridge, Gaussian processes and projections, against other solvers."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge

from raysl.learners.kernel.gaussian_process import GaussianProcessLearner, negative_log_posterior
from raysl.learners.kernel.ridge import SLOPE, KernelRidgeLearner
from raysl.learners.linear.discriminants import DiscriminantLearner, learn_metric
from raysl.learners.linear.projection import NormalScores, Projection

X, y = make_blobs([20, 30, 40], 3, cluster_std=5.0, random_state=0)


@pytest.mark.parametrize("pooling", [None, 0.0])
def test_discriminants_are_bayes_rule_for_gaussians(pooling):
    learner = DiscriminantLearner(pooling, shrinkage=0.0, temperature=1.0)
    priors = np.bincount(y) / len(y)
    by_class = [np.cov(X[y == c].T, bias=True) for c in range(3)]
    covariances = [np.tensordot(priors, by_class, 1)] * 3 if pooling is None else by_class
    logs = [
        stats.multivariate_normal(X[y == c].mean(0), covariances[c]).logpdf(X) for c in range(3)
    ]
    expected = softmax(np.transpose(logs) + np.log(priors), axis=1)
    np.testing.assert_allclose(learner.fit(X, y, n_classes=3, seed=0).predict(X), expected)


@pytest.mark.parametrize(("landmarks", "tolerance"), [(90, 1e-9), (70, 0.05)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_kernel_ridge_agrees_with_scikit_learn(landmarks, tolerance, container):
    weights = 1.0 + np.arange(len(y)) % 3
    targets = np.eye(3)[y] - np.average(np.eye(3)[y], axis=0, weights=weights)
    reference = KernelRidge(alpha=0.05, kernel="rbf", gamma=1 / (2 * X.var(axis=0).sum()))
    fitted = reference.fit(X, targets, weights).predict(X) + np.eye(3)[y] - targets
    learner = KernelRidgeLearner(landmarks=landmarks)
    model = learner.fit(container(X), y, n_classes=3, seed=0, weights=weights)
    np.testing.assert_allclose(model.predict(X), softmax(SLOPE * fitted, axis=1), atol=tolerance)


@pytest.mark.parametrize("kind", ["relevance", "discriminant"])
def test_learned_metrics_shrink_noise(kind):
    rows = np.random.default_rng(0).normal(size=(200, 10))
    labels = np.arange(200) % 2
    rows[:, 0] += 3 * labels
    stretch = np.linalg.norm(learn_metric(kind, rows, labels).axes, axis=0)
    assert stretch[0] > 2 * stretch[1:].max()


def test_the_gaussian_process_gradient_matches_differences():
    logs, data = np.random.default_rng(0).normal(size=6) / 2, (X / 5, y - 1.0)
    expected = approx_fprime(logs, lambda at: negative_log_posterior(at, *data)[0], 1e-6)
    np.testing.assert_allclose(negative_log_posterior(logs, *data)[1], expected, atol=1e-3)


def test_the_gaussian_process_finds_the_column_that_matters():
    rows = np.random.default_rng(0).uniform(-2, 2, (200, 4))
    values = 100 + np.sin(2 * rows[:, 0]) + rows[:, 1]
    model = GaussianProcessLearner().fit(rows[:60], values[:60], n_classes=0, seed=0)
    assert model.stretch[0] > 3 * model.stretch[2:].max()
    assert np.abs(model.predict(rows[60:]) - values[60:]).mean() < 0.05


@pytest.mark.parametrize("width", [20, 500])
def test_principal_axes_agree_with_scikit_learn(width):
    rows = np.random.default_rng(0).normal(1, 1, (100, width))
    rows[:, :2] *= [30, 15]
    scores = Projection.principal(sparse.csr_matrix(rows), 2, 0)(rows)
    expected = PCA(2, svd_solver="full").fit_transform(rows)
    np.testing.assert_allclose(np.abs(scores), np.abs(expected), atol=0.01)


def test_normal_scores_straighten_skew_and_keep_indicators():
    rng = np.random.default_rng(0)
    normal, flags = rng.normal(size=2_000), rng.integers(2, size=2_000)
    scores = NormalScores.of(rows := np.c_[np.exp(normal), flags])(rows)
    assert np.abs(scores[:, 0] - normal).mean() < 0.06
    np.testing.assert_array_equal(scores[:, 1], flags)
