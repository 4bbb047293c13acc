import dataclasses

import numpy as np
import pytest
from scipy.stats import entropy

from raysl import InputError
from raysl.core.members import FitJob
from raysl.learners.combine.committee import Committee
from raysl.learners.trees.learner import TreeLearner


def impurity(y, weights, n_classes):
    if n_classes:
        return weights.sum() * entropy(np.bincount(y, weights))
    return (weights * (y - np.average(y, weights=weights)) ** 2).sum()


def cost(left, y, weights, n_classes):
    return sum(impurity(y[side], weights[side], n_classes) for side in (left, ~left))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [0, 3])
def test_every_split_is_a_best_one_and_every_leaf_is_corrected(n_classes, weighted):
    rng = np.random.default_rng(n_classes)
    X = np.column_stack([rng.normal(size=90), rng.integers(-2, 3, 90) * -1.0, np.ones(90)])
    X = X.astype(np.float32)
    y = rng.integers(3, size=90) if n_classes else rng.normal(size=90)
    weights = rng.uniform(1, 2, 90) if weighted else np.ones(90)
    tree = TreeLearner().fit(X, y, n_classes=n_classes, seed=0, weights=weights)
    pending = [(0, np.arange(90))]
    while pending:
        node, rows = pending.pop()
        at_node = y[rows], weights[rows], n_classes
        cuts = [column <= value for column in X[rows].T for value in np.unique(column)]
        cuts = [left for left in cuts if 2 <= left.sum() <= len(rows) - 2]
        if tree.feature[node] >= 0:
            left = X[rows, tree.feature[node]] <= tree.threshold[node]
            assert cost(left, *at_node) == pytest.approx(min(cost(cut, *at_node) for cut in cuts))
            pending += zip(tree.children[node], (rows[left], rows[~left]), strict=True)
            continue
        assert not cuts or len(set(y[rows])) == 1
        if n_classes:
            expected = (np.bincount(*at_node[:2], minlength=3) + 1) / (weights[rows].sum() + 3)
        else:
            expected = np.average(y[rows], weights=weights[rows])
        np.testing.assert_allclose(tree.predict(X[rows])[-1], expected)


@pytest.mark.parametrize("random_cuts", [False, True])
def test_random_trees_differ_by_seed_and_separate_neighbouring_floats(random_cuts):
    rng = np.random.default_rng(0)
    X = (1 + rng.permuted(np.tile(np.arange(200), (6, 1)), axis=1).T * 2.0**-23).astype(np.float32)
    y = rng.integers(4, size=200)
    learner = TreeLearner("sqrt", min_samples_leaf=1, laplace=False, random_cuts=random_cuts)
    a, b, c = (learner.fit(X, y, n_classes=4, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(a.predict(X), np.eye(4)[y])
    assert a.feature.tolist() == b.feature.tolist() != c.feature.tolist()


def test_learns_from_missing_values():
    X, y = np.array([[np.nan]] * 5 + [[1.0]] * 5), np.repeat([2, 0], 5)
    output = TreeLearner().fit(X, y, n_classes=3, seed=0).predict(X[4:6])
    np.testing.assert_allclose(output, np.array([[1, 1, 6], [6, 1, 1]]) / 8)


def test_a_stored_tree_cannot_loop():
    tree = TreeLearner().fit(np.arange(4.0)[:, None], np.arange(4) // 2, n_classes=2, seed=0)
    with pytest.raises(InputError, match="follow their parent"):
        dataclasses.replace(tree, children=tree.children * 0).check()


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("subspaces", [[[0, 2], [1, 2], [2, 0]], [None, [3, 1], None]])
def test_a_committee_of_trees_walks_them_together_to_the_same_bits(n_classes, subspaces):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.integers(3, size=300)
    columns = [subspace and np.array(subspace) for subspace in subspaces]
    committee = Committee(
        tuple(
            FitJob(TreeLearner(1), X, y, n_classes, seed, subspace)()
            for seed, subspace in enumerate(columns)
        )
    )
    assert committee._fused is not None
    np.testing.assert_array_equal(committee.predict(X), sum(committee.outputs(X)) / 3)


@pytest.mark.parametrize(("width", "count"), [(5, 300), (16, 2304), (20, 15), (45, 8300)])
@pytest.mark.parametrize("columns", ["all", "some", "repeated"])
def test_a_tree_ends_where_following_its_splits_does(width, count, columns):
    rng = np.random.default_rng(width)
    X = rng.integers(9, size=(400 + count, width)).astype(np.float32)
    columns = {"some": rng.permutation(width)[:4], "repeated": np.array([4, 1, 4])}.get(columns)
    member = FitJob(TreeLearner(1), X[:400], rng.integers(5, size=400), 5, 0, columns)()
    tree, new = member.predictor, X[400:] + rng.choice([0, 0.5], X[400:].shape).astype("f4")

    def followed(row):
        node, row = 0, row if columns is None else row[columns]
        while (j := tree.feature[node]) >= 0:
            right = tree.missing_right[node] if np.isnan(row[j]) else row[j] > tree.threshold[node]
            node = tree.children[node, int(right)]
        return tree.value[node]

    for gaps in 0, 1:
        new[: gaps * count : 7, 1] = np.nan
        np.testing.assert_array_equal(member.predict(new), list(map(followed, new)))
