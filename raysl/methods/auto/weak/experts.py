"""Models that learn from weak labels and the pool alone, so every true label can judge them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raysl.core.members import Predictor
from raysl.core.method import Context
from raysl.core.rows import Floats, Matrix, is_sparse
from raysl.core.weak import MOST_ROWS
from raysl.learners.linear.projection import Transformed
from raysl.learners.matrices import as_finite
from raysl.learners.sklearn.adapter import SklearnLearner
from raysl.learners.sklearn.presets import PresetLearner
from raysl.learners.trees.learner import TreeLearner
from raysl.methods.auto.bench import Entry
from raysl.methods.auto.candidates.base import FoldData, Supervised
from raysl.methods.auto.candidates.whole_em import ByEM, validate_by_em
from raysl.methods.auto.growth import WHOLE_ROWS
from raysl.methods.auto.inputs import Selected
from raysl.methods.auto.media import Views
from raysl.methods.auto.weak.sources import Votes
from raysl.methods.graph.spreading import Spreading

SPREADING = Spreading(0.9, sharpen=0)  # labels are many and noisy, so they need not travel far


@dataclass(frozen=True, eq=False)
class Expert:
    sources: str
    predictor: Predictor  # on the pool's scales
    known: Floats  # (classes,): 1 for those that the sources give


def supervised(views: Views, X: Matrix) -> list[tuple[Selected | None, Supervised]]:
    """Learners that average over label noise, each with its columns. The first is the quickest."""
    from sklearn.naive_bayes import ComplementNB

    linear = Supervised(PresetLearner("linear"))
    if not views:
        trees = TreeLearner("sqrt", 5, laplace=False, n_trees=50, random_cuts=True)
        return [(None, linear), *[(None, Supervised(trees))] * (not is_sparse(X))]
    found: list[tuple[Selected | None, Supervised]]
    found = [(Selected(views[name], True), linear) for name in views if name != "words"]
    del found[2:]
    if "words" in views:
        found.append((Selected(views["words"], False), Supervised(SklearnLearner(ComplementNB()))))
        found.append((found[-1][0], Supervised(PresetLearner("linear", 3.0))))
    return found


def fitted(fold: FoldData, task: tuple[Selected | None, Supervised]) -> Predictor:
    view, candidate = task
    model = candidate.fit(replace(fold, X=as_finite(view(fold.X) if view else fold.X)))
    return Transformed(view, model) if view else model


def experts_of(
    votes: Votes, context: Context, views: Views, on_pool: Sequence[Entry]
) -> list[Expert]:
    known = (np.bincount(votes.y, minlength=context.n_classes) > 0).astype(np.float64)
    if known.sum() < 2:
        return []
    rows = np.sort(context.at(0).rng("weak rows").permutation(len(votes.y))[: 2 * MOST_ROWS])
    votes = votes.take(rows)
    fold = FoldData(votes.X, votes.y, context.n_classes, context.at(0).seed("members"))
    jobs = [partial(context.train, fitted, fold, supervised(views, votes.X))]
    for entry in on_pool:
        jobs.append(partial(_on_pool, context, votes, entry))
    begun = [context.begin(("expert", votes.name, at), job) for at, job in enumerate(jobs)]
    return [Expert(votes.name, each, known) for one in begun for each in context.result(one)]


def _on_pool(context: Context, votes: Votes, entry: Entry) -> list[Any]:
    pool = context.part(min(entry.pool_rows, WHOLE_ROWS)).with_labels(votes.X, votes.y)
    every = [(np.ones(len(votes.y), bool), None)]
    if isinstance(entry.candidate, ByEM):
        return validate_by_em(pool, [entry.candidate], every)[0]
    found: list[Any] = replace(entry.candidate, spreading=SPREADING).validate(pool, every)
    return found
