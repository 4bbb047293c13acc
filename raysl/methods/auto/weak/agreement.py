"""Judges sources without true labels: by each other, and by the class names."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress

import numpy as np

from raysl.core.members import Predictor
from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Matrix, take_rows
from raysl.data.labels.known_rows import sketch
from raysl.learners.combine.product import Product
from raysl.methods.auto.candidates.base import FoldData
from raysl.methods.auto.media import Views
from raysl.methods.auto.weak.experts import fitted, supervised
from raysl.methods.auto.weak.sources import Votes, beats_chance, merged, trust

PARTS = 3
FEWEST_VOTES = 5  # for each class, to show a contradiction
LEAST_WEIGHT = 0.25  # of the best source's
CLEAR_WEIGHT = 1.0  # in log-odds, for a source that the class names do not confirm
CLEAR_LEAD = 0.25  # of the way from chance to full agreement


def quick_model(context: Context, views: Views, X: Matrix, y: Ints) -> Predictor:
    fold = FoldData(X, y, context.n_classes, context.at(0).seed("members"))
    # Either the text or the other columns may say nothing, so each gets a model.
    media = {name: columns for name, columns in views.items() if name != "columns"}
    kinds = [media, {"columns": views["columns"]}] if media and "columns" in views else [views]
    found = context.train(fitted, fold, [supervised(kind, X)[0] for kind in kinds])
    if len(found) == 1:
        return found[0]
    return Product(tuple(found), np.ones(2), np.ones((2, context.n_classes)))


def mutual_weights(sources: Sequence[Votes], context: Context, views: Views) -> list[float]:
    """0 for a source that a model of the votes on other rows cannot foresee."""
    if not sources:
        return []
    weights = _foreseen(sources, sources, context, views)
    # One source with many rows can outvote several others, so these get a hearing of their own.
    outvoted = [votes for votes, weight in zip(sources, weights, strict=True) if not weight]
    if len(outvoted) > np.count_nonzero(weights) > 0:
        return max(weights, _foreseen(sources, outvoted, context, views), key=np.count_nonzero)
    return weights


def _foreseen(
    sources: Sequence[Votes], teachers: Sequence[Votes], context: Context, views: Views
) -> list[float]:
    parts, K = [_part_of(votes.X) for votes in sources], context.n_classes
    outputs = [np.full((len(votes.y), K), 1 / K) for votes in sources]
    for part in range(PARTS):
        pairs = zip(sources, parts, strict=True)
        others = [v.take(np.flatnonzero(p != part)) for v, p in pairs if v in teachers]
        if len((votes := merged("", others, [1.0] * len(others), K)).y):
            model = quick_model(context, views, votes.X, votes.y)
            for source, own, output in zip(sources, parts, outputs, strict=True):
                if len(rows := np.flatnonzero(own == part)):
                    output[rows] = model.predict(take_rows(source.X, rows))
    shares = np.vstack(outputs).mean(axis=0)
    found = [trust(v.y, output, shares).weight for v, output in zip(sources, outputs, strict=True)]
    return [weight * (weight >= LEAST_WEIGHT * max(found)) for weight in found]


def weights_beside_names(
    sources: Sequence[Votes], names: Votes, context: Context, views: Views
) -> tuple[list[float], list[Votes]]:
    """Each source's weight, and the sources that the names overrule.

    Names are seldom given to the wrong class, so they win a tie.
    """
    model, known = quick_model(context, views, names.X, names.y), np.unique(names.y)
    shares = model.predict(names.X).mean(axis=0)
    judged = [votes.take(np.flatnonzero(np.isin(votes.y, known))) for votes in sources]
    stances = np.array([len(v.y) and _stance(v.y, model.predict(v.X), shares) for v in judged])
    is_overruled = (stances < 0) & (stances.sum() >= -1)
    weights = np.zeros(len(sources))
    weights[~is_overruled] = mutual_weights([*compress(sources, ~is_overruled)], context, views)
    is_unrelated = (stances == 0) & [len(votes.y) > 0 for votes in judged]
    weights[is_unrelated & (weights < CLEAR_WEIGHT)] = 0
    found = weights if weights.any() else 1.0 * (~is_unrelated & ~is_overruled)
    return found.tolist(), [*compress(sources, is_overruled)]


def _stance(votes: Ints, outputs: Floats, shares: Floats) -> int:
    """-1 if ``outputs`` clearly take the votes' classes for others, 1 if they agree, or else 0."""
    classes, counts = np.unique(votes, return_counts=True)
    means = np.array([outputs[votes == each].mean(axis=0) for each in classes])
    leads = (means - shares) / (1 - shares + 1e-9)
    own, best = np.average(
        [leads[np.arange(len(classes)), classes], leads.max(axis=1)], axis=1, weights=counts
    )
    if best - own > CLEAR_LEAD and own < best / 4 and counts.mean() >= FEWEST_VOTES:
        return -1
    return int(beats_chance(votes, outputs, shares))


def _part_of(X: Matrix) -> Ints:
    """Equal rows share a part, whichever source they come from."""
    return np.floor(1_000 * sketch(X, 1)[:, 0]).astype(np.int64) % PARTS
