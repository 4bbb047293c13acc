"""scikit-learn's own estimator checks, over the registry."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import raysl
from raysl.methods import registry

CLASSES = [cls for tasks in registry.methods().values() for cls in tasks.values()]
CLASSES.remove(raysl.MultiLabelClassifier)  # see `TagsOfClasses`
ALWAYS = {
    "check_non_transformer_estimators_n_iter": (
        "It wants n_iter_ >= 1, but gives no unlabeled row, so no round runs. scikit-learn "
        "exempts its own semi-supervised estimators by name."
    ),
}


def assert_checks_pass(model, expected):
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert not failed, "\n".join(f"{name}: {error!r}" for name, error in failed.items())
    assert sum(r["status"] == "passed" for r in results) > 40


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)
def test_estimator_checks(cls):
    assert_checks_pass(cls(backend="local", **cls._small), ALWAYS)


class TagsOfClasses(raysl.MultiLabelClassifier):
    """Most checks give a column of classes, which the estimator refuses. Here each is a tag."""

    def fit(self, X, y):
        return super().fit(X, self._as_matrix(y))

    def score(self, X, y):
        return super().score(X, self._as_matrix(y))

    def _as_matrix(self, y):
        if y is None or np.asarray(y).shape[1:] > (1,) or np.inf in np.asarray(y):
            return y
        y = np.asarray(y)
        return (y.reshape(-1, 1) == np.unique(y)).astype(int)


@pytest.mark.filterwarnings("ignore")
def test_estimator_checks_of_tags():
    of_classes = "one_label", "classes", "train", "regression_target"
    expected = {f"check_classifiers_{name}": "It is about classes." for name in of_classes}
    for kind in "array", "matrix":
        expected[f"check_estimator_sparse_{kind}"] = "It wants one column of predictions."
    model = TagsOfClasses(backend="local", **TagsOfClasses._small)
    assert_checks_pass(model, ALWAYS | expected)
