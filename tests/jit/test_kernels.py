"""The compiled building blocks against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax as scipy_softmax

from raysl.jit.probabilities import powered, softmax, top_class
from raysl.jit.products import Affine, Squares, products
from raysl.learners.linear.projection import NormalScores


@pytest.mark.parametrize(
    ("rows", "width", "points"), [(0, 3, 2), (1, 1, 1), (7, 33, 16), (50, 9, 37)]
)
def test_products_and_squares_match_float64_in_any_batch(rows, width, points):
    rng = np.random.default_rng(rows)
    X, coef = (rng.normal(size=(n, width)).astype(np.float32) for n in (rows, points))
    bias = rng.normal(size=points)
    np.testing.assert_allclose(products(X, coef, bias), X @ coef.T + bias, atol=1e-5)
    squares = Squares(coef)(X)[:, :points]
    np.testing.assert_allclose(squares, cdist(X, coef, "sqeuclidean"), rtol=1e-5)
    np.testing.assert_array_equal(products(X[2:], coef), products(X, coef)[2:])


@pytest.mark.parametrize("classes", [1, 3, 1500])
def test_softmax_and_powers_match_their_formulas(classes):
    rng = np.random.default_rng(classes)
    scores = rng.normal(size=(400, classes)) * rng.choice([0.1, 10, 1e4], (400, 1))
    shares, factors = scipy_softmax(scores, axis=1), rng.uniform(0.1, 5, classes)
    np.testing.assert_allclose(softmax(scores), shares, rtol=1e-12, atol=1e-300)
    mass = (shares + 0.003) ** 2.5 * factors
    expected = mass / mass.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(powered(shares, 0.003, 2.5, factors), expected, rtol=1e-12)


def test_the_top_class_is_the_first_of_equals():
    scores = np.random.default_rng(0).integers(3, size=(200, 4)) / 2
    classes, tops = top_class(scores)
    assert classes.tolist() == scores.argmax(axis=1).tolist()
    assert tops.tolist() == scores.max(axis=1).tolist()


def test_normal_scores_interpolate_like_numpy():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=300), rng.integers(2, size=300), np.ones(300)])
    ranks, new = NormalScores.of(X), np.vstack([X, 9 * rng.normal(size=(100, 3))])
    for column, at in enumerate(map(slice, ranks.starts[:-1], ranks.starts[1:])):
        expected = np.interp(new[:, column], ranks.knots[at], ranks.scores[at])
        np.testing.assert_allclose(ranks(new)[:, column], expected, atol=1e-12)


@pytest.mark.parametrize("count", [1, 16, 64, 70, 150])
def test_a_product_is_the_same_among_any_points_and_rows(count):
    rng = np.random.default_rng(count)
    X, coef = rng.normal(size=(13, 21)), rng.normal(size=(count, 21))
    found = Affine(coef, 0.5, floor=0.0)(X)
    np.testing.assert_allclose(found, (X @ coef.T + 0.5).clip(0), atol=1e-5)
    alone = [[products(row[None], weights[None], 0.5)[0, 0] for weights in coef] for row in X]
    np.testing.assert_array_equal(found, np.clip(alone, 0, None))
