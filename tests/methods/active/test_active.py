import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy
from sklearn.base import clone

from raysl import CoTestingClassifier, InputError, QBCClassifier, QBCRegressor
from raysl.ensemble.informativeness import informativeness
from tests.fixtures.tables import digits_table, problem

# Two members, three rows, three classes. The members agree on the first row only.
OUTPUTS = np.array(
    [
        [[0.8, 0.1, 0.1], [0.9, 0.1, 0.0], [0.5, 0.3, 0.2]],
        [[0.6, 0.3, 0.1], [0.1, 0.7, 0.2], [0.2, 0.3, 0.5]],
    ]
)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("least-confidence", [0.3, 0.5, 0.65]),
        ("margin", [0.5, 0.9, 1.0]),
        ("entropy", entropy(OUTPUTS.mean(axis=0), axis=1)),
        ("vote-entropy", [0, np.log(2), np.log(2)]),
        ("jensen-shannon", jensenshannon(*OUTPUTS, axis=1) ** 2),
        ("aggressive", [-np.inf, 0.7, 0.5]),
        ("conservative", [-np.inf, -0.2, 0.0]),
        ("naive", [-np.inf, 0.2, 0.3]),
    ],
)
def test_worked_scores(strategy, expected):
    scores = informativeness(strategy, OUTPUTS, np.array([0.1, 0.2, 0.3]))
    np.testing.assert_allclose(scores, expected, atol=1e-9)


@pytest.mark.parametrize("n_estimators", [1, 5])
@pytest.mark.parametrize("balance", [False, True])
def test_asks_for_the_least_confident_rows(n_estimators, balance):
    X, y, pool, hidden, *_ = problem("classification")
    model = QBCClassifier(
        n_estimators=n_estimators,
        strategy="least-confidence",
        balance=balance,
        max_iter=1,
        n_queries=3,
        pool_size="all",
        random_state=0,
    )
    before = clone(model).fit(X, y).predict_proba(pool)
    order = np.argsort(before.max(axis=1))
    expected = order[:3]
    if balance:
        expected = [order[before[order].argmax(axis=1) == c][0] for c in range(3)]
    model.fit(X, y, pool, oracle=hidden.__getitem__)
    assert sorted(model.queried_) == sorted(expected)


def test_regression_asks_where_the_members_differ_most():
    X, y, pool, hidden, *_ = problem("regression")
    model = QBCRegressor(max_iter=1, n_queries=5, random_state=0)
    spread = clone(model).fit(X, y).predict(pool, return_std=True)[1]
    model.fit(X, y, pool, oracle=hidden.__getitem__)
    assert model.queried_ == np.argsort(-spread)[:5].tolist()


@pytest.mark.parametrize("strategy", ["naive", "aggressive", "conservative"])
def test_co_testing_asks_only_for_contention_points(strategy):
    X, y, pool, hidden, *_ = problem("classification")
    model = CoTestingClassifier(views=[[0, 1, 2], [3, 4, 5]], strategy=strategy, max_iter=1)
    start = clone(model).fit(X, y)
    votes = start._model.predictor.outputs(start._encoded(pool)).argmax(axis=2)
    asked = model.fit(X, y, pool, oracle=hidden.__getitem__).queried_
    assert len(asked) == 10
    assert (votes[0, asked] != votes[1, asked]).all()


@pytest.mark.parametrize(
    ("cobc", "spent", "accepted"),
    [(None, [49, 53], [0, 0]), ("with", [49, 53], [9, 9]), ("then", [49, 53, 53], [0, 0, 9])],
)
def test_cobc_runs_after_or_between_the_queries(cobc, spent, accepted):
    X, y, pool, hidden, *_ = problem("classification")
    rounds = {"max_iter": 1, "growth": 3}
    model = QBCClassifier(n_estimators=3, cobc=cobc, cobc_params=rounds, max_iter=2, n_queries=4)
    model.set_params(random_state=0).fit(X, y, pool, oracle=hidden.__getitem__)
    assert [record["labels_spent"] for record in model.history_] == spent
    assert [record["accepted"] for record in model.history_] == accepted
    rows = model.queried_ + model.pseudo_labels_["row"].to_pylist()
    assert len(set(rows)) == len(rows)


@pytest.mark.parametrize("model", [QBCClassifier(), CoTestingClassifier()], ids=["qbc", "views"])
def test_queries_beat_random_labels_on_digits(model):
    table = digits_table()
    X, y = np.column_stack(table.columns[1:-1]), table["digit"].to_numpy()

    def error(seed, **params):
        active = clone(model).set_params(max_iter=8, random_state=seed, **params)
        active.fit(X[:50], y[:50], X[50:1200], oracle=y[50:].__getitem__)
        return 1 - active.score(X[1200:], y[1200:])

    assert sum(map(error, range(3))) < sum(error(seed, strategy="random") for seed in range(3))


def test_ambiguity_finds_a_step_sooner_than_random_labels():
    X = np.random.default_rng(0).random((3000, 1))
    y = (X[:, 0] > 0.37) * 1.0

    def score(strategy):
        model = QBCRegressor("tree", strategy=strategy, max_iter=6, n_queries=2, random_state=0)
        model.fit(X[:20], y[:20], X[20:2000], oracle=y[20:].__getitem__)
        return model.score(X[2000:], y[2000:])

    assert 1 - score("ambiguity") < (1 - score("random")) / 2


@pytest.mark.parametrize(
    ("oracle", "message"),
    [
        (None, "needs an oracle"),
        (lambda r: [0], "1 labels for 10"),
        (lambda r: ["oak"] * len(r), "unlike the classes"),
    ],
)
def test_a_missing_or_wrong_oracle_is_named(oracle, message):
    X, y, pool, *_ = problem("classification")
    with pytest.raises(InputError, match=message):
        QBCClassifier().fit(X, y, pool, oracle=oracle)


@pytest.mark.parametrize("cobc", [None, "with", "then"])
def test_an_oracle_may_name_new_classes_respell_and_skip(cobc, tmp_path):
    truth = np.array(["oak", "ash", "elm"])[np.arange(300) % 3]
    X = np.random.default_rng(0).normal(size=(300, 3)) + 4 * np.eye(3)[np.arange(300) % 3]
    seed, asked = np.flatnonzero(truth != "ash")[:12], []

    def oracle(rows):
        asked.extend(rows)
        return [[None, truth[row], f" {truth[row].upper()}"][min(row % 5, 2)] for row in rows]

    def fit():
        model = QBCClassifier("lda", n_estimators=3, max_iter=4, cobc=cobc, random_state=0)
        return model.fit(X[seed], truth[seed], X, oracle=oracle, checkpoint=tmp_path / "checkpoint")

    model = fit()
    assert sorted(name.lower() for name in model.classes_) == ["ash", "elm", "oak"]
    assert model.classes_.tolist() == sorted(model.classes_)
    assert np.mean([name.lower() for name in model.predict(X)] == truth) > 0.9
    assert fit().predict_proba(X).tolist() == model.predict_proba(X).tolist()
    assert len(asked) == len(set(asked)) == 40
