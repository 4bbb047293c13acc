"""Multiplies the blend by the experts, with powers that the true labels choose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.ensemble.gains import gain
from raysl.ensemble.shares import normalised
from raysl.jit.probabilities import softmax
from raysl.learners.combine.calibration import Tempered
from raysl.learners.combine.product import Product, evidence
from raysl.methods.auto.encodings import Encodings
from raysl.methods.auto.selection import Evidence, Selection, finished, has_less_error
from raysl.methods.auto.weak.advice import Advice, Facts
from raysl.methods.auto.weak.held_out import Opinions

# Standard errors. The first is low, since a source is already known to do better than chance.
EVIDENCE, EVIDENCE_OF_HARM = 0.0, 2.0


class Prior(NamedTuple):
    share: float  # of the experts in the product, until the true labels say otherwise
    pull: float  # towards that share, in rows' worth of log-loss


USUAL, WITH_DOUBTFUL_LABELS = Prior(0.4, 4.0), Prior(0.6, 20.0)


def _powers(logs: Floats, y: Ints, prior: Prior) -> Floats:
    """Of least log-loss, for logarithms (members, rows, classes). The blend comes first."""
    from scipy.optimize import minimize

    usual = np.r_[1 - prior.share, np.full(len(logs) - 1, prior.share / (len(logs) - 1))]
    truths = logs[:, np.arange(len(y)), y].sum(axis=1)

    def loss(powers: Floats) -> tuple[float, Floats]:
        shares, away = softmax(np.tensordot(powers, logs, 1)), powers - usual
        value = -np.log(shares[np.arange(len(y)), y] + 1e-300).sum() + prior.pull * away @ away
        return value, np.tensordot(logs, shares, 2) - truths + 2 * prior.pull * away

    found: Floats = minimize(loss, usual, jac=True, bounds=[(0, 10)] * len(logs)).x
    return found


def _cross_fitted(logs: Floats, plain: Floats, held: Evidence, prior: Prior) -> Floats:
    if not logs[1:].any():
        return plain
    outputs = np.empty(logs.shape[1:])
    for part in np.unique(held.parts):
        own = held.parts == part
        others = own if own.all() else ~own
        powers = _powers(logs[:, others], held.y[others], prior)
        outputs[own] = softmax(np.tensordot(powers, logs[:, own], 1))
    return finished(None, outputs, held.y, held.scoring).adjusted(outputs)


def _is_worth_using(
    advised: Floats, plain: Floats, held: Evidence, advice: Advice, is_labeled: Floats
) -> bool:
    if any((expert.known > is_labeled).any() for expert in advice.experts):
        return True  # nothing else can find those classes
    if advice.has_benefit_of_doubt:
        # On a few easy rows, merely being surer would count as a clear lead.
        before, after = (np.sum(each.argmax(axis=1) == held.y) for each in (plain, advised))
        return bool(after >= before) or not has_less_error(plain, advised, held, EVIDENCE_OF_HARM)
    return has_less_error(advised, plain, held, EVIDENCE)


def advised(
    selection: Selection,
    on_pool_scales: Sequence[bool],
    advice: Advice,
    opinions: Opinions,
    held: Evidence,
    encodings: Encodings,
    is_labeled: Floats,
) -> tuple[Selection, Facts]:
    """The selection with the experts if they help.

    ``on_pool_scales`` are those of the candidates in the blend. ``is_labeled`` is 1 for each class
    that has a true label.
    """
    experts, plain = advice.experts, selection.held_out
    prior, blend, outputs = USUAL, selection.model, plain
    if advice.has_benefit_of_doubt:
        prior = WITH_DOUBTFUL_LABELS
        # Such labels' class shares say little, and the experts bring their own.
        if any(expert.known.mean() > 0.5 for expert in experts):
            factors = 1 / (np.bincount(held.y, minlength=len(is_labeled)) + 0.5)
            blend, outputs = Tempered(blend, 1.0, factors), normalised(plain * factors)
    of_blend = evidence(outputs, is_labeled)[None]
    fair, logs = (np.vstack([of_blend, each]) for each in (opinions.fair, opinions.deciding))
    with_all = _cross_fitted(logs, plain, held, prior)
    if not experts or not _is_worth_using(with_all, plain, held, advice, is_labeled):
        return selection, advice.facts
    with_all = with_all if opinions.is_scored.all() else _cross_fitted(fair, plain, held, prior)
    powers, owners = _powers(logs, held.y, prior), np.array(["", *(e.sources for e in experts)])
    powers[powers < 0.02 * powers.max()] = 0  # such a member would only slow predictions
    if not powers[1:].any():
        return selection, advice.facts
    facts = []
    for each in advice.facts:
        own = owners == advice.groups.get(each["name"])
        if powers[own].any():
            added = gain(
                held.scoring, held.y, _cross_fitted(fair[~own], plain, held, prior), with_all
            )
            is_scored = bool(opinions.is_scored[own[1:]].all())
            each = each | {
                "used": True,
                "gain": added if is_scored else None,
                "is_scored": is_scored,
            }
        facts.append(each)

    sides = [encodings.side_of(on_pool_scales), *[True] * len(experts)]
    members = encodings.placed([blend, *(e.predictor for e in experts)], sides)
    kept, known = np.flatnonzero(powers), np.array([is_labeled, *(e.known for e in experts)])
    product = Product(tuple(members[at] for at in kept), powers[kept], known[kept])
    model = finished(product, softmax(np.tensordot(powers, logs, 1)), held.y, held.scoring)
    return replace(selection, uses_pool=True, with_pool=with_all, model=model), facts
