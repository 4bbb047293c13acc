"""Judges sources without true labels: by a model of all their votes on other rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from raysl.core.members import Predictor
from raysl.core.method import Context
from raysl.core.rows import Ints, Matrix, take_rows
from raysl.data.labels.known_rows import sketch
from raysl.methods.auto.candidates.base import FoldData
from raysl.methods.auto.media import Views
from raysl.methods.auto.weak.experts import fitted, supervised
from raysl.methods.auto.weak.sources import Votes, merged, trust

PARTS = 3
LEAST_WEIGHT = 0.25  # of the best source's


def quick_model(context: Context, views: Views, X: Matrix, y: Ints) -> Predictor:
    fold = FoldData(X, y, context.n_classes, context.at(0).seed("members"))
    return context.train(fitted, fold, supervised(views, X)[:1])[0]


def mutual_weights(sources: Sequence[Votes], context: Context, views: Views) -> list[float]:
    """0 for a source that such a model cannot foresee, as where it votes at random."""
    parts, K = [_part_of(votes.X) for votes in sources], context.n_classes
    outputs = [np.full((len(votes.y), K), 1 / K) for votes in sources]
    for part in range(PARTS):
        others = [v.take(np.flatnonzero(p != part)) for v, p in zip(sources, parts, strict=True)]
        if len((votes := merged("", others, [1.0] * len(others), K)).y):
            model = quick_model(context, views, votes.X, votes.y)
            for source, own, output in zip(sources, parts, outputs, strict=True):
                if len(rows := np.flatnonzero(own == part)):
                    output[rows] = model.predict(take_rows(source.X, rows))
    shares = np.vstack(outputs).mean(axis=0)
    found = [trust(v.y, output, shares).weight for v, output in zip(sources, outputs, strict=True)]
    return [weight * (weight >= LEAST_WEIGHT * max(found)) for weight in found]


def _part_of(X: Matrix) -> Ints:
    """Equal rows share a part, whichever source they come from."""
    return np.floor(1_000 * sketch(X, 1)[:, 0]).astype(np.int64) % PARTS
