"""Binary hierarchies of classes (Abdel Hady 2010, Algorithms 5, 6, 25 and 26)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError, suggest
from raysl.core.rows import Floats, Ints, Matrix, take_rows
from raysl.core.stored import require, require_array, stored
from raysl.learners.matrices import dense_copy
from raysl.learners.rbf.hidden_layer import powered_between
from raysl.learners.rbf.kmeans import kmeans

Mask = NDArray[np.bool_]


@stored("hierarchy")
@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Node 0 is the root. A child is a later node's number, or ``~k`` for class ``k``."""

    children: Ints  # (classes - 1, 2)

    def __len__(self) -> int:
        return len(self.children)

    def sides(self) -> NDArray[np.int8]:
        """(nodes, classes): 0 for a class on a node's left, 1 on its right, -1 elsewhere."""
        sides = np.full((len(self), len(self) + 1), -1, np.int8)
        for node in reversed(range(len(self))):
            for side, child in enumerate(self.children[node]):
                sides[node, ~child if child < 0 else sides[child] >= 0] = side
        return sides

    def depths(self) -> Ints:
        depths = np.zeros(len(self), np.int64)
        for node, pair in enumerate(self.children):
            depths[pair[pair > 0]] = depths[node] + 1
        return depths

    def nested(self, labels: Sequence[Any]) -> list[Any]:
        """Nested pairs of ``labels``, such as ``[["a", "b"], "c"]``."""
        nodes: list[list[Any]] = [[] for _ in self.children]
        for node, pair in zip(nodes, self.children, strict=True):
            node.extend(labels[~child] if child < 0 else nodes[child] for child in pair)
        return nodes[0]

    @staticmethod
    def from_nested(nested: Any, labels: Sequence[Any]) -> Hierarchy:
        """The inverse of `nested`. Labels match as text too, as a job file's may need to."""
        codes: dict[Any, int] = {str(label): code for code, label in enumerate(labels)}
        codes |= {label: code for code, label in enumerate(labels)}
        nodes, children, seen = [nested], [], set()
        for pair in nodes:
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise InputError(
                    f"Each list in hierarchy must hold two classes or lists, but one is {pair!r}."
                )
            for child in pair:
                if isinstance(child, list | tuple):
                    children.append(len(nodes))
                    nodes.append(child)
                    continue
                code = codes.get(child if np.isscalar(child) and child in codes else str(child))
                if code is None:
                    hint = suggest(child, labels)
                    raise InputError(f"hierarchy names {child!r}, which is no class. {hint}")
                if code in seen:
                    raise InputError(f"hierarchy names the class {child!r} twice.")
                seen.add(code)
                children.append(~code)
            if len(nodes) > len(labels):
                raise InputError(f"hierarchy has too many lists for {len(labels)} classes.")
        if missing := [label for code, label in enumerate(labels) if code not in seen]:
            raise InputError(f"hierarchy leaves out the class {missing[0]!r}.")
        return Hierarchy(np.array(children, np.int64).reshape(-1, 2))

    def check(self) -> None:
        require_array(self.children, "children", np.signedinteger, (None, 2))
        count, nodes = len(self), np.arange(len(self))
        everyone = np.concatenate([np.arange(-count - 1, 0), nodes[1:]])
        require(
            np.array_equal(np.sort(self.children.ravel()), everyone)
            and ((self.children < 0) | (self.children > nodes[:, None])).all(),
            "a hierarchy to be a tree over all its classes",
        )


@dataclass(frozen=True, eq=False)
class Centroids:
    """All that building a hierarchy needs to know of one view."""

    means: Floats  # (classes, features)
    counts: Floats
    scatter: Floats  # each class's sum of squared distances to its mean

    @staticmethod
    def of(X: Matrix, y: Ints, n_classes: int) -> Centroids:
        means, scatter = [], []
        for label in range(n_classes):
            rows = dense_copy(take_rows(X, np.flatnonzero(y == label)))
            means.append(rows.sum(axis=0) / max(len(rows), 1))
            scatter.append(((rows - means[-1]) ** 2).sum())
        counts = np.maximum(np.bincount(y, minlength=n_classes), 1.0)
        return Centroids(np.array(means), counts, np.array(scatter))

    def separation(self, left: Ints, right: Ints) -> float:
        """The SD index: the distance between two groups over their mean radius."""
        middles, radius = [], 0.0
        for group in (left, right):
            counts, means = self.counts[group], self.means[group]
            middles.append(np.average(means, axis=0, weights=counts))
            scatter = self.scatter[group].sum() + counts @ ((means - middles[-1]) ** 2).sum(axis=1)
            radius += np.sqrt(scatter / counts.sum()) / 2
        return float(np.linalg.norm(middles[0] - middles[1]) / max(radius, 1e-100))


def _top_down(means: Floats) -> Mask:
    """2-means, started from the two most distant classes."""
    between = powered_between(means, means, 2)
    ends = np.array(np.unravel_index(between.argmax(), between.shape))
    centers = kmeans(means, np.ones(len(means)), means[ends])
    return powered_between(means, centers, 2).argmin(axis=0) == 1


def _bottom_up(means: Floats) -> Mask:
    """Merge the two clusters with the closest centroids until two are left."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import pdist

    clusters = np.arange(len(means))
    for step, merge in enumerate(linkage(pdist(means), "centroid")[:-1]):
        clusters[(clusters == merge[0]) | (clusters == merge[1])] = len(means) + step
    return clusters != clusters[0]


SPLITS: dict[str, Callable[[Floats], Mask]] = {"top-down": _top_down, "bottom-up": _bottom_up}


def build_hierarchy(views: Sequence[Centroids], how: str) -> Hierarchy:
    """At each node, take the split of the view that separates its two groups best."""
    nodes, children = [np.arange(len(views[0].means))], []
    for classes in nodes:
        options = []
        for view in views:
            right = SPLITS[how](view.means[classes])
            if right.all() or not right.any():  # the classes all have one centroid
                right = np.arange(len(classes)) >= len(classes) // 2
            groups = classes[right == right[0]], classes[right != right[0]]
            options.append((view.separation(*groups), groups))
        for group in max(options, key=lambda option: option[0])[1]:
            children.append(~group[0] if len(group) == 1 else len(nodes))
            if len(group) > 1:
                nodes.append(group)
    return Hierarchy(np.array(children, np.int64).reshape(-1, 2))


def best_views(views: Sequence[Centroids], hierarchy: Hierarchy) -> Ints:
    """For each node, the view that separates its two groups best."""
    groups = [(np.flatnonzero(row == 0), np.flatnonzero(row == 1)) for row in hierarchy.sides()]
    return np.array([[view.separation(*pair) for view in views] for pair in groups]).argmax(axis=1)
