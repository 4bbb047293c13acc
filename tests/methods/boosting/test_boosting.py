"""ASSEMBLE and SemiBoost against the two-class formulas of their papers."""

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.tree import DecisionTreeClassifier

import raysl
from raysl.methods.boosting.weighted_vote import weighted_draw
from raysl.methods.committees.samples import fixed_sample
from tests.fixtures.rounds import PLAIN, Recorder, clusters, errors, rounds, votes_of

STUMP = DecisionTreeClassifier(max_depth=1)


def signed_score(state, X):
    return state.weights @ (2 * votes_of(state.members, X) - 1) if state.members else 0 * X[:, 0]


@pytest.mark.parametrize("classes", [2, 3])
def test_assemble_without_a_pool_is_adaboost(classes):
    X, y, _, test, _ = clusters(0, labeled=120, classes=classes, features=3)
    ours = raysl.AssembleClassifier(STUMP, n_estimators=6, **PLAIN).fit(X, y)
    theirs = AdaBoostClassifier(STUMP, n_estimators=6).fit(X, y)
    np.testing.assert_array_equal(ours.predict(test), theirs.predict(test))


@pytest.mark.parametrize("share", [1.0, 0.2])
def test_assemble_weighs_rows_by_their_margins_under_its_own_labels(share):
    X, y, pool, *_ = clusters(0, labeled=60, features=4, pool=80)
    learner, rows = Recorder(STUMP), np.vstack([X, pool])
    model = raysl.AssembleClassifier(learner, n_estimators=5, unlabeled_share=share, **PLAIN)
    labels = np.append(y, KNeighborsClassifier(1).fit(X, y).predict(pool))
    weights = np.repeat([0.9 / 60, 0.1 / 80], [60, 80])
    for *_, step in rounds(model, X, y, pool):
        given = learner.fits[-1][2]
        np.testing.assert_allclose(given[:60] / given.sum(), weights[:60])
        error = weights[votes_of(step.state.members, rows)[-1] != labels].sum()
        assert step.record["weight"] == pytest.approx(np.log((1 - error) / error) / 2)
        score = signed_score(step.state, rows)
        labels = np.append(y, score[60:] > 0)
        np.testing.assert_array_equal(step.picks.labels, labels[60:][step.picks.rows.ids])
        weights = np.exp(-(2 * labels - 1) * score)
        pool_share = min(weights[60:].sum() / weights.sum(), share)
        weights *= np.repeat(
            [(1 - pool_share) / weights[:60].sum(), pool_share / weights[60:].sum()], [60, 80]
        )
    assert len(step.state.members) == 5


def test_semiboost_follows_p_and_q():
    X, y, pool, *_ = clusters(0, labeled=20, features=4, pool=100)
    model = raysl.SemiBoostClassifier(STUMP, max_iter=4, n_neighbors=5, **PLAIN)
    distances = kneighbors_graph(np.vstack([X, pool]), 5, mode="distance").toarray()
    S = np.where(distances, np.exp(-((distances / np.median(distances[distances > 0])) ** 2)), 0)
    S = np.maximum(S, S.T)[20:]
    for method, context, state, step in rounds(model, X, y, pool):
        order = fixed_sample(context, 100).ids
        graph = np.hstack(
            [part.toarray() for part in method.graph(context, fixed_sample(context, 100))]
        )
        np.testing.assert_allclose(graph, S[order][:, [*range(20), *(20 + order)]], atol=1e-9)
        H, C = signed_score(state, pool), 20 / 100
        p, q = (
            S[:, :20] @ (y == label) * np.exp(-2 * sign * H)
            + C / 2 * (S[:, 20:] * np.exp(sign * (H - H[:, None]))).sum(axis=1)
            for label, sign in [(1, 1), (0, -1)]
        )
        ids = step.picks.rows.ids
        assert len(ids) == 10
        np.testing.assert_array_equal(step.picks.labels, (p > q)[ids])
        np.testing.assert_allclose(step.picks.scores, np.abs(p - q)[ids], atol=1e-9)
        h = votes_of(step.state.members, pool)[-1]
        ratio = np.where(h, p, q).sum() / np.where(h, q, p).sum()
        assert step.record["weight"] == pytest.approx(np.log(ratio) / 4)
    assert len(step.state.members) == 4


def test_rows_are_drawn_in_proportion_to_their_weights():
    rng, weights = np.random.default_rng(0), np.array([0.1, 0.0, 0.6, 0.3])
    drawn = np.concatenate([weighted_draw(weights, 1, rng) for _ in range(2000)])
    np.testing.assert_allclose(np.bincount(drawn) / 2000, weights, atol=0.03)
    assert weighted_draw(weights, 4, rng).tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("model", "sizes"),
    [
        (raysl.AssembleClassifier(n_estimators=15), {"labeled": 16, "gap": 1.0}),
        (raysl.SemiBoostClassifier(), {"labeled": 12}),
        (raysl.SemiBoostClassifier(), {"labeled": 15, "classes": 3, "gap": 1.2}),
    ],
    ids=["assemble", "semiboost", "semiboost-three-classes"],
)
def test_gains_from_the_pool(model, sizes):
    before, after = errors(model, **sizes)
    assert after < 0.7 * before
