import numpy as np
import pytest
from sklearn.svm import SVC

import raysl
from raysl.methods import registry
from raysl.methods.setup.training import prepare
from raysl.workflows.sweep.policy import Policy, SweepSettings
from raysl.workflows.sweep.proposer import Proposer
from raysl.workflows.sweep.space import Space
from tests.fixtures.tables import problem

CLASSES = [cls for tasks in registry.methods().values() for cls in tasks.values()]


def space(written, **fixed):
    return Space.of(raysl.CoBCClassifier, fixed, written)


def drawn(space, count):
    proposer = Proposer(Policy(space, SweepSettings(sampler="random", trials=count), 0, False), [])
    return [proposer.propose([]) for _ in range(count)]


def test_ranges_steps_and_log_scales():
    ranges = {
        "growth": {"low": 1, "high": 10_000, "log": True},
        "max_iter": {"low": 0, "high": 10, "step": 5},
        "max_features": {"low": 0.1, "high": 0.3, "step": 0.1},
    }
    points = drawn(space(ranges), 60)
    assert 20 < np.median([point["growth"] for point in points]) < 500
    assert {point["max_iter"] for point in points} == {0, 5, 10}
    assert {point["max_features"] for point in points} == {0.1, 0.2, 0.3}
    grid = space(ranges).grid()
    assert len(grid) == 5 * 3 * 3
    assert {point["growth"] for point in grid} == {1, 10, 100, 1000, 10_000}


def test_parameters_depend_on_choices():
    cobc = {"estimator": {"knn": None, "tree": {"n_neighbors": [5, 9]}}}
    found = space({"method": {"cobc": cobc, "self-training": {}}, "max_iter": [1]}, n_estimators=3)
    tree = {"method": "cobc", "max_iter": 1, "cobc.estimator": "tree"}
    assert found.grid() == [
        tree | {"cobc.estimator": "knn"},
        tree | {"cobc.tree.n_neighbors": 5},
        tree | {"cobc.tree.n_neighbors": 9},
        {"method": "self-training", "max_iter": 1},
    ]
    assert all(point in found.grid() for point in drawn(found, 12))
    assert found.settings(found.grid()[2]) == (
        raysl.CoBCClassifier,
        {"n_estimators": 3, "max_iter": 1, "estimator": "tree", "n_neighbors": 9},
    )
    assert found.settings(found.grid()[3]) == (raysl.SelfTrainingClassifier, {"max_iter": 1})


def test_default_spaces_leave_fixed_parameters_alone():
    searched = set(raysl.CoBCClassifier._space) - {"estimator"}
    assert set(space(None, estimator="tree").labels()) == searched
    labels = space({"method": ["cobc", "co-forest"]}, estimator="tree").labels()
    assert {label for label in labels if label.startswith("cobc.")} == {
        f"cobc.{n}" for n in searched
    }


def test_choices_keep_their_values():
    member = SVC(C=3)
    found = space({"max_features": [1, 1.0], "estimator": [member], "estimator__C": [7]})
    built = [found.estimator(point) for point in found.grid()]
    assert [type(model.max_features) for model in built] == [int, float]
    assert (built[0].estimator.C, member.C) == (7, 3)
    assert found.grid()[0]["estimator"] == "SVC(C=3)"
    found = space({"estimator": [member]}, estimator__C=9)
    assert found.estimator(found.grid()[0]).estimator.C == 9
    assert found.estimator(None).estimator == "knn"


@pytest.mark.parametrize(
    "cls", [cls for cls in CLASSES if cls._name != "auto"], ids=lambda cls: cls.__name__
)
def test_every_named_method_has_a_space_of_valid_settings(cls):
    X, y, pool, *_ = problem(cls._task)
    views = {"views": [[0, 1, 2], [3, 4, 5]]} if "views" in cls._get_param_names() else {}
    found = Space.of(cls, views, None)
    data = prepare(found.estimator(None), X, y, pool)
    for point in drawn(found, 8):
        found.estimator(point)._method(data)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["growth"], "must map each parameter"),
        ({"grwoth": [1]}, "Did you mean 'growth'"),
        ({"growth": []}, "no choices"),
        ({"growth": {"lo": 1, "high": 2}}, "write growth as a list of choices, or as a range"),
        ({"growth": {"low": 3, "high": 2}}, "low is above high"),
        ({"growth": {"low": 0, "high": 2, "log": True}}, "log scale needs low above 0"),
        ({"growth": {"low": 1, "high": 2, "step": 0}}, "step must be above 0"),
        ({"backend": ["ray"]}, "cannot be searched"),
        ({"method": ["cobcreg"]}, "not a classification method"),
        ({"method": {"co-forest": {"growht": [1]}}}, "co-forest has no parameter"),
        ({"estimator": [{"class": "os.system"}]}, "--trust"),
        ({"growth": {"low": 1, "high": 10**9, "step": 1}}, "The grid has 1,000,000,000 points"),
    ],
)
def test_a_wrong_space_is_refused(written, message):
    with pytest.raises(raysl.InputError, match=message):
        space(written).grid()
