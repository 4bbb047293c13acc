import numpy as np
import pytest
from scipy import sparse
from sklearn.naive_bayes import GaussianNB, MultinomialNB

import raysl

RNG = np.random.default_rng(0)
Y = RNG.integers(3, size=3000)
TOPICS = RNG.dirichlet(np.ones(30) * 2, 3)
COUNTS = np.array([RNG.multinomial(25, TOPICS[label]) for label in Y])
MEANS = np.array([[0, 0], [4, 0], [0, 4]])
POINTS = RNG.normal(size=(3000, 2)) * [1, 0.5] + MEANS[Y]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("weight", [0, 0.3])
def test_rounds_equal_naive_bayes_on_weighted_copies(weight, container):
    X, y, pool = COUNTS[:30], Y[:30], COUNTS[30:]
    bayes = MultinomialNB().fit(X, y)
    for _ in range(2):
        weights = np.r_[np.ones(30), weight * bayes.predict_proba(pool).T.ravel()]
        bayes.fit(np.vstack([X, *[pool] * 3]), np.r_[y, np.repeat(range(3), len(pool))], weights)
    model = raysl.EMClassifier(distribution="multinomial", pool_weight=weight, max_iter=2, tol=0)
    model.fit(container(X), y, container(pool))
    np.testing.assert_allclose(
        model.predict_proba(container(pool)), bayes.predict_proba(pool), atol=1e-4
    )


def test_without_the_pool_gaussians_are_naive_bayes():
    model = raysl.EMClassifier(pool_weight=0, alpha=0).fit(POINTS[:40], Y[:40], POINTS)
    bayes = GaussianNB().fit(POINTS[:40], Y[:40])
    np.testing.assert_allclose(model.predict_proba(POINTS), bayes.predict_proba(POINTS), atol=1e-4)


@pytest.mark.parametrize(("X", "distribution"), [(COUNTS, "multinomial"), (POINTS, "gaussian")])
@pytest.mark.parametrize("components", [1, 2])
def test_the_objective_never_falls(X, distribution, components):
    model = raysl.EMClassifier(
        distribution=distribution, n_components=components, pool_weight=1, max_iter=8, tol=0
    )
    objectives = np.array([record["objective"] for record in model.fit(X[:15], Y[:15], X).history_])
    assert (np.diff(objectives) > -1e-6 * abs(objectives[0])).all()
    assert objectives[-1] > objectives[0]


def test_the_model_that_made_the_data_is_recovered():
    model = raysl.EMClassifier(distribution="multinomial", pool_weight=1).fit(
        COUNTS[:9], Y[:9], COUNTS
    )
    best = (COUNTS @ np.log(TOPICS).T).argmax(axis=1)
    assert np.mean(model.predict(COUNTS) == best) > 0.98
    assert model.termination_condition_ == "converged"


@pytest.mark.filterwarnings("error::raysl.RayslWarning")
def test_counts_of_zero_or_of_many_are_no_surprise():
    counts = np.column_stack([COUNTS, 40 + COUNTS[:, 0]])
    model = raysl.EMClassifier(distribution="multinomial").fit(counts[:200], Y[:200], counts[200:])
    assert model.score(counts, Y) > 0.8
    assert model.fit(counts[:9], Y[:9], counts[9:]).score(counts, Y) > 0.8


@pytest.mark.parametrize(("count", "message"), [(10**5, "there are 3,000"), (6, "past the limit")])
def test_too_many_components_are_refused(count, message):
    with pytest.raises(raysl.InputError, match=message):
        raysl.EMClassifier(n_components=count).fit(POINTS, np.arange(3000) % 2000, POINTS)
