import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from xgboost import XGBClassifier, XGBRegressor

import raysl
from raysl.learners.sklearn.adapter import SklearnLearner
from tests.fixtures.tables import problem

QUIET = {"n_estimators": 5, "verbose": -1, "min_child_samples": 3}
CLASSIFIERS = [XGBClassifier(n_estimators=5), LGBMClassifier(**QUIET)]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("codes", [[0, 1, 2], [0, 2, 2], [3, 0, 2]])
def test_probabilities_are_the_librarys(model, codes):
    X, y, pool, *_ = problem("classification")
    y = np.array(codes)[y]
    output = SklearnLearner(model).fit(X, y, n_classes=4, seed=0).predict(pool)
    present, dense = np.unique(y, return_inverse=True)
    np.testing.assert_allclose(
        output[:, present], clone(model).fit(X, dense).predict_proba(pool), atol=1e-6
    )


@pytest.mark.parametrize("model", [XGBRegressor(n_estimators=5), LGBMRegressor(**QUIET)])
def test_values_are_the_librarys(model):
    X, y, pool, *_ = problem("regression")
    output = SklearnLearner(model).fit(X, y, n_classes=0, seed=0).predict(pool)
    np.testing.assert_allclose(output, model.fit(X, y).predict(pool), rtol=1e-6)


def test_they_save_without_trust_as_members_and_as_candidates(tmp_path):
    X, y, pool, *_ = problem("classification")
    candidates = dict(zip("xl", CLASSIFIERS, strict=True))
    auto = raysl.AutoCommitteeClassifier(candidates=candidates, n_estimators=3, max_iter=0)
    for model in raysl.CoBCClassifier(CLASSIFIERS, n_estimators=2, max_iter=1), auto:
        model.fit(X, y, pool).save(tmp_path / "model.raysl")
        loaded = raysl.load(tmp_path / "model.raysl")
        np.testing.assert_array_equal(loaded.predict_proba(pool), model.predict_proba(pool))
    assert {"x (yours)", "l (yours)"} < {
        candidate["name"] for candidate in auto.selection_["candidates"]
    }
