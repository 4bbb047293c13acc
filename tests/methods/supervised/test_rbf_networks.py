import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import check_estimator

import raysl

X, y = load_iris(return_X_y=True)


@pytest.mark.parametrize("name", ["RBFNetworkClassifier", "RBFNetworkRegressor"])
def test_estimator_checks(name):
    check_estimator(getattr(raysl, name)(), on_skip=None)


def test_partial_fit_keeps_old_classes_while_it_learns_a_new_one():
    names = np.array(["setosa", "versicolor", "virginica"])
    model = raysl.RBFNetworkClassifier(3, random_state=0)
    model.partial_fit(X[:100], names[y[:100]], classes=names)
    assert model.predict_proba(X)[:, 2].max() == 0
    assert model.partial_fit(X[100:], names[y[100:]]).score(X, names[y]) > 0.93
    with pytest.raises(raysl.InputError, match="'rose'"):
        model.partial_fit(X[:1], ["rose"])


def test_as_a_committees_member_it_is_saved_without_pickle(tmp_path):
    member = raysl.RBFNetworkClassifier(3)
    model = raysl.CoBCClassifier(member, n_estimators=3, max_iter=2, random_state=0)
    model.fit(X[::5], y[::5], unlabeled=X).save(tmp_path / "model.raysl")
    loaded = raysl.load(tmp_path / "model.raysl")
    assert (loaded.predict_proba(X) == model.predict_proba(X)).all()
    assert loaded.estimator.n_centers == 3
