"""No row or label of a test fold, and no hidden label, reaches training."""

import numpy as np
import pyarrow.csv
import pytest

import raysl
from raysl.data.features.encoder import Encoder
from raysl.methods.base.estimator import CommitteeEstimator
from raysl.methods.supervised.baseline import BaselineClassifier
from raysl.workflows.evaluate.api import make_problem
from raysl.workflows.evaluate.candidates import Entrant
from raysl.workflows.evaluate.fold import run_fold
from raysl.workflows.evaluate.splitter import HIDDEN, LABELED, TEST
from tests.fixtures.tables import digits_table, problem

SMALL = {"n_estimators": 3, "max_iter": 2}


@pytest.fixture
def table():
    """Column 0 is the row's number. The last 30 rows have no label."""
    X, y, *_ = problem("classification", labeled=150)
    return np.c_[np.arange(150), X], np.where(np.arange(150) < 120, y, -1)


@pytest.fixture
def seen(monkeypatch, folds_run):
    """For each fold run: the rows that preprocessing was fitted on, the pool, and the labels."""
    found = {}
    fit, train, baseline = Encoder.fit, CommitteeEstimator._train, BaselineClassifier.fit

    def note(**values):
        found.setdefault(len(folds_run) - 1, {"pool": []}).update(values)

    def spy_fit(X, *more, **named):
        note(labeled=X[:, 0].astype(int).tolist())
        return fit(X, *more, **named)

    def spy_train(self, data, control, **more):
        pool = [int(r) for shard in data.pool.shards for X in shard.blocks() for r in X[:, 0]]
        note(pool=pool, y=data.classes[data.y].tolist())
        return train(self, data, control, **more)

    def spy_baseline(self, X, y, ties):
        note(y=y.tolist())
        return baseline(self, X, y, ties)

    monkeypatch.setattr(Encoder, "fit", staticmethod(spy_fit))
    monkeypatch.setattr(CommitteeEstimator, "_train", spy_train)
    monkeypatch.setattr(BaselineClassifier, "fit", spy_baseline)
    return found


@pytest.mark.parametrize("groups", [None, np.arange(150) % 15])
def test_training_sees_no_test_row(table, seen, folds_run, groups):
    X, y = table
    methods = [raysl.CoBCClassifier(**SMALL), raysl.QBCClassifier(**SMALL, n_queries=3)]
    splits = list(raysl.SemiSupervisedKFold(3).split(X, y, groups))
    raysl.evaluate(methods, X, y, groups=groups, folds=3, labeled_fraction=0.3)
    assert {c.kind for c, _ in folds_run} == {"method", "labels_only", "random", "baseline"}
    for number, (candidate, fold) in enumerate(folds_run):
        (train, test), got = splits[fold.number], seen[number]
        assert fold.rows(TEST).tolist() == test.tolist()
        assert set(got["labeled"] + got["pool"]) <= set(train) - set(test)
        assert got["y"] == y[got["labeled"]].tolist()
        assert len(got["y"]) == pytest.approx(0.3 * np.sum(y[train] >= 0), abs=1.5)
        if candidate.name == "cobc":
            assert sorted(got["labeled"] + got["pool"]) == train.tolist()
        elif candidate.kind in ("labels_only", "baseline"):
            assert not got["pool"]


def test_the_model_of_a_fold_ignores_its_test_rows_and_hidden_labels(monkeypatch, table):

    X, y = table
    models, train = [], CommitteeEstimator._train
    monkeypatch.setattr(
        CommitteeEstimator,
        "_train",
        lambda self, *a, **k: models.append(self) or train(self, *a, **k),
    )
    candidate = Entrant("cobc", raysl.CoBCClassifier(**SMALL, random_state=0), watched=True)

    def made(X, y):
        return make_problem("", (X, y), ["cobc"], None, None, {"labeled_fraction": 0.3}, 0)

    def probabilities(*changed):
        rows, X_changed, y_changed = fold.rows(*changed), X.copy(), y.copy()
        y_changed[rows] = (y[rows] + 1) % 3
        X_changed[fold.rows(TEST)] *= 1000 if changed else 1
        run_fold(made(X_changed, y_changed), candidate, fold)
        return models[-1].predict_proba(X)

    fold = made(X, y).folds()[0]
    assert np.array_equal(probabilities(TEST, HIDDEN), probabilities())
    assert not np.array_equal(probabilities(LABELED), probabilities())


@pytest.mark.filterwarnings("ignore:The pool looks unlike")
def test_a_nested_search_never_sees_its_outer_fold(table, seen, folds_run):
    X, y = table
    model = raysl.CoBCClassifier(**SMALL)
    found = raysl.sweep(model, X, y, space={"growth": [3, 9]}, sampler="grid", folds=2, nested=3)
    outer = {fold.name: fold for _, fold in folds_run if fold.within == "outer 3: "}
    inner = [(n, fold) for n, (_, fold) in enumerate(folds_run) if fold.within.endswith("/")]
    assert (len(outer), len(inner)) == (3, 3 * 3 * 2)
    for number, fold in inner:
        used = {*seen[number]["labeled"], *seen[number]["pool"], *fold.rows(TEST)}
        assert used == set(range(150)) - set(outer[fold.within[:-1]].rows(TEST))
    assert len(found.summary["nested"]["scores"]) == 3
    assert "Nested cross-validation" in repr(found)


def test_rows_that_were_labeled_later_leave_the_pool(cli, digits, monkeypatch):
    pyarrow.csv.write_csv(digits_table()[100:140], "answers.csv")  # the first 40 of the pool
    barred, train = [], CommitteeEstimator._train

    def spy(self, data, control, **more):
        barred.append(more["barred"].tolist())
        return train(self, data, control, **more)

    monkeypatch.setattr(CommitteeEstimator, "_train", spy)
    cli(
        *("evaluate", "--labeled", "labeled.csv", "--labeled", "answers.csv", "--target", "digit"),
        *("--unlabeled", "pool.parquet", "--id", "id", "--method", "cobc", "--set", "max_iter=1"),
        *("--folds", 2, "--backend", "local", "--out", "run"),
    )
    assert barred == [list(range(40)), []] * 2
