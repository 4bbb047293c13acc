"""SemiBoost (Mallapragada, Jin, Jain and Liu 2009): boosting towards agreement between neighbours.

The similarities are a sparse graph, and each class has a score of its own. For two classes the
formulas are the paper's.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Ints, Matrix, Picks, Rows, stack_rows
from raysl.learners.combine.committee import Committee
from raysl.learners.neighbors.exact import nearest
from raysl.methods.boosting.weighted_vote import Boosted, weighted_draw
from raysl.methods.committees.committee import CommitteeSpec
from raysl.methods.committees.samples import fixed_sample, unchanged, votes_on

LIMIT = 100  # on a score, so that its exponential stays finite


def pulls(to_labeled: Any, to_pool: Any, y: Ints, totals: Floats) -> Floats:
    """How strongly each pool row is drawn to each class: the paper's p and q, (rows, classes)."""
    n_rows, n_classes = totals.shape
    others = (totals.sum(axis=1, keepdims=True) - totals) / (n_classes - 1)
    scores = np.exp(np.clip(totals - others, -LIMIT, LIMIT))
    labeled = to_labeled @ np.eye(n_classes)[y]
    return labeled / scores**2 + len(y) / n_rows / 2 * (to_pool @ scores) / scores


def member_weight(pull: Floats, votes: Ints) -> float:
    """The member's weight: log(agreeing / disagreeing ``pull``) / 4, for ``votes`` (rows,)."""
    followed = pull[np.arange(len(votes)), votes].sum()
    defied = (pull.sum() - followed) / (pull.shape[1] - 1)
    floor = 1e-9 * pull.sum()
    return float(np.log(max(followed, floor) / max(defied, floor)) / 4)


@dataclass(frozen=True)
class SemiBoost:
    committee: CommitteeSpec  # of one
    max_iter: int
    pool_size: int
    n_neighbors: int
    sample_fraction: float

    def start(self, context: Context) -> Boosted:
        return Boosted.empty(Committee(self.committee.fit(context)))

    def step(self, state: Boosted, context: Context) -> Step[Boosted]:
        rows = fixed_sample(context, self.pool_size)
        if not len(rows):
            return unchanged(state, context)
        state = state.sized(len(rows), context.n_classes)
        pull = pulls(*self.graph(context, rows), context.y, state.totals)
        ranked = np.sort(pull, axis=1)
        confidence = ranked[:, -1] - ranked[:, -2]
        count = max(1, round(self.sample_fraction * len(rows)))
        chosen = weighted_draw(confidence, count, context.rng("sample"))
        if not len(chosen):
            return unchanged(state, context)
        owner = np.full(len(rows), len(state.members))
        picks = Picks(rows, owner, pull.argmax(axis=1), confidence).take(chosen)
        job = replace(self.committee.job(context, 0, picks), seed=context.seed("member"))
        (member,) = context.fit([job])
        votes = votes_on(context, (member,), rows.X)[:, 0]
        if (weight := member_weight(pull, votes)) <= 0:
            return unchanged(state, context)
        return Step(state.joined(member, weight, votes), picks, record={"weight": weight})

    def model(self, state: Boosted) -> Committee:
        return state.committee()

    def graph(self, context: Context, rows: Rows) -> tuple[Any, Any]:
        """Gaussian similarities of the pool rows to the labeled rows and to each other.

        Two rows are linked if either is among the other's nearest.
        """
        if "graph" not in context.scratch:
            from scipy.sparse import csr_array

            X = stack_rows([context.X, rows.X])
            found = context.predict(partial(_neighbors, X, self.n_neighbors + 1), X)
            targets, distances = found[:, 0].astype(np.int64), found[:, 1]
            sources = np.broadcast_to(np.arange(len(found))[:, None], targets.shape)
            linked = sources != targets
            width = np.median(distances[distances > 0]) if distances.any() else 1.0
            similar = np.exp(-((distances[linked] / width) ** 2))
            graph = csr_array((similar, (sources[linked], targets[linked])), (len(found),) * 2)
            n_labeled = len(context.y)
            graph = graph.maximum(graph.T).tocsr()[n_labeled:]
            context.scratch["graph"] = graph[:, :n_labeled], graph[:, n_labeled:]
        return context.scratch["graph"]


def _neighbors(train: Matrix, k: int, X: Matrix) -> Floats:
    return np.stack(nearest(train, X, k), axis=1)
