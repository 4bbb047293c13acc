"""`auto` without a true label. Nothing can be validated, so the experts weigh the same."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from raysl.core.errors import InputError, RayslWarning
from raysl.core.members import Predictor
from raysl.core.method import Context, Step
from raysl.learners.combine.product import Product
from raysl.methods.auto.weak.advice import Advisers
from raysl.methods.auto.weak.agreement import mutual_weights, quick_model, weights_beside_names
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
        sources, views, names = (
            self.advisers.sources,
            self.advisers.views,
            self.advisers.named(context),
        )
        if sources and names and len(np.unique(names.y)) > 1:
            weights, overruled = weights_beside_names(sources, names, context, views)
            for votes in overruled:
                message = f"{votes.name} contradicts the class names. Check the classes of both."
                warnings.warn(message, RayslWarning, stacklevel=2)
        else:
            weights = mutual_weights(sources, context, views) if sources[1:] else []
            weights = weights if any(weights) else [1.0] * len(sources)
        return [Trust(0.0, 1.0, weight) for weight in weights]
