import pickle
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

import raysl
from raysl.ensemble import tags
from raysl.learners.linear import tags as linear
from raysl.methods.auto.thresholds import thresholded

NAMES = np.array(["east", "far", "north"])


def rows(count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 4))
    noisy = X + 0.3 * rng.normal(size=X.shape)
    return X, np.column_stack([noisy[:, 0] > 0, np.abs(noisy[:, 2]) > 1.2, noisy[:, 1] > 0.5])


def lists(marks):
    return [NAMES[row].tolist() for row in marks]


(X, Y), (POOL, _), TEST = rows(120, 0), rows(300, 1), rows(2_000, 2)


def tagger(**params):
    return raysl.MultiLabelClassifier(**{"random_state": 0, "n_estimators": 10} | params)


@pytest.fixture(scope="module")
def model():
    return tagger().fit(X, lists(Y), POOL)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", "samples"])
@pytest.mark.parametrize("measure", ["f1", "precision", "recall", "jaccard"])
def test_the_metrics_are_scikit_learns(measure, average):
    rng = np.random.default_rng(0)
    y, outputs = rng.random((60, 5)) < 0.4, rng.random((60, 5))
    y[:5], outputs[:3] = False, 0
    expected = getattr(metrics, f"{measure}_score")(
        y, outputs >= 0.5, average=average, zero_division=0
    )
    assert tags.score(f"{measure}_{average}", y, outputs) == pytest.approx(expected)


def test_the_joint_solve_is_a_logistic_regression_for_each_tag(monkeypatch):
    monkeypatch.setattr(linear, "STEPS", 500)
    found = linear.TagLearner(penalty=3.0).fit(X, Y, n_classes=3, seed=0).predict(POOL)
    for tag, outputs in zip(Y.T, found.T, strict=True):
        weight = ((len(tag) - tag.sum() + 0.5) / (tag.sum() + 0.5)) ** 0.7
        each = LogisticRegression(
            C=3.0 / X.var(axis=0).sum(), class_weight={0: 1, 1: weight}, tol=1e-9
        )
        np.testing.assert_allclose(outputs, each.fit(X, tag).predict_proba(POOL)[:, 1], atol=1e-3)


def test_the_threshold_is_as_good_as_the_best_by_brute_force():
    rng = np.random.default_rng(0)
    chances = rng.beta(0.3, 3, (4_000, 5))
    y, outputs = rng.random(chances.shape) < chances, chances**2
    best = max(tags.score("f1_micro", y, 1.0 * (outputs > cut)) for cut in np.linspace(0, 1, 500))
    shifted = thresholded(None, outputs, y, "f1_micro").adjusted(outputs)
    assert tags.score("f1_micro", y, shifted) > best - 0.01


def test_it_learns_and_its_score_is_micro_f1(model):
    predicted = model.predict_proba(TEST[0]) >= 0.5
    assert model.predict(TEST[0]) == lists(predicted)
    expected = metrics.f1_score(TEST[1], predicted, average="micro")
    assert model.score(TEST[0], lists(TEST[1])) == model.score(*TEST) == pytest.approx(expected)
    assert expected > 0.8 and model.by_tag_["true"] == Y.sum(axis=0).tolist()


FORMS = {
    "reversed": lambda: [row[::-1] + row for row in lists(Y)],
    "sets": lambda: list(map(set, lists(Y))),
    "series": lambda: pd.Series(list(map(np.array, lists(Y)))),
    "arrow": lambda: pa.array(lists(Y)),
    "booleans": lambda: Y,
    "nested": lambda: Y.astype(int).tolist(),
    "sparse": lambda: sparse.csr_matrix(Y),
    "frame": lambda: pd.DataFrame(1.0 * Y, columns=NAMES),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_y_gives_the_same_model_and_is_answered_in_kind(model, form):
    other = tagger().fit(X, FORMS[form](), POOL)
    np.testing.assert_array_equal(other.predict_proba(POOL), marks := model.predict_proba(POOL))
    is_matrix = list(FORMS).index(form) >= 4
    predicted = other.predict(POOL)
    assert other.score(X, FORMS["frame"]()) == model.score(X, Y)
    assert (
        predicted.tolist() == (marks >= 0.5).tolist()
        if is_matrix
        else predicted == lists(marks >= 0.5)
    )


@pytest.mark.parametrize(
    "y",
    [lists(Y) + [None] * 300, np.r_[Y, np.full((300, 3), -1)], np.r_[Y, np.full((300, 3), np.nan)]],
)
def test_a_missing_row_is_unlabeled(model, y):
    found = tagger().fit(np.r_[X, POOL], y).predict_proba(POOL)
    np.testing.assert_array_equal(found, model.predict_proba(POOL))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a;b"] * 120, "Split such text"),
        ([[]] * 120, "No labeled row has a tag"),
        ([["a", 1]] * 120, "all text or all numbers"),
        (np.where(Y, 1, np.nan), "only some tags"),
        (2 * Y, "must hold 0 and 1"),
        (lists(Y)[1:], "inconsistent"),
    ],
)
def test_a_doubtful_y_is_refused(y, message):
    with pytest.raises(raysl.InputError, match=message):
        tagger().fit(X, y)


def test_a_score_on_none_of_the_models_tags_is_refused(model):
    with pytest.raises(raysl.InputError, match="tags such as 'west'"):
        model.score(X[:2], [["west"], []])


def test_sparse_rows_are_learned():
    linear_tags = [0, 2]
    model = tagger().fit(sparse.csr_array(X), Y[:, linear_tags])
    assert model.score(sparse.csc_matrix(TEST[0]), TEST[1][:, linear_tags]) > 0.8


def test_scikit_learns_search_takes_it():
    search = GridSearchCV(tagger(), {"max_iter": [0, 1]}, cv=2, scoring="f1_micro").fit(X, 1 * Y)
    assert search.best_score_ > 0.7


def test_other_estimators_point_to_it():
    with pytest.raises(raysl.InputError, match="MultiLabelClassifier"):
        raysl.AutoCommitteeClassifier().fit(X, lists(Y))


def test_one_tag_and_a_column_that_is_never_set():
    assert tagger().fit(X, [["east"] * int(a) for a in Y[:, 0]], POOL).predict([[3, 0, 0, 0]]) == [
        ["east"]
    ]
    wide = np.c_[Y, np.zeros(120)]
    predicted = raysl.sweep(tagger(), X, wide, POOL, trials=3).best_estimator.predict(POOL)
    assert predicted.shape == (300, 4) and not predicted[:, 3].any()


@pytest.mark.parametrize("seed", range(4))
def test_the_tiny_first_folds_in_time_do_not_give_every_row_every_tag(seed):
    few, marks = rows(24, seed)
    predicted = tagger().fit(few, marks, time=np.arange(24)).predict(POOL)
    assert predicted.mean() < 1.7 * marks.mean()


def test_a_foreign_pool_leaves_the_model_of_the_labels_alone():
    foreign = tagger().fit(X, Y, 3 + POOL).predict_proba(POOL)
    np.testing.assert_array_equal(foreign, tagger().fit(X, Y).predict_proba(POOL))


def test_coin_flips_score_at_chance():
    rng = np.random.default_rng(0)
    flips = tagger(scoring="roc_auc").fit(X, rng.random((120, 20)) < 0.3, POOL).selection_
    assert max(flips["labels_only_score"], flips["with_pool_score"]) < 0.55


def test_clusters_in_the_pool_help():
    rng = np.random.default_rng(0)
    ring, angle = rng.integers(3, size=3_000), rng.random(3_000) * 2 * np.pi
    points = (1 + ring + 0.05 * rng.normal(size=3_000))[:, None] * np.c_[
        np.cos(angle), np.sin(angle)
    ]
    y = np.c_[ring > 0, ring != 1]
    scores = [
        tagger().fit(points[:40], y[:40], pool).score(points, y) for pool in (None, points[40:])
    ]
    assert scores[1] > max(0.97, scores[0] + 0.03)


def test_it_is_the_same_on_ray_after_a_stop_and_from_a_file_without_pickle(tmp_path):
    given, place = (X, lists(Y), rows(1_100, 1)[0]), tmp_path / "checkpoint"
    params = {"candidates": {"mine": LogisticRegression()}}
    expected, again = tagger(**params).fit(*given), tagger(backend="ray", **params)
    again.fit(*given, checkpoint=place, time_limit=0).fit(*given, checkpoint=place)
    again.save(tmp_path / "model.raysl")
    assert not any(
        "pickle" in name for name in zipfile.ZipFile(tmp_path / "model.raysl").namelist()
    )
    for each in again, raysl.load(tmp_path / "model.raysl"), pickle.loads(pickle.dumps(again)):
        np.testing.assert_array_equal(each.predict_proba(POOL), expected.predict_proba(POOL))
        assert each.predict(POOL) == expected.predict(POOL)


@pytest.mark.parametrize("positive", [None, "north"])
def test_the_promises_hold_on_new_rows(model, positive):
    promised = model.calibrate(TEST[0], lists(TEST[1]), 0.85, 0.95, positive=positive)
    new, truth = rows(20_000, 3)
    accepted, predicted = promised.accepts(new), promised.predict_proba(new) >= 0.5
    right = truth[:, 2] if positive else (predicted == truth).all(axis=1)
    assert accepted.mean() > 0.05 and right[accepted].mean() >= 0.85
    assert 0.935 < (promised.predict_set(new) >= truth).all(axis=1).mean() < 0.965


def test_the_reasons_are_the_columns_of_the_predicted_tags(model):
    (reasons,) = model.explain([[1.0, 1.2, 0, 0]])["reasons"].to_pylist()
    assert {name[-1] for name in reasons[:2]} == {"0", "1"}


def test_evaluate_finds_the_task_and_reports_both_averages():
    found = raysl.evaluate("auto", X, lists(Y), folds=2, labeled_fraction=0.6)
    block = found.summary["datasets"][0]
    first = block["entries"][0]
    assert (block["task"], block["metric"], list(first["metrics"])) == (
        "multilabel",
        "f1_micro",
        ["f1_macro"],
    )
    assert first["picture"]["true"] == Y.sum(axis=0).tolist()


def test_a_tag_that_no_fold_learned_is_not_given_to_every_row():
    truth = np.column_stack([Y, np.arange(len(Y)) == len(Y) - 1])
    outputs = np.column_stack([0.1 + 0.8 * Y, np.zeros(len(Y))])
    shifted = thresholded(None, outputs, truth, "f1_macro")
    assert shifted.adjusted(np.full((1, 4), 1 / len(Y)))[0, 3] < 0.5


def test_hidden_labels_of_a_matrix_suit_scikit_learns_scorers():
    cv = raysl.SemiSupervisedKFold(2)
    twice, labels, folds = cv.hide_labels(X, pd.DataFrame(Y * 1), labeled_fraction=0.7)
    scores = cross_val_score(tagger(), twice, labels, cv=folds, scoring="f1_micro")
    assert scores.min() > 0.6
