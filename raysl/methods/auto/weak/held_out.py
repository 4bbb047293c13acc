"""What the experts say of held-out rows, without weak labels of their groups or periods."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from raysl.core.method import Context
from raysl.core.rows import Floats, Matrix, take_rows
from raysl.core.weak import Places
from raysl.ensemble.validation import Folds
from raysl.learners.combine.product import evidence
from raysl.methods.auto.weak.advice import Advice, Advisers, balanced
from raysl.methods.auto.weak.experts import Expert, experts_of
from raysl.methods.auto.weak.sources import merged
from raysl.methods.setup.training import digest


@dataclass(frozen=True, eq=False)
class Opinions:
    """The experts' evidence on the scored rows, each (experts, rows, classes)."""

    fair: Floats  # 0 where a fold had no weak label to learn from
    deciding: Floats  # for the choice of powers
    is_scored: NDArray[np.bool_]  # (experts,): whether the two are the same


def opinions(
    advisers: Advisers, advice: Advice, context: Context, folds: Folds, places: Places
) -> Opinions:
    """``places`` are those of the labeled rows."""
    X, owners = take_rows(context.X, folds.scored), [each.sources for each in advice.experts]
    of_all = _evidence(advice.experts, X, context.n_classes)
    fair, is_taught = of_all.copy(), np.ones(of_all.shape[:2], bool)
    for name in dict.fromkeys(owners):
        sources = [votes for votes in advisers.sources if advice.groups.get(votes.name) == name]
        weights, own = [advice.weights[votes.name] for votes in sources], np.equal(owners, name)
        for _, held in folds:
            kept = [each.places.apart_from(places.take(held), len(each.y)) for each in sources]
            if all(map(np.all, kept)):
                continue
            apart = [
                each.take(np.flatnonzero(rows)) for each, rows in zip(sources, kept, strict=True)
            ]
            experts, cells = [], np.ix_(own, held[folds.scored])
            if any(map(np.any, kept)):
                votes = merged(f"{name} {digest(*kept)}", apart, weights, context.n_classes)
                experts = experts_of(votes, context, advisers.views, advisers.on_pool)
            rows, is_taught[cells] = take_rows(context.X, np.flatnonzero(held)), bool(experts)
            fair[cells] = (
                _evidence(balanced(experts, context), rows, context.n_classes) if experts else 0
            )
    # A source that is later than the true labels, or whose groups are unknown, can still be weighed
    # by them. That is no fair test, though, so it stays out of the scores.
    is_scored = is_taught.mean(axis=1) >= 0.5
    return Opinions(fair, np.where(is_scored[:, None, None], fair, of_all), is_scored)


def _evidence(experts: list[Expert], X: Matrix, n_classes: int) -> Floats:
    found = [evidence(each.predictor.predict(X), each.known) for each in experts]
    return np.reshape(found, (len(experts), X.shape[0], n_classes))
