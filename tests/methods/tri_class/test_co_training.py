from itertools import combinations

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from raysl.methods.tri_class.estimators import TriClassCoTrainingClassifier
from raysl.methods.tri_class.svc import TriClassSVC

X, truth = make_blobs(100, 6, centers=4, cluster_std=4, shuffle=False, random_state=0)
LABELED = np.arange(100) % 25 < 3
L, y, U = X[LABELED], truth[LABELED], X[~LABELED]
VIEWS = [[0, 1], [2, 3], [4, 5]]
SVM = {"gamma": 0.02, "C": 4.0, "tol": 1e-10}


def literal(pair, views, rounds):
    """Algorithm 20 for one pair, refitted from nothing: its picks and its final profile."""
    rows, groups, free = L, 1 - (y == pair[0]) + (y == pair[1]), list(range(len(U)))

    def profile(Z):  # of the machine for groups 0 and 2, which has group 1 between its planes
        machines = [TriClassSVC(**SVM).fit(rows[:, view], groups) for view in views]
        each = [m.decision_profile(Z[:, v])[:, 1] for m, v in zip(machines, views, strict=True)]
        return np.mean(each, axis=0)

    for _ in range(rounds):
        probabilities, room = profile(U), [1, 2, 1]
        for row in sorted(free, key=lambda row: -probabilities[row].max()):
            if room[group := probabilities[row].argmax()]:
                room[group] -= 1
                free.remove(row)
                rows, groups = np.vstack([rows, U[row]]), np.append(groups, group)
    return set(range(len(U))) - set(free), profile(X)


def fit(y=y, **params):
    params = {"max_iter": 2, "growth": 4, "preprocess": None, "random_state": 0} | SVM | params
    return TriClassCoTrainingClassifier(VIEWS, **params).fit(L, y, U)


@pytest.mark.parametrize(("self_training", "pool_size"), [(False, "all"), (False, 88), (True, 99)])
def test_matches_the_pseudo_code(self_training, pool_size):
    model = fit(self_training=self_training, pool_size=pool_size)
    labels, support = model.pseudo_labels_.to_pandas(), np.zeros((len(X), 4))
    teams = [[view] for view in VIEWS] if self_training else [VIEWS]
    pairs = list(combinations(range(4), 2))
    for member, (views, pair) in enumerate((views, pair) for views in teams for pair in pairs):
        picked, profile = literal(pair, views, 2)
        assert set(labels.row[labels.member == member]) == picked
        support[:, pair] += profile[:, [0, 2]]
    expected = support / support.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-7)


def test_a_pair_sees_only_pool_size_rows_and_never_one_twice():
    labels = fit(pool_size=1, max_iter=5).pseudo_labels_.to_pandas()
    assert len(labels) == 5 * 6
    assert not labels.duplicated(["member", "row"]).any()


def test_two_classes_use_up_the_pool():
    model = fit(y % 2, growth=60, max_iter=20)
    assert model.termination_condition_ == "pool_exhausted"
    assert sorted(model.pseudo_labels_["row"].to_pylist()) == list(range(len(U)))
