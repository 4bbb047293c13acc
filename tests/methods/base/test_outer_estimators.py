"""raysl's estimators inside scikit-learn's, and scikit-learn's inside raysl's."""

import numpy as np
import pytest
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import raysl

Y = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 4)) + 3 * Y[:, None]
PARTLY = np.where(np.arange(90) < 30, Y, -1)


def small():
    return raysl.CoBCClassifier("lda", n_estimators=2, max_iter=1)


def test_a_member_may_gain_predict_when_it_is_fitted():
    member = StackingClassifier([("bayes", GaussianNB())], cv=2)
    assert small().set_params(estimator=member).fit(X, PARTLY).score(X, Y) > 0.9


def test_slices_and_numpy_keys_survive_saving(tmp_path):
    member = LogisticRegression(class_weight=dict(zip(np.unique(Y), [1.0, 2.0, 3.0], strict=True)))
    model = raysl.CoTrainingClassifier(member, views=[slice(2), slice(2, None)], random_state=0)
    model.fit(X, PARTLY, checkpoint=tmp_path / "checkpoint").save(tmp_path / "model")
    again = raysl.load(tmp_path / "model").fit(X, PARTLY)
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_a_pipeline_that_leaves_the_pool_untransformed_is_warned_of():
    with pytest.warns(raysl.RayslWarning) as heard:
        make_pipeline(StandardScaler(), small()).fit(X, Y, cobcclassifier__unlabeled=X)
    assert any("Pipeline does not transform" in str(warning.message) for warning in heard)


@pytest.mark.parametrize(
    "outer", [OneVsRestClassifier(small()), VotingClassifier([("a", small())])]
)
def test_an_ensemble_that_takes_minus_one_for_a_class_is_warned_of(outer):
    with pytest.warns(raysl.RayslWarning, match="takes the label -1 for a class"):
        outer.fit(X, PARTLY)


def test_marks_pass_through_a_pipeline_without_a_warning(recwarn):
    assert make_pipeline(StandardScaler(), small()).fit(X, PARTLY).classes_.tolist() == [0, 1, 2]
    assert not [warning for warning in recwarn if warning.category is raysl.RayslWarning]
