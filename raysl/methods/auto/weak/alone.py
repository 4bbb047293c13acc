"""`auto` without a true label. Nothing can be validated, so the experts weigh the same."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.errors import InputError
from raysl.core.members import Predictor
from raysl.core.method import Context, Step
from raysl.learners.combine.product import Product
from raysl.methods.auto.weak.advice import Advisers
from raysl.methods.auto.weak.agreement import mutual_weights, quick_model
from raysl.methods.auto.weak.sources import Trust, merged
from raysl.methods.committees.samples import labeled_by

SHOWN_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class WeakAlone:
    max_iter: int
    advisers: Advisers

    def start(self, context: Context) -> Predictor:
        """A quick model of the rows that stand in for labels."""
        return quick_model(context, self.advisers.views, context.X, context.y)

    def step(self, state: Predictor, context: Context) -> Step[Predictor]:
        advice = self.advisers.advice(context, trusts := self._trusts(context), apart=0)
        pairs = zip(self.advisers.sources, trusts, strict=True)
        if trusted := [votes for votes, each in pairs if each.weight and len(votes.y)]:
            votes = merged("", trusted, [1.0] * len(trusted), context.n_classes)
            advice = advice.with_names_tested(votes.X, votes.y)
        if not (experts := advice.experts):
            raise InputError("The weak labels show no two classes apart. Label some rows.")
        known, count = np.array([expert.known for expert in experts]), len(experts)
        model = Product(tuple(e.predictor for e in experts), np.full(count, 1 / count), known)
        used = {expert.sources for expert in experts}
        facts = [
            each
            | {
                "accuracy": None,
                "accuracy_range": None,
                "used": advice.groups.get(each["name"]) in used,
            }
            for each in advice.facts
        ]
        picks = labeled_by(model, context.at(0).draw(SHOWN_ROWS, "shown"), context)
        return Step(model, picks, record={"weak_sources": facts}, stop="all_tried")

    def model(self, state: Predictor) -> Predictor:
        return state

    def _trusts(self, context: Context) -> list[Trust]:
        sources = self.advisers.sources
        weights = mutual_weights(sources, context, self.advisers.views) if sources[1:] else []
        return [Trust(0.0, 1.0, w) for w in (weights if any(weights) else [1.0] * len(sources))]
