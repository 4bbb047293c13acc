import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jobs.benchmarks import literal_cobcreg as literal
from raysl import InputError
from raysl.jit import simd
from raysl.learners.rbf.kmeans import kmeans
from raysl.learners.rbf.network import RBFClassifier, RBFLearner, RBFNetwork


def smooth(rows=300, columns=3, seed=0):
    X = np.random.default_rng(seed).random((rows, columns))
    return X, 5 + np.sin(3 * X[:, 0]) + X[:, -1] ** 2


def blobs(rows=90, seed=0):
    y = np.arange(rows) % 3
    return np.random.default_rng(seed).normal(size=(rows, 2)) + 3 * np.eye(3)[y, :2], y


def test_vector_exp_and_roots_are_as_exact_as_numpys():
    values = np.append(0.0, np.geomspace(1e-200, 1e200, 4001))
    out = np.empty_like(values)
    for p in (1.5, 2.0, 3.0, 4.0, 5.0):
        simd.squared_distances(values, p, out)
        np.testing.assert_allclose(out, values ** (2 / p), rtol=2e-13)
    values = np.append(np.linspace(0, 800, 4001), np.inf)
    simd.gaussians(values, 1.0, np.ones_like(values), out)
    np.testing.assert_allclose(out, np.exp(-values), rtol=1e-15, atol=1e-300)


@pytest.mark.parametrize("p", [1, 2, 2.5, 3, 4, 5])
def test_a_network_is_the_literal_one(p):
    X, y = smooth()
    learner = RBFLearner(8, 2.0, p)
    first = learner.fit(X[:60], y[:60], n_classes=0, seed=0)
    second = learner.fit(X[:100], y[:100], n_classes=0, seed=1, previous=first)
    expected = literal.Network(first.centers, p, y[:60].mean()).refit(X[:100], y[:100])
    np.testing.assert_allclose(second.centers, expected.centers)
    np.testing.assert_allclose(second.predict(X), expected.predict(X), rtol=1e-9)


def test_weights_count_as_copies():
    X, y = smooth(60)
    start = RBFLearner(6).fit(X, y, n_classes=0, seed=0)
    counts = np.arange(60) % 3
    copies = np.random.default_rng(0).permutation(np.repeat(np.arange(60), counts))
    weighted = RBFLearner().fit(X, y, n_classes=0, seed=0, weights=counts, previous=start)
    repeated = RBFLearner().fit(X[copies], y[copies], n_classes=0, seed=0, previous=start)
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X))


def test_an_empty_cluster_keeps_its_centre():
    X = np.array([[0.0], [1.0], [4.0]])
    assert kmeans(X, np.ones(3), np.array([[0.0], [99.0], [3.0]])).tolist() == [[0.5], [99], [4]]


@pytest.mark.parametrize("p", [2, 3])
def test_a_rows_output_does_not_depend_on_its_batch(p):
    X, y = smooth(150)
    network = RBFLearner(p=p).fit(X, y, n_classes=0, seed=0)
    alone = np.concatenate([network.predict(row[None]) for row in X])
    assert (alone == network.predict(X)).all()
    assert network.predict(X[:0]).shape == (0,)


def test_rows_that_a_kernel_cannot_take_are_refused():
    X, y = smooth(30)
    network = RBFLearner().fit(X, y, n_classes=0, seed=0)
    with pytest.raises(InputError, match="3 features"):
        network.predict(X[:, :2])
    with pytest.raises(InputError, match="missing"):
        network.predict(X * np.nan)


def test_stored_arrays_must_fit_together():
    centers, gammas, weights = np.zeros((3, 2)), np.ones(3), np.ones((3, 2))
    network = RBFNetwork(centers, gammas, weights, 2.0)
    network.check()
    for broken in (
        RBFNetwork(centers, gammas[:2], weights, 2.0),
        RBFNetwork(centers, gammas, weights[:2], 2.0),
        RBFNetwork(centers, gammas, weights, 0.0),
        RBFClassifier(network, np.array([0, 1, 2]), 5),
    ):
        with pytest.raises(InputError):
            broken.check()


def test_the_classifier_follows_algorithm_12():
    X, y = blobs()
    model = RBFLearner(4, 1.5).fit(X, y, n_classes=4, seed=0)
    centers, labels = model.network.centers, model.labels
    assert np.bincount(labels).tolist() == [4, 4, 4]
    for label in range(3):
        of_class = centers[labels == label]
        np.testing.assert_allclose(literal.kmeans(X[y == label], of_class, 2), of_class)
    between = np.where(labels[:, None] != labels, cdist(centers, centers), np.inf)
    hidden = np.exp(-(cdist(X, centers) ** 2) / (2 * (1.5 * between.min(axis=1)) ** 2))
    outputs = np.maximum(hidden @ np.linalg.pinv(hidden) @ np.eye(4)[y], 0)
    outputs /= np.maximum(outputs.sum(axis=1, keepdims=True), 1)
    np.testing.assert_allclose(model.support(X), outputs, atol=1e-9)


def test_far_from_its_centres_a_classifier_doubts():
    X, y = blobs()
    model = RBFLearner(4, 1.0).fit(X, y, n_classes=4, seed=0)
    far = np.full((1, 2), 1e4)
    assert model.support(far).sum() == 0
    np.testing.assert_allclose(model.predict(far), [[1 / 3, 1 / 3, 1 / 3, 0]])


def test_online_only_a_row_beyond_its_nearest_width_adds_a_centre():
    X, y = blobs()
    learner = RBFLearner(4, 1.0)
    model = learner.fit(X, y, n_classes=3, seed=0)

    def updated(row):
        more = np.vstack([X, row]), np.append(y, 0)
        return learner.fit(*more, n_classes=3, seed=0, previous=model)

    assert len(updated(model.network.centers[0] + 0.01).labels) == 12
    grown = updated([-40.0, -40.0])
    assert np.bincount(grown.labels).tolist() == [5, 4, 4]
    assert grown.predict(np.array([[-40.0, -40.0]])).argmax() == 0


def test_one_class_is_predicted_everywhere():
    X, _ = blobs(9)
    model = RBFLearner().fit(X, np.ones(9, int), n_classes=3, seed=0)
    np.testing.assert_allclose(model.predict(X * 100), np.tile([0, 1, 0], (9, 1)))
