"""What every registered method promises. A new method is found here without being listed."""

import inspect

import pytest

import raysl
from raysl.methods import registry
from raysl.testing import CHECKS, Case, check_backend, problem

CLASSES = [cls for tasks in registry.methods().values() for cls in tasks.values()]
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


@pytest.fixture(scope="module", params=CLASSES, ids=lambda cls: cls.__name__)
def case(request):
    if request.param is raysl.DemocraticClassifier:  # its members take no row of the usual problem
        return Case(request.param, data=problem("classification", seed=3))
    return Case(request.param)


def test_is_public_and_has_documented_parameters_and_a_sweep_space(case):
    assert getattr(raysl, case.cls.__name__) is case.cls
    words = set(inspect.getdoc(case.cls).replace(",", " ").split())
    assert set(case.new().get_params(deep=False)) <= words
    assert case.cls._space or case.cls._name == "auto"  # which searches members instead


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
def test_passes(case, check):
    check(case)


@pytest.mark.parametrize("cls", [raysl.CoBCClassifier, raysl.CoBCRegressor, raysl.QBCClassifier])
def test_another_seed_gives_another_model(cls):
    case = Case(cls)
    with pytest.raises(AssertionError, match="predictions differ"):
        case.assert_same(case.fit(case.new(random_state=8)))


def test_ray_gives_the_same_model(case, ray_backend):
    check_backend(case, ray_backend)
