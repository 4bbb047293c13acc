"""The behaviour that all estimators share, shown on CoBC."""

import os

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from raysl import CoBCClassifier, CoBCRegressor, InputError, RayOptions
from tests.fixtures.tables import problem

X, y, POOL, _, TEST, TRUTH = problem("classification")


def small(*estimator, **params):
    return CoBCClassifier(
        *estimator, **{"n_estimators": 3, "max_iter": 2, "random_state": 0, **params}
    )


def test_pseudo_labels_say_where_each_row_came_from():
    marked = np.where(np.arange(len(y)) % 3 == 1, -1, y)
    model = small(max_iter=50, growth=9, missing_label=-1).fit(X, marked, POOL[:20])
    found = {(row["source"], row["row"]) for row in model.pseudo_labels_.to_pylist()}
    expected = {("X", row) for row in range(1, len(y), 3)}
    assert found == expected | {("unlabeled", row) for row in range(20)}


def test_score_ignores_unlabeled_rows():
    model = small().fit(X, y, POOL)
    expected = np.mean(model.predict(TEST[TRUTH == 1]) == 1)
    assert model.score(TEST, np.where(TRUTH == 1, 1, -1)) == expected
    assert model.score(TEST, np.where(TRUTH == 1, 1, np.nan)) == expected


def test_score_counts_minus_one_where_it_is_a_class():
    model = small().fit(X, np.where(y == 0, -1, 1))
    assert model.score(TEST, np.full(len(TEST), -1)) == np.mean(model.predict(TEST) == -1)


def test_works_in_a_pipeline_with_nested_parameters():
    pipeline = make_pipeline(StandardScaler(), small(DecisionTreeClassifier()))
    both = np.vstack([X, POOL]), np.append(y, np.full(len(POOL), -1))
    deep = clone(pipeline).fit(*both)
    stumps = pipeline.set_params(cobcclassifier__estimator__max_depth=1).fit(*both)
    assert len(stumps[-1].pseudo_labels_)
    assert len(np.unique(stumps.predict_proba(TEST), axis=0)) <= 2**3
    assert not np.array_equal(deep.predict_proba(TEST), stumps.predict_proba(TEST))


def test_class_weights_are_keyed_by_the_labels():
    def predictions(weights, labels):
        return small(LogisticRegression(class_weight=weights)).fit(X, labels).predict(TEST)

    weighted = predictions({1: 50}, y + 1)
    np.testing.assert_array_equal(weighted, predictions({0: 50}, y) + 1)
    assert np.sum(weighted == 1) > np.sum(predictions(None, y + 1) == 1)
    with pytest.raises(InputError, match="no class 0"):
        predictions({0: 50}, y + 1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_estimator": 3}, "Did you mean 'n_estimators'"),
        ({"estimator": "treee"}, "Did you mean 'tree'"),
        ({"estimator__max_depth": 3}, "needs estimator to be a scikit-learn estimator"),
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"n_estimators": 10**6}, "past the limit"),
        ({"max_features": 1.5}, "max_features must be"),
        ({"pool_size": "most"}, "pool_size must be"),
        ({"growth": 0.5}, "growth must be"),
        ({"confidence": "competance"}, "Did you mean 'competence'"),
        ({"backend": "spark"}, "backend"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_a_wrong_parameter_is_named(params, message):
    with pytest.raises(InputError, match=message):
        small().set_params(**params).fit(X, y, POOL)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X, np.full(len(y), -1)), "no labeled rows"),
        ((X, np.zeros(len(y))), "one class"),
        ((np.where(X > 9, np.inf, X), y), "(?i)inf"),
        ((X, y, np.where(POOL > 9, np.inf, POOL)), "(?i)inf"),
        ((X, y[:-1]), "inconsistent"),
        ((X, y, POOL[:, :3]), "3 features"),
        ((X, y, "no/such/pool"), "no/such/pool"),
    ],
)
def test_wrong_data_is_named(data, message):
    with pytest.raises(InputError, match=message):
        small().fit(*data)


class Witness(ClassifierMixin, BaseEstimator):
    """Writes down where Ray ran each call."""

    def __init__(self, folder=None):
        self.folder = folder

    def note(self, call):
        import ray

        where = ray.get_runtime_context()
        place = "actor" if where.get_actor_id() else "task" if where.get_task_id() else "driver"
        (self.folder / f"{call} {place} {os.getpid()}").touch()

    def fit(self, X, y):
        self.note("fit")
        self.tree_ = DecisionTreeClassifier(random_state=0).fit(X, y)
        self.classes_ = self.tree_.classes_
        return self

    def predict_proba(self, X):
        self.note("score")
        return self.tree_.predict_proba(X)

    def predict(self, X):
        return self.tree_.predict(X)


@pytest.mark.parametrize("pool_size", [50, "all"])
def test_members_are_fitted_in_actors_and_the_pool_is_scored_in_tasks(
    ray_backend, tmp_path, pool_size
):
    model = small(Witness(tmp_path), n_estimators=10, pool_size=pool_size, backend=ray_backend)
    model.fit(X, y, POOL)
    calls = [path.name.split() for path in tmp_path.iterdir()]
    assert {(call, place) for call, place, _ in calls} == {("fit", "actor"), ("score", "task")}
    assert len({pid for call, _, pid in calls if call == "fit"}) == 2


def test_ten_members_give_one_model_in_process_and_on_one_and_two_cpus():
    cases = [
        (CoBCClassifier(["knn", "tree"], max_iter=3), problem("classification", pool=3000)),
        (CoBCRegressor(n_estimators=10, max_iter=3), problem("regression", pool=3000)),
    ]
    outputs = []
    for backend in ("local", RayOptions(cpus=1), RayOptions(cpus=2)):
        outputs.append([])
        for model, (X, y, pool, _, test, _) in cases:
            for pool_size in (100, "all"):
                model.set_params(backend=backend, pool_size=pool_size, random_state=5)
                model.fit(X, y, pool)
                outputs[-1] += getattr(model, "predict_proba", model.predict)(test).tolist()
    assert outputs[0] == outputs[1] == outputs[2]
