import itertools

import numpy as np
import pytest

from raysl import InputError
from raysl.methods.class_trees.hierarchy import Centroids, Hierarchy, best_views, build_hierarchy


def at(means):
    means = np.array(means, float).reshape(len(means), -1)
    return Centroids(means, np.ones(len(means)), np.ones(len(means)))


def groups(nested):
    """A hierarchy without the order of its children."""
    return frozenset(map(groups, nested)) if isinstance(nested, list) else nested


def test_top_down_splits_by_two_means_and_bottom_up_merges_the_closest():
    view = at([0, 4, 5.2, 7, 10])
    assert build_hierarchy([view], "top-down").nested("abcde") == [["a", "b"], [["c", "d"], "e"]]
    assert build_hierarchy([view], "bottom-up").nested("abcde") == ["a", [[["b", "c"], "d"], "e"]]


@pytest.mark.parametrize("seed", range(5))
def test_bottom_up_is_algorithm_5(seed):
    means = np.random.default_rng(seed).random((9, 3))
    clusters = [(label, [label]) for label in range(9)]
    while len(clusters) > 1:
        a, b = min(
            itertools.combinations(clusters, 2),
            key=lambda two: np.linalg.norm(means[two[0][1]].mean(0) - means[two[1][1]].mean(0)),
        )
        clusters = [c for c in clusters if c not in (a, b)] + [([a[0], b[0]], a[1] + b[1])]
    built = build_hierarchy([at(means)], "bottom-up")
    assert groups(built.nested(range(9))) == groups(clusters[0][0])


def test_the_sd_index_is_distance_over_mean_radius_of_the_rows():
    rng = np.random.default_rng(0)
    X, y = rng.random((50, 3)), rng.integers(4, size=50)
    left, right = X[y < 2], X[y >= 2]
    radii = [np.sqrt(rows.var(axis=0).sum()) for rows in (left, right)]
    expected = np.linalg.norm(left.mean(0) - right.mean(0)) / np.mean(radii)
    index = Centroids.of(X, y, 4).separation(np.array([0, 1]), np.array([2, 3]))
    assert index == pytest.approx(expected)


@pytest.mark.parametrize("how", ["top-down", "bottom-up"])
def test_each_node_takes_the_view_that_separates_it(how):
    views = [at([0, 9, 0, 9]), at([0, 0, 50, 50])]
    hierarchy = build_hierarchy(views, how)
    assert hierarchy.nested(range(4)) == [[0, 1], [2, 3]]
    assert best_views(views, hierarchy).tolist() == [1, 0, 0]


@pytest.mark.parametrize("how", ["top-down", "bottom-up"])
def test_classes_with_one_centroid_still_get_a_tree(how):
    hierarchy = build_hierarchy([at([1] * 7)], how)
    hierarchy.check()
    assert len(hierarchy) == 6


def test_a_given_hierarchy_round_trips_and_matches_labels_as_text():
    hierarchy = Hierarchy.from_nested([[3, "1"], (2, 0)], ["0", "1", "2", "3"])
    assert hierarchy.nested(range(4)) == [[3, 1], [2, 0]]
    assert hierarchy.sides().tolist() == [[1, 0, 1, 0], [-1, 1, -1, 0], [1, -1, 0, -1]]


@pytest.mark.parametrize(
    ("nested", "message"),
    [
        (["cat", "dog", "car"], "two classes or lists"),
        (7, "two classes or lists"),
        ([["cat", "dogs"], "car"], "Did you mean 'dog'"),
        ([["cat", {}], "car"], "no class"),
        ([["cat", "dog"], "cat"], "'cat' twice"),
        (["cat", "dog"], "leaves out the class 'car'"),
    ],
)
def test_a_wrong_hierarchy_is_refused(nested, message):
    with pytest.raises(InputError, match=message):
        Hierarchy.from_nested(nested, ["car", "cat", "dog"])


@pytest.mark.parametrize("children", [[[1, -1], [1, -2]], [[-1, -2], [1, -3]], [[-1, -5]]])
def test_a_stored_hierarchy_must_be_a_tree(children):
    with pytest.raises(InputError, match="a tree"):
        Hierarchy(np.array(children)).check()
