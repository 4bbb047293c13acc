"""Class trees and multi-view forests (Abdel Hady 2010, Algorithms 4 and 11, and chapter 14)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import FitJob, Learner, Member, Predictor
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Ints, Matrix, take_columns, take_rows
from raysl.ensemble.diversity import kappa
from raysl.methods.class_trees.hierarchy import Centroids, Hierarchy, best_views, build_hierarchy
from raysl.methods.class_trees.predictor import ClassForest, ClassTree

Views = tuple[Ints | None, ...]  # each view's columns; None is all of them


def node_rows(X: Matrix, y: Ints, sides: NDArray[np.int8]) -> tuple[Matrix, Ints]:
    """The rows of a node's classes, labeled 0 on its left and 1 on its right."""
    rows = np.flatnonzero(sides[y] >= 0)
    return take_rows(X, rows), sides[y[rows]].astype(np.int64)


@dataclass(frozen=True, eq=False)
class TreeLearn:
    """The thesis's TreeLearn and OnlineTreeLearn, for several trees at once."""

    learner: Learner
    hierarchy: Hierarchy | str  # given, or a key of `raysl.methods.class_trees.hierarchy.SPLITS`
    combiner: str
    n_templates: int

    def plans(
        self, context: Context, views: Views, view_sets: Sequence[Sequence[int]]
    ) -> list[tuple[Hierarchy, Ints]]:
        """For each set of views, a hierarchy and the view of each node."""
        given = self.hierarchy
        if isinstance(given, Hierarchy) and all(len(view_set) == 1 for view_set in view_sets):
            # Nothing to measure, so the columns need not even be numbers.
            return [(given, np.full(len(given), view_set[0])) for view_set in view_sets]
        X, y = context.X, context.y
        centroids = [Centroids.of(take_columns(X, view), y, context.n_classes) for view in views]
        plans = []
        for view_set in view_sets:
            among = [centroids[view] for view in view_set]
            hierarchy = build_hierarchy(among, given) if isinstance(given, str) else given
            plans.append((hierarchy, np.array(view_set)[best_views(among, hierarchy)]))
        return plans

    def fit(
        self, context: Context, views: Views, view_sets: Sequence[Sequence[int]]
    ) -> tuple[ClassTree, ...]:
        """One tree for each set of views. A node that several have in common is trained once."""
        plans, jobs = self.plans(context, views, view_sets), {}
        names: list[list[tuple[int, str]]] = []
        for hierarchy, chosen in plans:
            names.append([])
            for sides, view in zip(hierarchy.sides(), chosen, strict=True):
                names[-1].append(name := (int(view), sides.tobytes().hex()))
                if name not in jobs:
                    X, y = node_rows(take_columns(context.X, views[view]), context.y, sides)
                    jobs[name] = FitJob(self.learner, X, y, 2, context.at(0).seed("node", *name))
        nodes = {
            name: Member(member.predictor, views[name[0]])
            for name, member in zip(jobs, context.fit(list(jobs.values())), strict=True)
        }
        trees = [
            ClassTree(hierarchy, tuple(nodes[name] for name in node_names), self.combiner)
            for (hierarchy, _), node_names in zip(plans, names, strict=True)
        ]
        return self.combined(context, trees, [(context.X, context.y)] * len(trees))

    def update(
        self,
        context: Context,
        trees: Sequence[ClassTree],
        data: Sequence[tuple[Matrix, Ints]],
        new_labels: Sequence[Ints],
    ) -> tuple[ClassTree, ...]:
        """Keep the hierarchies, and train further the nodes that have new rows.

        ``data`` is each tree's whole training set, which ends in the rows of ``new_labels``.
        """
        jobs = {}
        for number, (tree, (X, y)) in enumerate(zip(trees, data, strict=True)):
            for node, sides in enumerate(tree.hierarchy.sides()):
                if (sides[new_labels[number]] >= 0).any():
                    old, seed = tree.nodes[node], context.at(0).seed("update", number, node)
                    assert isinstance(old, Member)
                    rows = node_rows(X, y, sides)
                    jobs[number, node] = FitJob(
                        self.learner, *rows, 2, seed, old.columns, None, old
                    )
        fitted = dict(zip(jobs, context.fit(list(jobs.values())), strict=True))
        updated = [
            replace(tree, nodes=tuple(fitted.get((t, n), old) for n, old in enumerate(tree.nodes)))
            for t, tree in enumerate(trees)
        ]
        return self.combined(context, updated, data)

    def combined(
        self, context: Context, trees: Sequence[ClassTree], data: Sequence[tuple[Matrix, Ints]]
    ) -> tuple[ClassTree, ...]:
        """The trees with their combiners trained, where these learn anything."""
        if not trees[0].learns:
            return tuple(trees)
        train = partial(_train_combiner, self.n_templates, context.at(0).seed("combiner"))
        return tuple(context.map(train, zip(trees, data, strict=True)))


def _train_combiner(
    n_templates: int, seed: int, item: tuple[ClassTree, tuple[Matrix, Ints]]
) -> ClassTree:
    tree, (X, y) = item
    return tree.with_trained_combiner(X, y, n_templates, seed)


@dataclass(frozen=True, eq=False)
class MultiViewForest:
    """Supervised: the state is the finished forest. A forest of one is a class tree."""

    trees: TreeLearn
    views: Views
    view_sets: tuple[tuple[int, ...], ...]  # one a tree, those of fewer views first
    rule: str = "mean"
    keep: int | None = None  # the number of trees to select by kappa
    max_iter = 0

    def start(self, context: Context) -> ClassForest:
        trees = self.trees.fit(context, self.views, self.view_sets)
        if self.keep is not None:
            # Trees share their nodes, and of identical ones the first has the fewest views.
            distinct: dict[tuple[int, ...], ClassTree] = {}
            for tree in trees:
                distinct.setdefault(tuple(map(id, tree.nodes)), tree)
            trees = tuple(distinct.values())
            votes = np.array(context.map(partial(_votes, context.X), trees))
            best = int((votes == context.y).sum(axis=1).argmax())
            trees = tuple(trees[number] for number in most_diverse(kappa(votes), best, self.keep))
        return ClassForest(trees, self.rule)

    def step(self, state: ClassForest, context: Context) -> Step[ClassForest]:
        return Step(state, stop="converged", idle=True)

    def model(self, state: ClassForest) -> Predictor:
        return state


def _votes(X: Matrix, tree: ClassTree) -> Ints:
    return tree.support(X).argmax(axis=1)


def most_diverse(agreement: Floats, first: int, count: int) -> list[int]:
    """From ``first`` on, add the member whose highest agreement with those chosen is lowest.

    ``agreement`` is (members, members). Taking the least agreeing pairs instead would fill the
    forest with variants of its worst trees.
    """
    chosen = [first]
    while len(chosen) < min(count, len(agreement)):
        likeness = agreement[chosen].max(axis=0)
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
    return sorted(chosen)
