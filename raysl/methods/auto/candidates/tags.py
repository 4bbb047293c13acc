"""The candidates for tags."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.members import Predictor
from raysl.core.rows import Matrix, is_sparse
from raysl.ensemble.shares import share_thresholds
from raysl.learners.combine.tags import OneAgainstRest, Shifted, log_odds
from raysl.learners.kernel.ridge import KernelRidgeLearner
from raysl.learners.linear.tags import TagLearner
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.auto.candidates.base import Candidate, FoldData, Name, Supervised
from raysl.methods.auto.candidates.views import Viewed
from raysl.methods.auto.portfolio import GP_COLUMNS, KERNEL_ROWS, Candidates, is_narrow

FEWEST_TREES, FULL_FORESTS = 8, 4  # past so many tags, each gets a smaller forest
FOCUS = 1.5
PLAIN, FOCUSED = Supervised(TagLearner()), Supervised(TagLearner(focus=FOCUS, balance=1.0))


def trees_a_tag(n_trees: int, n_tags: int) -> int:
    return min(n_trees, max(FEWEST_TREES, FULL_FORESTS * n_trees // n_tags))


def labels_only(X: Matrix, n_tags: int, n_trees: int, is_table: bool) -> Candidates:
    found: Candidates = {Name("logistic regression"): PLAIN}
    if is_table or is_sparse(X):
        found[Name("focused logistic regression")] = FOCUSED
    if is_sparse(X):
        return found
    ridge = Supervised(KernelRidgeLearner(), KERNEL_ROWS)
    is_reshaped = is_table and is_narrow(X, GP_COLUMNS)
    found[Name("kernel ridge")] = Viewed("power", ridge) if is_reshaped else ridge
    if is_table:
        leaf, count = max(1, X.shape[0] // 2_000), trees_a_tag(n_trees, n_tags)
        trees = TreeLearner(
            0.5 if is_narrow(X, 30) else "sqrt", leaf, None, False, count, False, True
        )
        found[Name("extra trees")] = Supervised(OneAgainstRest(trees))
    return found


@dataclass(frozen=True)
class ShareMatched:
    """Each tag's threshold gives it the share of the pool that it has of the labeled rows."""

    candidate: Candidate

    def fit(self, fold: FoldData) -> Predictor:
        model = self.candidate.fit(replace(fold, pool=None))
        scores, shares = log_odds(model.predict(fold.pool)), fold.y.mean(axis=0)
        return Shifted(model, 1.0, -share_thresholds(scores, shares, np.ones(len(scores))))
