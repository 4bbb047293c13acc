"""The checks of raysl.testing fail when what they guard is broken."""

from dataclasses import replace

import pytest

import raysl
from raysl import testing
from raysl.backends.local import LocalBackend
from raysl.storage.checkpoint import Checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


def test_check_method_names_each_failure(monkeypatch):
    fit = raysl.EMClassifier.fit
    monkeypatch.setattr(Checkpoint, "read", lambda *_: None)
    monkeypatch.setattr(
        raysl.EMClassifier, "fit", lambda *args, time_limit=None, **options: fit(*args, **options)
    )
    with pytest.raises(AssertionError) as raised:
        testing.check_method(raysl.EMClassifier)
    failed = [line.partition(":")[0] for line in str(raised.value).splitlines()[1:]]
    assert failed == ["check_resume", "check_time_limit"]


def test_a_method_that_ignores_the_pool_fails(monkeypatch):
    build = raysl.CoBCClassifier._method
    monkeypatch.setattr(
        raysl.CoBCClassifier, "_method", lambda *args: replace(build(*args), max_iter=0)
    )
    with pytest.raises(AssertionError, match="No round ran"):
        testing.check_pool_is_used(testing.Case(raysl.CoBCClassifier))


def test_a_method_that_ignores_the_backend_fails(monkeypatch):
    case = testing.Case(raysl.CoBCClassifier)
    testing.check_backend(case, LocalBackend())
    monkeypatch.setattr(case, "new", lambda backend: raysl.CoBCClassifier(**case.params))
    with pytest.raises(AssertionError, match="idle"):
        testing.check_backend(case, LocalBackend())
