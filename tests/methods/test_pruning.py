import json

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.datasets import load_wine
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import raysl
from raysl.methods.pruning import prune

X, codes = load_wine(return_X_y=True, as_frame=True)
NAMES = np.array(["red", "white", "rosé"])[codes]
VALUES = X.pop("alcohol").to_numpy()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingClassifier(n_estimators=8, max_features=0.5, random_state=0),
        ensemble.RandomForestClassifier(8, random_state=0),
        ensemble.ExtraTreesRegressor(8, random_state=0),
        ensemble.BaggingRegressor(n_estimators=8, max_features=0.5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_pruned_scikit_learn_ensemble_is_the_mean_of_the_kept(model):
    y, call = (NAMES, "predict_proba") if is_classifier(model) else (VALUES, "predict")
    model.fit(X[::2], y[::2])
    pruned = prune(model, X[1::2], y[1::2], 3, criterion="mrmr")
    columns = getattr(model, "estimators_features_", [slice(None)] * 8)
    outputs = [
        getattr(model.estimators_[m], call)(X.to_numpy()[:, columns[m]])
        for m in pruned.kept_members_
    ]
    np.testing.assert_allclose(getattr(pruned, call)(X), np.mean(outputs, axis=0))
    assert (len(model.estimators_), pruned.n_estimators) == (8, 3)
    first = min(pruned.kept_members_)
    np.testing.assert_array_equal(pruned.estimators_samples_[0], model.estimators_samples_[first])


def test_keeps_the_informative_voter_at_the_end_of_a_pipeline():
    members = [("a", DummyClassifier()), ("b", "drop"), ("c", GaussianNB())]
    voting = ensemble.VotingClassifier(members, weights=[5, 1, 2])
    pruned = prune(make_pipeline(StandardScaler(), voting).fit(X, NAMES), X, NAMES, 1)
    assert list(pruned[-1].named_estimators_) == ["c"]
    assert pruned.score(X, NAMES) > 0.9


def test_boosted_members_keep_their_weights():
    model = ensemble.AdaBoostClassifier(n_estimators=9, random_state=0).fit(X, NAMES)
    pruned = prune(model, X, NAMES, 5, beta=0.5)
    kept = sorted(pruned.kept_members_)
    np.testing.assert_array_equal(pruned.estimator_weights_, model.estimator_weights_[kept])
    assert pruned.score(X, NAMES) > 0.7


def test_a_pruned_committee_saves_and_ignores_unlabeled_rows(tmp_path):
    model = raysl.CoBCClassifier([DummyClassifier(), "bayes"], n_estimators=6, random_state=0)
    before = model.fit(X[::2], NAMES[::2]).predict_proba(X)
    pruned = prune(model, X, pd.Series(NAMES).mask(np.arange(len(X)) % 2 == 0), 3, criterion="mr")
    assert sorted(pruned.kept_members_) == [1, 3, 5]
    pruned.save(tmp_path / "model.raysl")  # the members that needed trust are gone
    loaded = raysl.load(tmp_path / "model.raysl", trust=True)
    np.testing.assert_array_equal(loaded.predict_proba(X), pruned.predict_proba(X))
    assert loaded.kept_members_ == pruned.kept_members_
    np.testing.assert_array_equal(model.predict_proba(X), before)


def test_warns_when_the_rows_cannot_tell_members_apart():
    with pytest.warns(raysl.RayslWarning, match="not trained on"):
        prune(raysl.CoBCClassifier(random_state=0).fit(X, NAMES), X, NAMES, 3)


def test_refuses():
    forest = ensemble.RandomForestClassifier(3)
    with pytest.raises(NotFittedError):
        prune(forest, X, NAMES, 2)
    forest.fit(X, NAMES)
    for model, y, options, message in [
        (SVC(), NAMES, {}, "SVC cannot be pruned"),
        (forest, NAMES, {"n_estimators": 4}, "4 members of a committee of 3"),
        (forest, NAMES, {"criterion": "mrmrr"}, "Did you mean 'mrmr'"),
        (forest, NAMES, {"criterion": "jmi", "beta": 1}, "not both"),
        (forest, NAMES[:-1], {}, "178 rows and y has 177"),
    ]:
        with pytest.raises(raysl.InputError, match=message):
            prune(model, X, y, **{"n_estimators": 2} | options)


def test_a_job_file_prunes(cli, digits):
    job = {"labeled": "labeled.csv", "target": "digit", "id": "id", "method": "cobc"}
    (digits / "jobs").mkdir()
    path = digits / "jobs" / "job.yaml"
    job |= {"labeled": "../labeled.csv", "prune": {"n_estimators": 11, "validation": "../test.csv"}}
    path.write_text(json.dumps(job))
    assert "committee has 10" in cli("fit", path, "--out", "run", status=2).err
    job["prune"]["n_estimators"] = 4
    path.write_text(json.dumps(job))
    cli("fit", path, "--out", "run")
    model = raysl.load("run")
    assert len(model.kept_members_) == len(model._model.predictor.members) == 4
