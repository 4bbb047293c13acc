import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier

import raysl
from raysl import CoBCClassifier, InputError, RayslWarning
from raysl.core.errors import OutOfTime
from raysl.engine.context import RunContext
from tests.fixtures.tables import problem

X, y, POOL, _, TEST, _ = problem("classification")


def small(**params):
    return CoBCClassifier(**{"n_estimators": 3, "max_iter": 4, "random_state": 0, **params})


def run_out_of_time_in_round(monkeypatch, number):
    def poll(context):
        if context.round == number:
            raise OutOfTime

    monkeypatch.setattr(RunContext, "_poll", poll)


def test_no_time_still_gives_the_labels_only_model():
    with pytest.warns(RayslWarning, match="no pseudo-label"):
        model = small().fit(X, y, POOL, time_limit=0)
    assert (model.n_iter_, model.termination_condition_) == (0, "time_limit")
    np.testing.assert_array_equal(model.predict_proba(TEST), small().fit(X, y).predict_proba(TEST))


def test_a_round_that_runs_out_of_time_is_discarded(monkeypatch):
    two_rounds = small(max_iter=2).fit(X, y, POOL)
    run_out_of_time_in_round(monkeypatch, 3)
    model = small().fit(X, y, POOL)
    assert model.termination_condition_ == "time_limit"
    assert model.history_ == two_rounds.history_
    np.testing.assert_array_equal(model.predict_proba(TEST), two_rounds.predict_proba(TEST))


def test_members_without_an_array_form_resume_without_a_pickle(monkeypatch, tmp_path, rounds_run):
    model = small(estimator=GaussianProcessClassifier(optimizer=None), max_iter=2)
    whole = model.fit(X, y, POOL).predict_proba(TEST)
    checkpoint = tmp_path / "checkpoint.raysl"
    with monkeypatch.context() as patch:
        run_out_of_time_in_round(patch, 2)
        assert model.fit(X, y, POOL, checkpoint=checkpoint).n_iter_ == 1
    assert b"\x80\x04\x95" not in checkpoint.read_bytes()
    model.fit(X, y, POOL, checkpoint=checkpoint)
    np.testing.assert_array_equal(model.predict_proba(TEST), whole)
    assert rounds_run == [0, 1, 2]


@pytest.mark.parametrize(
    ("params", "data", "named"),
    [
        ({"growth": 9}, (X, y, POOL), 'growth was "auto" and is now 9'),
        ({"random_state": 1}, (X, y, POOL), "the seed was 0 and is now 1"),
        ({}, (X[::-1], y, POOL), "the labelled data"),
        ({}, (X, y[::-1], POOL), "the target"),
        ({}, (X, y, POOL + 1), "the unlabeled rows"),
    ],
)
def test_a_changed_run_is_not_resumed(tmp_path, params, data, named):
    checkpoint = tmp_path / "checkpoint.raysl"
    small().fit(X, y, POOL, checkpoint=checkpoint)
    before = checkpoint.read_bytes()
    with pytest.raises(InputError, match=named):
        small(**params).fit(*data, checkpoint=checkpoint)
    assert checkpoint.read_bytes() == before


def test_a_limit_that_falls_in_a_round_of_auto_still_gives_a_run(cli, monkeypatch, tmp_path):
    late, encoded = [], RunContext.encoded

    def poll(context):
        late.extend([True] * (context.round == 2))
        if late and context.meter.deadline < np.inf:
            raise OutOfTime

    monkeypatch.setattr(RunContext, "_poll", poll)
    # A large sample is encoded in tasks, which watch the time.
    monkeypatch.setattr(RunContext, "encoded", lambda *args: poll(args[0]) or encoded(*args))
    monkeypatch.chdir(tmp_path)
    table = (
        pd.DataFrame(np.vstack([X, POOL])).add_prefix("x").assign(y=pd.Series(y).map("c{}".format))
    )
    table.to_csv("rows.csv", index=False)
    cli("fit", "--labeled", "rows.csv", "--target", "y", "--time-limit", "1000", "--out", "run")
    assert raysl.load("run").termination_condition_ == "time_limit"
    assert (tmp_path / "run" / "report.html").exists()
