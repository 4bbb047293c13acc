"""scikit-learn's own estimator checks, over the registry."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

import raysl
from raysl.methods import registry

CLASSES = [cls for tasks in registry.methods().values() for cls in tasks.values()]
CLASSES.remove(raysl.MultiLabelClassifier)  # the checks give it classes, which it refuses
ALWAYS = {
    "check_non_transformer_estimators_n_iter": (
        "It wants n_iter_ >= 1, but gives no unlabeled row, so no round runs. scikit-learn "
        "exempts its own semi-supervised estimators by name."
    ),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_estimator_checks(cls):
    results = check_estimator(
        cls(backend="local", **cls._small),
        expected_failed_checks=ALWAYS,
        on_fail=None,
        on_skip=None,
    )
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed, "\n".join(f"{name}: {error!r}" for name, error in failed.items())
    assert sum(r["status"] == "passed" for r in results) > 40
