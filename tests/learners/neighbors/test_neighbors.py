import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from raysl import InputError
from raysl.learners.neighbors.exact import EPSILON, NeighborsLearner, nearest

rng = np.random.default_rng(0)


@pytest.mark.parametrize("form", [np.float32, np.float64, sparse.csr_array])
@pytest.mark.parametrize(("rows", "k"), [(1, 1), (3, 5), (50, 1), (50, 2), (103, 10)])
def test_matches_brute_force_with_ties_to_the_lower_index(form, rows, k):
    train, X = (rng.integers(3, size=(count, 4)).astype(float) for count in (rows, 37))
    expected = cdist(X, train)
    indices, distances = nearest(form(train), form(X), k)
    np.testing.assert_array_equal(indices, expected.argsort(kind="stable")[:, :k])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k])


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 30), (1, 1e4), (1e-20, 0), (1e17, 0)])
def test_screening_by_dot_products_changes_no_bit(scale, offset):
    train, X = rng.normal(size=(101, 40)), rng.normal(size=(500, 40))
    train[50:70], X[:200] = train[:20], (train[20:40] + train[70:90]).repeat(10, axis=0) / 2
    X[:200] += rng.normal(0, 1e-6, (200, 40))
    train, X = (np.float32(offset + scale * rows) for rows in (train, X))
    for screened, plain in zip(nearest(train, X, 1), nearest(train, X, 2), strict=True):
        np.testing.assert_array_equal(screened, plain[:, :1])


@pytest.mark.parametrize("p", [1, 1.5, 5, np.inf])
@pytest.mark.parametrize("k", [1, 3])
def test_other_minkowski_orders(p, k):
    train, X = rng.normal(size=(2, 21, 4))
    expected = cdist(X, train, "minkowski", p=p)
    indices, distances = nearest(train, X, k, p)
    np.testing.assert_array_equal(indices, expected.argsort()[:, :k])
    np.testing.assert_allclose(distances, np.sort(expected)[:, :k])


@pytest.mark.parametrize("k", [1, 3])
def test_probabilities_are_equation_9_6(k):
    train, X, y = rng.normal(size=(40, 3)), rng.normal(size=(20, 3)), rng.integers(3, size=40)
    output = NeighborsLearner(k).fit(train, y, n_classes=4, seed=0).predict(X)
    for probabilities, distances in zip(output, cdist(X, train), strict=True):
        near = distances.argsort()[:k]
        mass = np.bincount(y[near], 1 / (distances[near] + EPSILON), minlength=4)
        np.testing.assert_allclose(probabilities, (mass + 1 / 40) / (mass.sum() + 4 / 40))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_comparing_only_new_rows_changes_no_bit(form):
    train, y = rng.normal(size=(90, 7)).astype(np.float32), rng.integers(3, size=90)
    train[60:80] = train[:20]
    X, memo = rng.normal(size=(70, 7)).astype(np.float32), np.zeros((70, 3))
    for count in (10, 11, 11, 45, 90):
        model = NeighborsLearner().fit(form(train[:count]), y[:count], n_classes=3, seed=0)
        drawn = rng.choice(70, 40, replace=False)
        output, memo[drawn] = model.predict_since(form(X[drawn]), memo[drawn])
        np.testing.assert_array_equal(output, model.predict(form(X[drawn])))
        assert (memo[drawn, 0] == count).all()


@pytest.mark.parametrize("width", [9, 40, 701])
@pytest.mark.parametrize("shape", ["outliers", "spikes", "clusters", "level"])
def test_screening_survives_rows_that_round_badly(shape, width):
    rng = np.random.default_rng(width)
    rows = rng.normal(size=(1403, width))
    if shape == "outliers":
        rows *= 10.0 ** rng.integers(-12, 12, (len(rows), 1))
    elif shape == "spikes":  # one number takes the whole 16 bits
        rows = 1e-4 * rows + np.eye(width)[rng.integers(width, size=len(rows))]
    elif shape == "clusters":  # neighbours differ by about one step of the rounding
        rows = 1e-4 * rows + rows[rng.integers(4, size=len(rows))]
    else:  # every number of a row rounds the same way
        rows = 1e-5 * rows + rng.normal(size=(len(rows), 1))
    train, X = np.float32(rows[:403]), np.float32(rows[403:])
    for screened, plain in zip(nearest(train, X, 1), nearest(train, X, 2), strict=True):
        np.testing.assert_array_equal(screened, plain[:, :1])


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_screening_does_not_hide_a_bad_row(bad):
    train, X = np.float32(rng.normal(size=(2, 100, 40)))
    X[17, 3] = bad
    with pytest.raises(InputError, match="infinite or overly large"):
        nearest(train, X, 1)
