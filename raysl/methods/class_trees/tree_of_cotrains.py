"""A class tree with Co-Training at each node (Abdel Hady 2010, Algorithm 10).

A node learns from the pool rows that its finished ancestors send to it. So a round here is one
level of the tree, whose nodes are co-trained in parallel, each in a whole run of its own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from raysl.core.members import Predictor
from raysl.core.method import Context, Nested, Step
from raysl.core.rows import Ints, Matrix, Picks, Rows, count_rows, take_rows
from raysl.learners.combine.committee import Committee
from raysl.methods.class_trees.cotrain_of_trees import CoTrainOfTrees
from raysl.methods.class_trees.hierarchy import Hierarchy
from raysl.methods.class_trees.predictor import ClassTree, support
from raysl.methods.class_trees.supervised import TreeLearn, node_rows
from raysl.methods.committees.selection import PoolSize

SAMPLE_ROWS = 50_000  # of the pool, at most, which every level shares out among its nodes
# Co-Training at a node is cotrain-of-trees for two classes, whose trees have that one node.
_STUMP = Hierarchy(np.array([[~0, ~1]]))


@dataclass(frozen=True, eq=False)
class TreeOfCoTrains:
    trees: TreeLearn
    views: tuple[Ints, ...]
    self_training: bool  # one classifier a node, on all the views together
    max_iter: int  # the rounds at each node
    pool_size: PoolSize
    growth: int | None  # None for as many rows as a node has classes

    def start(self, context: Context) -> ClassTree:
        joined = (np.unique(np.concatenate(self.views)),)
        hierarchy, _ = self.trees.plans(context, joined, [[0]])[0]
        views = joined if self.self_training else self.views
        plain = replace(self.trees, hierarchy=hierarchy, combiner="hard")
        by_view = plain.fit(context, views, [[view] for view in range(len(views))])
        nodes = tuple(map(Committee, zip(*(tree.nodes for tree in by_view), strict=True)))
        return self._combined(ClassTree(hierarchy, nodes, self.trees.combiner), context)

    def step(self, tree: ClassTree, context: Context) -> Step[ClassTree]:
        sample = context.at(0).draw(SAMPLE_ROWS, "sample")
        if not len(sample):
            return Step(tree, stop="pool_exhausted", idle=True)
        levels = int(tree.hierarchy.depths().max()) + 1
        last = levels if context.round == self.max_iter else context.round
        picks = [Picks.none(context.X, context.y)]
        for depth in range(context.round - 1, last):
            tree, new = self._co_train_level(tree, depth, sample, context)
            picks += new
        stop = "all_nodes_trained" if last == levels else None
        return Step(self._combined(tree, context), Picks.stack(picks), stop=stop)

    def model(self, tree: ClassTree) -> Predictor:
        return tree

    def _combined(self, tree: ClassTree, context: Context) -> ClassTree:
        return self.trees.combined(context, [tree], [(context.X, context.y)])[0]

    def _co_train_level(
        self, tree: ClassTree, depth: int, sample: Rows, context: Context
    ) -> tuple[ClassTree, list[Picks]]:
        places = context.predict(partial(_route, tree, depth), sample.X)
        sides, runs = tree.hierarchy.sides(), {}
        for node in np.unique(places[places >= 0]).tolist():
            X, y = node_rows(context.X, context.y, sides[node])
            method = self._at_node(tree.nodes[node], int((sides[node] >= 0).sum()))
            runs[node] = Nested(method, X, y, 2, sample.take(places == node), ("node", node))
        nodes, picks = list(tree.nodes), []
        for node, outcome in zip(runs, context.run(list(runs.values())), strict=True):
            stumps = (member.predictor for member in outcome.state.members)
            nodes[node] = Committee(tuple(stump.nodes[0] for stump in stumps))
            node_picks = outcome.state.picks
            if len(node_picks):
                rows = runs[node].pool.take(node_picks.rows.ids)
                # A node only picks a side. The record names that side's likeliest class.
                on_side = sides[node] == node_picks.labels[:, None]
                labels = np.where(on_side, tree.support(rows.X), -1).argmax(axis=1)
                picks.append(Picks(rows, np.full(len(node_picks), node), labels, node_picks.scores))
        return replace(tree, nodes=tuple(nodes)), picks

    def _at_node(self, node: Predictor, n_classes: int) -> CoTrainOfTrees:
        assert isinstance(node, Committee)
        return CoTrainOfTrees(
            replace(self.trees, hierarchy=_STUMP, combiner="dempster-shafer"),
            self.views[: len(node.members)],
            self.self_training,
            self.max_iter,
            self.pool_size,
            self.growth or n_classes,
            tuple(ClassTree(_STUMP, (member,), "dempster-shafer") for member in node.members),
        )


def _route(tree: ClassTree, depth: int, X: Matrix) -> Ints:
    """The node at ``depth`` that each row is sent to (Eq. 8.5); negative at an earlier leaf."""
    places = np.zeros(count_rows(X), np.int64)
    for node in np.flatnonzero(tree.hierarchy.depths() < depth):
        if len(rows := np.flatnonzero(places == node)):
            side = support(tree.nodes[node], take_rows(X, rows)).argmax(axis=1)
            places[rows] = tree.hierarchy.children[node, side]
    return places
