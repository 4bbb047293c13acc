import itertools

import numpy as np
import pytest

from raysl.ensemble import tree_combiners
from raysl.methods.class_trees.hierarchy import Hierarchy


def random_tree(n_classes, rng):
    groups = rng.permutation(n_classes).tolist()
    while len(groups) > 1:
        groups.append([groups.pop(rng.integers(len(groups))) for _ in range(2)])
    return Hierarchy.from_nested(groups[0], range(n_classes))


def random_profile(rows, tree, rng):
    """Supports with doubt left over, then without, then all or nothing."""
    profile = rng.dirichlet([1, 1, 1], (rows, len(tree)))[:, :, :2]
    profile[1] /= profile[1].sum(axis=1, keepdims=True)
    profile[2] = profile[2] > 0.5
    return profile


def brute_force(outputs, tree):
    """Equations 4.15 to 4.19 as written: every choice of one focal set a node."""
    everything, sides = frozenset(range(len(tree) + 1)), tree.sides()
    discount, sources = {0: 1.0}, []
    for node, children in enumerate(tree.children):
        masses = discount[node] * outputs[node]
        discount |= dict(zip(children, masses, strict=True))
        sets = [frozenset(np.flatnonzero(sides[node] == side)) for side in (0, 1)]
        sources.append([*zip(sets, masses, strict=True), (everything, 1 - masses.sum())])
    belief = np.zeros(len(everything))
    for choice in itertools.product(*sources):
        sets, masses = zip(*choice, strict=True)
        if len(common := frozenset.intersection(*sets)) == 1:
            belief[min(common)] += np.prod(masses)
    return belief


@pytest.mark.parametrize("n_classes", [2, 3, 4, 5, 6, 7])
@pytest.mark.parametrize("seed", range(3))
def test_dempster_shafer_matches_brute_force(n_classes, seed):
    rng = np.random.default_rng([n_classes, seed])
    tree = random_tree(n_classes, rng)
    profile = random_profile(4, tree, rng)
    expected = [brute_force(outputs, tree) for outputs in profile]
    belief = tree_combiners.dempster_shafer(profile, tree.children)
    np.testing.assert_allclose(belief, expected, atol=1e-14)


@pytest.mark.parametrize("shape", ["random", "chain"])
def test_dempster_shafer_finds_each_of_200_classes(shape):
    rng, chain = np.random.default_rng(0), 0
    for label in range(1, 200):
        chain = [label, chain]
    tree = random_tree(200, rng) if shape == "random" else Hierarchy.from_nested(chain, range(200))
    # Row k: the nodes above class k point at it, and the others say anything.
    sides = tree.sides().T
    profile = random_profile(200, tree, rng)
    profile[sides >= 0] = np.array([[0.997, 0.001], [0.001, 0.997]])[sides[sides >= 0]]
    belief = tree_combiners.dempster_shafer(profile, tree.children)
    assert (belief.argmax(axis=1) == np.arange(200)).all()
    assert (belief >= 0).all() and (belief.sum(axis=1) <= 1).all()


def test_the_hard_combiner_cannot_undo_the_roots_choice_and_the_product_can():
    children = Hierarchy.from_nested([[0, 2], 1], range(3)).children
    profile = np.array([[[0.55, 0.45], [0.2, 0.3]]])
    assert tree_combiners.hard(profile, children).tolist() == [[0, 0, 1]]
    product = tree_combiners.path_product(profile, children)
    np.testing.assert_allclose(product, [[0.55 * 0.4, 0.45, 0.55 * 0.6]])


def test_similarities_follow_their_equations():
    rng = np.random.default_rng(0)
    profile, templates = rng.random((5, 3, 2)), rng.random((4, 3, 2))
    s1 = [[np.minimum(p, t).sum() / np.maximum(p, t).sum() for t in templates] for p in profile]
    near = [[1 - ((p - t) ** 2).sum() / 6 for t in templates] for p in profile]
    np.testing.assert_allclose(tree_combiners.s1_similarity(profile, templates), s1)
    np.testing.assert_allclose(tree_combiners.euclidean_similarity(profile, templates), near)
