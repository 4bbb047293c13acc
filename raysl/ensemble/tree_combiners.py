"""Class supports from the outputs of a class tree's nodes (thesis 4.6.2 and 13.2).

``profile`` is (rows, nodes, 2): each node's support for its left and right child, which sums to
at most 1. ``children`` is that of `raysl.methods.class_trees.hierarchy.Hierarchy`.
"""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.ensemble.shares import normalised


def _along_paths(factors: Floats, children: Ints) -> Floats:
    """For each node and side, the product of ``factors`` from the root down to it."""
    products = factors.copy()
    for node, pair in enumerate(children):
        for side, child in enumerate(pair):
            if child > 0:
                products[:, child] *= products[:, node, side, None]
    return products


def _at_leaves(values: Floats, children: Ints) -> Floats:
    places = np.argsort(children.ravel())[: len(children) + 1][::-1]
    return values.reshape(len(values), children.size).take(places, axis=1)


def path_product(profile: Floats, children: Ints) -> Floats:
    """The product of the supports from the root to each class, (rows, classes)."""
    return _at_leaves(_along_paths(normalised(profile), children), children)


def hard(profile: Floats, children: Ints) -> Floats:
    """One-hot classes, (rows, classes), from following the stronger child at each node."""
    return path_product(np.eye(2)[profile.argmax(axis=2)], children)


def dempster_shafer(profile: Floats, children: Ints) -> Floats:
    """Each class's mass under Dempster's unnormalised rule (Eq. 4.19), in linear time.

    Eq. 4.19 sums over all 3 ** nodes choices of focal sets. Their intersection is one class
    exactly when its own node chooses it, the nodes above choose their side of it or doubt, and
    all others doubt. These choices are independent, so the sum is a product.
    """
    mass = _along_paths(profile, children)  # the discounting of Eqs. 4.15 and 4.16
    doubt = np.maximum(1 - mass.sum(axis=2), 0)
    all_doubt = np.ones(mass.shape)  # probability that all nodes below a side doubt
    for node in reversed(range(len(children))):
        for side, child in enumerate(children[node]):
            if child > 0:
                all_doubt[:, node, side] = doubt[:, child] * all_doubt[:, child].prod(axis=1)
    agrees = mass + doubt[:, :, None] * (children > 0)
    return _at_leaves(_along_paths(agrees * all_doubt[:, :, ::-1], children), children)


def s1_similarity(profile: Floats, templates: Floats) -> Floats:
    """Eq. 13.2, (rows, classes). ``templates`` is (classes, nodes, 2)."""
    shared = np.stack([np.minimum(profile, one).sum(axis=(1, 2)) for one in templates], axis=1)
    either = profile.sum(axis=(1, 2))[:, None] + templates.sum(axis=(1, 2)) - shared
    return shared / np.maximum(either, 1e-300)


def euclidean_similarity(profile: Floats, templates: Floats) -> Floats:
    """Eq. 13.3, (rows, classes). ``templates`` is (classes, nodes, 2)."""
    return 1 - np.stack([((profile - one) ** 2).mean(axis=(1, 2)) for one in templates], axis=1)
