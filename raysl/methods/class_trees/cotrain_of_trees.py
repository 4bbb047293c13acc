"""Co-Training of class trees, one a view (Abdel Hady 2010, Algorithm 9)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Matrix, Picks, stack_rows
from raysl.ensemble.quotas import class_quotas
from raysl.methods.class_trees.predictor import ClassForest, ClassTree
from raysl.methods.class_trees.supervised import TreeLearn, Views
from raysl.methods.committees.selection import PoolSize, select
from raysl.methods.growing import Grown, nothing_picked
from raysl.methods.views.co_training import MemberConfidence


@dataclass(frozen=True, eq=False)
class _TreeSupport:
    """Ranks rows by a tree's unnormalised support, which is low where it is unsure (Eq. 8.2)."""

    tree: ClassTree

    def predict(self, X: Matrix) -> Floats:
        support = self.tree.support(X)
        return np.where(support > 0, support, -np.inf)


@dataclass(frozen=True, eq=False)
class CoTrainOfTrees:
    trees: TreeLearn
    views: Views
    self_training: bool  # each tree keeps its picks, in place of handing them to the others
    max_iter: int
    pool_size: PoolSize
    growth: int
    initial: tuple[ClassTree, ...] | None = None  # already trained on the labels

    def start(self, context: Context) -> Grown:
        single_views = [[view] for view in range(len(self.views))]
        trees = self.initial or self.trees.fit(context, self.views, single_views)
        return Grown(tuple(map(Member, trees)), Picks.none(context.X, context.y))

    def step(self, state: Grown, context: Context) -> Step[Grown]:
        trees = self.model(state).members
        scorer = MemberConfidence(tuple(Member(_TreeSupport(tree)) for tree in trees))
        quotas = np.tile(class_quotas(context.y, context.n_classes, self.growth), (len(trees), 1))
        new = select(context, scorer, quotas, self.pool_size, state.picks.rows.ids)
        if not len(new):
            return nothing_picked(state, context)
        picks = Picks.stack([state.picks, new])
        data = [
            (stack_rows([context.X, received.rows.X]), np.concatenate([context.y, received.labels]))
            for received in self._received(picks)
        ]
        trees = self.trees.update(
            context, trees, data, [received.labels for received in self._received(new)]
        )
        return Step(Grown(tuple(map(Member, trees)), picks), new)

    def model(self, state: Grown) -> ClassForest:
        return ClassForest(tuple(member.predictor for member in state.members))  # type: ignore[misc]

    def _received(self, picks: Picks) -> list[Picks]:
        trees = range(len(self.views))
        return [picks.take((picks.members == tree) == self.self_training) for tree in trees]
