"""Models, checkpoints and pickles of each release give the values that they gave there."""

import json
import shutil
import subprocess
import sys

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import raysl
from tests.release.cases import MODELS, SAMPLES, output, own_members, rows

PARAMETERS = json.loads((SAMPLES / "66970a5" / "parameters.json").read_text())
STORED = json.loads((MODELS / "expected.json").read_text())
pytestmark = pytest.mark.filterwarnings("ignore::raysl.RayslWarning")


def assert_same(values, expected, name=""):
    np.testing.assert_allclose(values, expected, rtol=1e-4, atol=1e-4, err_msg=name)


def pickled(release):
    return json.loads((release / "expected.json").read_text())


def build(name):
    return getattr(raysl, name)(**PARAMETERS[name], backend="local", random_state=0)


def fitted_output(model, **keywords):
    data, oracle, X = rows(model)
    return output(model.fit(*data, **oracle, **keywords), X)


@pytest.mark.parametrize("name", STORED)
def test_model_file_predicts_the_same(name):
    model = raysl.load(MODELS / f"{name}.raysl")
    assert_same(output(model, rows(model)[2]), STORED[name])


@pytest.mark.parametrize("name", [name for name in PARAMETERS if not name.startswith("Auto")])
def test_new_fit_gives_the_same_model(name):
    assert_same(fitted_output(build(name)), STORED[name])


@pytest.mark.parametrize("name", PARAMETERS)
def test_checkpoint_resumes_to_the_same_model(name, tmp_path, rounds_run):
    checkpoint = shutil.copy(MODELS / f"{name}.checkpoint", tmp_path)
    with pytest.raises(raysl.InputError, match="seed"):  # so the file is not just ignored
        fitted_output(build(name).set_params(random_state=1), checkpoint=checkpoint)
    if name.startswith("Auto"):
        with pytest.warns(raysl.RayslWarning, match="starts its rounds again"):
            resumed = fitted_output(build(name), checkpoint=checkpoint)
        assert_same(resumed, fitted_output(build(name)))
        assert rounds_run[0] == 0
    else:
        model = build(name)
        assert_same(fitted_output(model, checkpoint=checkpoint), STORED[name])
        assert rounds_run == list(range(2, model.n_iter_ + 1))


def test_checkpoint_of_mixed_members_resumes(tmp_path, rounds_run):
    stored = raysl.load(MODELS / "members.raysl")
    checkpoint = shutil.copy(MODELS / "members.checkpoint", tmp_path)
    resumed = clone(stored).fit(*rows(stored)[0], checkpoint=checkpoint)
    assert rounds_run == list(range(2, stored.n_iter_ + 1))
    for column in "row", "label", "member":
        assert resumed.pseudo_labels_[column] == stored.pseudo_labels_[column]


def test_members_that_hold_our_classes_load_and_resume(release, tmp_path, rounds_run):
    with pytest.raises(raysl.InputError, match="trust"):
        raysl.load(release / "own_members.raysl")
    model = raysl.load(release / "own_members.raysl", trust=True)
    assert_same(output(model, rows(model)[2]), pickled(release)["own_members"])
    checkpoint = shutil.copy(release / "own_members.checkpoint", tmp_path)
    assert_same(
        fitted_output(own_members(), checkpoint=checkpoint), pickled(release)["own_members"]
    )
    assert rounds_run == list(range(2, model.n_iter_ + 1))


def test_estimators_saved_with_joblib_predict_and_can_be_saved_again(release, tmp_path):
    fitted = joblib.load(release / "fitted.joblib")
    assert fitted.keys() == pickled(release).keys()
    for name, (model, X) in fitted.items():
        assert_same(output(model, X), pickled(release)[name], name)
        assert repr(clone(model)) == repr(model)  # both read every parameter, new ones too
        if hasattr(model, "save"):
            model.save(tmp_path / name, trust=True)
            assert_same(
                output(raysl.load(tmp_path / name, trust=True), X), pickled(release)[name], name
            )


def test_a_pickle_loads_in_a_program_that_has_not_imported_raysl(release, tmp_path):
    code = "import pickle, sys; m, X = pickle.load(sys.stdin.buffer)"
    code += "; print(m.predict_proba(X).tolist())"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=(release / "fitted.pickle").read_bytes(), cwd=tmp_path
    )
    assert_same(json.loads(printed), pickled(release)["CoBCClassifier"])
