"""Discriminants, kernel ridge, Gaussian processes and projections, against other solvers."""

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.neural_network import MLPClassifier

from raysl.learners.kernel.gaussian_process import GaussianProcessLearner
from raysl.learners.kernel.likelihood import Likelihood
from raysl.learners.kernel.ridge import SLOPE, KernelRidgeLearner
from raysl.learners.kernel.single import RadialSums
from raysl.learners.linear.discriminants import DiscriminantLearner, learn_metric
from raysl.learners.linear.projection import NormalScores, Projection
from raysl.learners.linear.reshaping import Unskewed, with_residuals
from raysl.learners.network import NetworkLearner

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


@pytest.mark.parametrize(("additive", "rank"), [([], 0), ([0, 2], 2)])
def test_the_likelihood_is_a_normal_density_and_its_gradient_matches_differences(additive, rank):
    rows, targets = X / 5, np.c_[y - 1.0, y % 2 - 0.5]
    likelihood = Likelihood(rows, targets, np.array(additive, int), rank)
    vector = np.random.default_rng(0).normal(size=6 + len(additive) + 3 * rank) / 2

    def literal(vector):
        at = likelihood.covariance(vector)
        points = np.c_[rows * at.stretch, rows @ at.mixing]
        covariance = at.signal * Matern(nu=1.5)(points) + at.plane * rows @ rows.T / 3
        for column, variance in zip(additive, at.curves, strict=True):
            covariance += variance * Matern(2.0, nu=0.5)(rows[:, [column]])
        normal = stats.multivariate_normal(cov=covariance + at.noise * np.eye(len(y)))
        priors = [len(v) * np.log(v).var() / 2 for v in (at.stretch, at.curves) if len(v)]
        constant = targets.size * np.log(2 * np.pi) / 2
        return sum(priors) + 50 * np.sum(at.mixing**2) - normal.logpdf(targets.T).sum() - constant

    value, gradient = likelihood.loss(vector)
    assert value == pytest.approx(literal(vector), abs=1e-3)
    np.testing.assert_allclose(gradient, approx_fprime(vector, literal, 1e-6), atol=2e-3)


@pytest.mark.parametrize("n_classes", [0, 2])
def test_curves_and_mixing_learn_what_a_plain_process_cannot(n_classes):
    rows = np.random.default_rng(0).normal(size=(1_150, 8))
    cases = {
        GaussianProcessLearner(is_additive=True): np.abs(rows).sum(axis=1),
        GaussianProcessLearner(rank=2, steps=50): np.cos(rows.sum(axis=1) / 1.5),
    }
    for learner, values in cases.items():
        target = (values > np.median(values)) * 1 if n_classes else values
        errors = []
        for each in GaussianProcessLearner(), learner:
            model = each.fit(rows[:150], target[:150], n_classes=n_classes, seed=0)
            outputs = model.predict(rows[150:])
            errors.append(np.mean(((outputs[:, 1] if n_classes else outputs) - target[150:]) ** 2))
        assert errors[1] < (0.95 if n_classes else 0.7) * errors[0]
        lighter = RadialSums.of_process(model).predict(rows[150:])
        np.testing.assert_allclose(lighter, outputs, atol=0.02)


def test_the_laplacian_kernel_agrees_with_scikit_learn():
    model = KernelRidgeLearner(is_laplacian=True).fit(X, y * 1.0, n_classes=0, seed=0)
    reference = KernelRidge(alpha=0.05, kernel="laplacian", gamma=model.kernel.gamma)
    expected = reference.fit(X, y - y.mean()).predict(X + 1) + y.mean()
    np.testing.assert_allclose(model.predict(X + 1), expected)


@pytest.mark.parametrize("codes", [[0, 1, 2], [3, 3, 1]])
def test_a_network_gives_scikit_learns_probabilities_though_classes_are_absent(codes):
    rows, labels = X / 5, np.take(codes, y)
    reference = MLPClassifier((32,), solver="lbfgs", alpha=1.0, max_iter=100, random_state=0)
    found = NetworkLearner().fit(rows, labels, n_classes=4, seed=0).predict(rows)
    expected = reference.fit(rows, labels).predict_proba(rows)
    np.testing.assert_allclose(found[:, np.unique(codes)], expected, atol=1e-4)


def test_views_undo_skew_on_either_side_and_show_a_small_residual():
    normal, other, flags = np.random.default_rng(0).normal(size=(3, 2_000))
    rows = np.c_[np.exp(normal), -np.exp(normal), normal, flags > 1]
    straight = Unskewed.of(rows)(rows)
    assert np.abs(np.corrcoef(straight[:, :3].T)).min() > 0.98
    assert np.ptp(straight[:, 3]) == pytest.approx(1)
    wider = with_residuals(rows := np.c_[normal, normal + 0.1 * other, flags])(rows)
    assert wider.shape[1] == 5 and np.corrcoef(wider[:, 4], other)[0, 1] > 0.98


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
