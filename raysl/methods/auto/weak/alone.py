"""`auto` without a true label. Nothing can be validated, so the experts weigh the same."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from raysl.core.errors import InputError
from raysl.core.members import Predictor
from raysl.core.method import Context, Step
from raysl.core.rows import take_rows
from raysl.data.labels.known_rows import sketch
from raysl.learners.combine.product import Product
from raysl.methods.auto.candidates.base import FoldData
from raysl.methods.auto.weak.advice import Advisers
from raysl.methods.auto.weak.experts import fitted, supervised
from raysl.methods.auto.weak.sources import Trust, merged, trust
from raysl.methods.committees.samples import labeled_by

SHOWN_ROWS, PARTS = 5_000, 3
LEAST_WEIGHT = 0.25  # of the best source's


@dataclass(frozen=True, eq=False)
class WeakAlone:
    max_iter: int
    advisers: Advisers

    def start(self, context: Context) -> Predictor:
        """A quick model of the rows that stand in for labels."""
        return self._quick(context, context.X, context.y)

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

    def _quick(self, context: Context, X: Any, y: Any) -> Predictor:
        fold = FoldData(X, y, context.n_classes, context.at(0).seed("members"))
        return context.train(fitted, fold, supervised(self.advisers.views, X)[:1])[0]

    def _trusts(self, context: Context) -> list[Trust]:
        """A source is judged by a model of all the votes on other rows."""
        sources, K = self.advisers.sources, context.n_classes
        if len(sources) < 2:
            return [Trust(0.0, 1.0, 1.0)] * len(sources)
        parts = [_part_of(votes.X) for votes in sources]
        outputs = [np.full((len(votes.y), K), 1 / K) for votes in sources]
        for part in range(PARTS):
            others = [
                v.take(np.flatnonzero(p != part)) for v, p in zip(sources, parts, strict=True)
            ]
            if len((votes := merged("", others, [1.0] * len(others), K)).y):
                model = self._quick(context, votes.X, votes.y)
                for source, own, output in zip(sources, parts, outputs, strict=True):
                    if len(rows := np.flatnonzero(own == part)):
                        output[rows] = model.predict(take_rows(source.X, rows))
        shares = np.vstack(outputs).mean(axis=0)
        found = [trust(v.y, output, shares) for v, output in zip(sources, outputs, strict=True)]
        best = max(each.weight for each in found)
        if not best:
            return [Trust(0.0, 1.0, 1.0)] * len(sources)
        return [
            each if each.weight >= LEAST_WEIGHT * best else Trust(0.0, 1.0, 0.0) for each in found
        ]


def _part_of(X: Any) -> Any:
    """Equal rows share a part, whichever source they come from."""
    return np.floor(1_000 * sketch(X, 1)[:, 0]).astype(np.int64) % PARTS
