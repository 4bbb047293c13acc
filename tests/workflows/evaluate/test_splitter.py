import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score

import raysl
from raysl import InputError, SemiSupervisedKFold
from tests.fixtures.tables import problem

CODES = np.repeat([0, 1, 2, -1], [20, 10, 5, 25])
ROWS = np.zeros((len(CODES), 1))


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (CODES, {}),
        (np.where(CODES < 0, np.nan, CODES), {}),
        (np.array(["a", "b", "c", None])[CODES], {}),
        (np.array(["a", "b", "c", -1], object)[CODES], {}),
        (pd.Series(np.array(["a", "b", "c", None])[CODES], dtype="string"), {}),
        (np.array(["a", "b", "c", "?"])[CODES], {"missing_label": "?"}),
    ],
)
def test_labeled_rows_are_tested_once_a_repeat_and_unlabeled_never(y, options):
    splitter = SemiSupervisedKFold(5, n_repeats=2, **options)
    folds = list(splitter.split(ROWS, y))
    assert len(folds) == splitter.get_n_splits() == 10
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(60))
        assert np.bincount(CODES[test]).tolist() == [4, 2, 1]
    for repeat in (folds[:5], folds[5:]):
        assert sorted(np.concatenate([test for _, test in repeat])) == list(range(35))
    assert set(folds[0][1]) != set(folds[5][1])


def test_minus_one_is_a_value_in_regression():
    for y, options in [([-1, 0.5, 2, np.nan], {}), ([-1, 1, 2, None], {"task": "regression"})]:
        tests = [test for _, test in SemiSupervisedKFold(3, **options).split(ROWS[:4], y)]
        assert sorted(np.concatenate(tests)) == [0, 1, 2]


@pytest.mark.parametrize("y", [CODES, np.where(CODES < 0, np.nan, np.arange(60) / 7)])
def test_no_group_is_on_both_sides_even_without_a_label(y):
    groups = np.array([f"g{row % 12}" for row in range(58)] + [None, None])
    tested = []
    for train, test in SemiSupervisedKFold(4).split(ROWS, y, groups):
        assert set(train) == {r for r in range(60) if groups[r] not in set(groups[test])}
        tested += test.tolist()
    assert sorted(tested) == list(range(35))


@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [
        ([0, 1, -1, -1], None, "3 folds need 3 distinct labeled rows, and there are 2"),
        ([0, 1, 0, 1], list("aabb"), "3 groups with a labeled row"),
        ([0, 1, 0, 1], ["a"], "one value for each"),
        ([0, 1, 0], None, "inconsistent numbers of samples: 4 and 3"),
    ],
)
def test_what_cannot_be_split_is_refused(y, groups, message):
    with pytest.raises(InputError, match=message):
        list(SemiSupervisedKFold(3).split(ROWS[:4], y, groups))


def test_scikit_learn_gives_the_scores_of_evaluate():
    X, y, *_ = problem("classification", labeled=150)
    model = raysl.CoBCClassifier(n_estimators=3, max_iter=2, random_state=0)
    cv, partly = SemiSupervisedKFold(3), np.where(np.arange(150) < 45, y, -1)

    def ours(y, **options):
        found = raysl.evaluate(model, X, y, folds=3, **options)
        return found.summary["datasets"][0]["entries"][0]["scores"]

    assert cross_val_score(model, X, partly, cv=cv, scoring="accuracy").tolist() == ours(partly)
    search = GridSearchCV(model, {"max_iter": [0, 2]}, cv=cv).fit(X, partly)
    assert search.cv_results_["mean_test_score"][1] == pytest.approx(np.mean(ours(partly)))
    twice, labels, folds = cv.hide_labels(X, y, labeled_fraction=0.2)
    scores = cross_val_score(model, twice, labels, cv=folds, scoring="accuracy")
    assert scores.tolist() == ours(y, labeled_fraction=0.2)


def test_hiding_keeps_a_share_of_each_class_and_at_least_one_row():
    y = np.array(["a", "b", "c"])[np.repeat([0, 1, 2], [100, 40, 4])]
    frame = pd.DataFrame({"row": range(144)})
    X, labels, folds = SemiSupervisedKFold(2).hide_labels(frame, y, labeled_fraction=0.1)
    for train, test in folds:
        assert pd.Series(labels[train]).value_counts().to_dict() == {"a": 5, "b": 2, "c": 1}
        assert sorted(X.iloc[[*train, *test]]["row"]) == list(range(144))
        assert labels[test].tolist() == y[X.iloc[test]["row"]].tolist()
