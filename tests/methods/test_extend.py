"""Classes from outside the package. docs/extending.md runs a whole one through the commands."""

import numpy as np
import pytest

import raysl
from raysl.methods.base.estimator import DEFINED
from tests.fixtures.tables import problem

X, Y, POOL, _, TEST, _ = problem("classification")
SMALL = {"n_estimators": 2, "max_iter": 1, "random_state": 0}


class Child(raysl.CoBCClassifier):
    pass


def test_a_subclass_does_not_resume_its_parents_checkpoint(tmp_path):
    raysl.CoBCClassifier(**SMALL).fit(X, Y, POOL, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(raysl.InputError, match="the class was CoBCClassifier and is now Child"):
        Child(**SMALL).fit(X, Y, POOL, checkpoint=tmp_path / "checkpoint")


def test_a_subclass_loads_as_itself_or_only_predicts(tmp_path):
    model = Child(**SMALL).fit(X, Y, POOL)
    model.save(tmp_path / "model")
    assert type(raysl.load(tmp_path / "model")) is Child
    with pytest.MonkeyPatch.context() as elsewhere:
        elsewhere.delitem(DEFINED, ("cobc:Child", "classification"))
        loaded = raysl.load(tmp_path / "model")
    assert not isinstance(loaded, raysl.CoBCClassifier)
    np.testing.assert_array_equal(loaded.predict_proba(TEST), model.predict_proba(TEST))
    with pytest.raises(raysl.InputError, match="Only the class of 'cobc:Child'"):
        loaded.fit(X, Y)


def test_the_name_of_one_of_our_methods_is_taken():
    with pytest.raises(TypeError, match="another _name"):
        type("Impostor", (raysl.CoBCClassifier,), {"_name": "cobc"})
