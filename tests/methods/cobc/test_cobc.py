"""CoBC against Algorithms 14 and 15, written out plainly."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from raysl import CoBCClassifier
from raysl.backends.local import LocalBackend
from raysl.engine.context import RunContext
from raysl.engine.encoded_pool import EncodedPool
from raysl.methods.committees import selection
from raysl.methods.setup.training import prepare
from tests.fixtures.tables import digits_table, problem


def nearest_neighbour(X, y, rows):
    """Eq. 9.6 with one neighbour."""
    distance = cdist(rows, X)
    votes = np.full((len(rows), 3), 1 / len(X))
    votes[np.arange(len(rows)), y[distance.argmin(axis=1)]] += 1 / (distance.min(axis=1) + 1e-9)
    return votes / votes.sum(axis=1, keepdims=True)


def naive_bayes(X, y, rows):
    return GaussianNB().fit(X, y).predict_proba(rows)


def literal_cobc(model, X, y, pool, base_learn):
    """Members pick one after another. Only the random choices come from the product."""
    data = prepare(model, X, y, pool)
    committee = model._method(data).committee
    encoded = EncodedPool(data.pool, data.encoder.transform, data.X, data.seed)
    context = RunContext(data.X, data.y, 3, encoded, LocalBackend(), LocalBackend, (data.seed,))
    N = model.n_estimators
    columns = [committee.columns(context, i) for i in range(N)]
    training = [(X[committee.bag(context, i)], y[committee.bag(context, i)]) for i in range(N)]
    quota = model.growth // 3  # the classes are balanced

    def member(i, rows):
        return base_learn(training[i][0][:, columns[i]], training[i][1], rows[:, columns[i]])

    log, taken = [], []
    for t in range(1, model.max_iter + 1):
        before, picks = np.array(taken, int), []
        for i in range(N):

            def companions(rows, i=i):
                return np.mean([member(j, rows) for j in range(N) if j != i], axis=0)

            order = range(len(pool))
            if model.pool_size != "all":
                count = model.pool_size + i * model.growth
                order = context.at(t).draw(count, "candidates", i, exclude=before).ids
            drawn = [u for u in order if u not in taken]
            drawn = drawn if model.pool_size == "all" else drawn[: model.pool_size]
            probabilities = companions(pool[drawn])
            labels, scores = probabilities.argmax(axis=1), probabilities.max(axis=1)
            if model.confidence == "competence":
                on_labeled = companions(X)
                for u, distance in enumerate(cdist(pool[drawn], X)):
                    scores[u] = sum(
                        on_labeled[n, labels[u]] / (distance[n] + 1e-9)
                        for n in np.argsort(distance)[: model.n_neighbors]
                        if y[n] == labels[u]
                    )
            counts = [0, 0, 0]
            for u in np.argsort(-scores):
                if scores[u] > 0 and counts[labels[u]] < quota:
                    counts[labels[u]] += 1
                    taken.append(drawn[u])
                    picks.append((t, i, drawn[u], labels[u]))
        for i in range(N):
            mine = [p for p in picks if p[1] == i or not model.bootstrap]
            rows, labels = pool[[p[2] for p in mine]], np.array([p[3] for p in mine], int)
            training[i] = np.vstack([training[i][0], rows]), np.append(training[i][1], labels)
        log += picks
    return log, lambda rows: np.mean([member(i, rows) for i in range(N)], axis=0)


def balanced():
    X, y, pool, _, test, _ = problem("classification", labeled=90, pool=150, features=8)
    rows = np.concatenate([np.flatnonzero(y == c)[:12] for c in range(3)])
    return X[rows], y[rows], pool, test


@pytest.mark.parametrize("bootstrap", [False, True])
@pytest.mark.parametrize("pool_size", [25, "all"])
@pytest.mark.parametrize(
    ("estimator", "base_learn", "confidence"),
    [
        ("knn", nearest_neighbour, "probability"),
        ("knn", nearest_neighbour, "competence"),
        (GaussianNB(), naive_bayes, "competence"),
    ],
)
def test_matches_the_pseudo_code(estimator, base_learn, confidence, pool_size, bootstrap):
    X, y, pool, test = balanced()
    model = CoBCClassifier(
        estimator,
        n_estimators=4,
        bootstrap=bootstrap,
        max_iter=3,
        pool_size=pool_size,
        growth=6,
        confidence=confidence,
        n_neighbors=5,
        preprocess=None,
        random_state=3,
    ).fit(X, y, pool)
    log, predict = literal_cobc(model, X, y, pool, base_learn)
    picks = model.pseudo_labels_.select(["round", "member", "row", "label"]).to_pylist()
    assert sorted(tuple(pick.values()) for pick in picks) == sorted(log)
    np.testing.assert_allclose(model.predict_proba(test), predict(test), atol=1e-5)


def test_remembered_neighbours_change_nothing(monkeypatch):
    X, y, pool, _ = balanced()
    model = CoBCClassifier(n_estimators=4, max_iter=5, pool_size=60, growth=3, random_state=0)
    remembered = model.fit(X, y, pool).pseudo_labels_
    monkeypatch.setattr(selection, "MEMO_CELLS", 0)
    assert model.fit(X, y, pool).pseudo_labels_.equals(remembered)


def test_an_exhausted_pool_ends_the_run_with_each_row_picked_once():
    X, y, pool, _ = balanced()
    model = CoBCClassifier(max_iter=50, growth=6, random_state=0).fit(X, y, pool)
    assert model.termination_condition_ == "pool_exhausted"
    assert sorted(model.pseudo_labels_["row"].to_pylist()) == list(range(len(pool)))


def test_a_list_gives_a_mixed_committee():
    X, y, pool, _ = balanced()
    members = ["knn", "tree", LogisticRegression()]
    model = CoBCClassifier(members, n_estimators=6, max_iter=1, random_state=0).fit(X, y, pool)
    kinds = [type(member.predictor) for member in model._model.predictor.members]
    assert len(set(kinds)) == 3
    assert kinds[:3] == kinds[3:]


@pytest.mark.parametrize("estimator", ["knn", "tree"])
def test_gains_from_the_pool_on_digits(estimator):
    table = digits_table()
    X = np.column_stack(table.columns[1:-1])
    y = table["digit"].to_numpy()

    def error(rounds):
        model = CoBCClassifier(estimator, max_iter=rounds, growth=10, random_state=0)
        return 1 - model.fit(X[:120], y[:120], X[120:1300]).score(X[1300:], y[1300:])

    assert error(8) < 0.9 * error(0)
