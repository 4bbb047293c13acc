"""Multiplies the blend by the experts, with powers that the true labels choose."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.weak import NAMES
from raysl.ensemble.gains import gain
from raysl.ensemble.shares import balancing_factors, label_shares
from raysl.jit.probabilities import softmax
from raysl.learners.combine.calibration import Tempered
from raysl.learners.combine.product import Product, evidence
from raysl.methods.auto.bench import Entry
from raysl.methods.auto.encodings import Encodings
from raysl.methods.auto.media import Views
from raysl.methods.auto.selection import Evidence, Selection, finished, has_less_error
from raysl.methods.auto.weak.experts import Expert, experts_of, named
from raysl.methods.auto.weak.sources import Trust, Votes, beats_chance, merged, trust

EVIDENCE = 0.0  # low, since a source has already been found to do better than chance
NAMES_EVIDENCE = 1.0  # standard errors; only the few true labels can show it
USUAL_SHARE = 0.4  # of the experts in the product, until the true labels say otherwise
SAMPLE_ROWS = 5_000
MOST_APART = 3  # sources that get experts of their own
PULL = 4.0  # towards that share, in rows' worth of log-loss
FEWEST_CHECKED = 30  # true labels from which a source's accuracy is counted and not estimated
Facts = list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Advice:
    experts: list[Expert]
    facts: Facts  # on each source
    groups: dict[str, str]  # the name under which each source's experts go

    def with_names_tested(self, X: Matrix, y: Ints) -> Advice:
        """Without those models of the class names that agree with ``y`` only by chance."""
        experts = [e for e in self.experts if e.sources != NAMES or _agrees(e, X, y)]
        verdict = {"beats_chance": any(e.sources == NAMES for e in experts)}
        facts = [each | verdict if each["name"] == NAMES else each for each in self.facts]
        return replace(self, experts=experts, facts=facts)


@dataclass(frozen=True, eq=False)
class Advisers:
    sources: tuple[Votes, ...]
    names: Votes | None
    views: Views
    on_pool: Sequence[Entry]

    def advice(self, context: Context, trusts: Sequence[Trust], apart: int = MOST_APART) -> Advice:
        K, pairs = context.n_classes, zip(self.sources, trusts, strict=True)
        trusted = [(votes, each.weight) for votes, each in pairs if each.weight]
        # Rules speak for a class or two, and say something only together.
        wide = [pair for pair in trusted if len(np.unique(pair[0].y)) > max(1, K // 2)]
        wide = wide if len(wide) <= apart else []
        rest = [pair for pair in trusted if pair not in wide]
        groups, taught = dict[str, str](), []
        for group in filter(None, [*([pair] for pair in wide), rest]):
            sources, weights = zip(*group, strict=True)
            name = " + ".join(votes.name for votes in sources)
            taught.append(merged(name, sources, weights, K))
            groups |= {votes.name: name for votes in sources}
        facts = [_facts(*pair) for pair in zip(self.sources, trusts, strict=True)]
        if self.names and len(self.names.y):
            taught.append(named(self.names, context, self.views))
            groups[self.names.name] = self.names.name
            facts.append(_facts(self.names, None))
        experts = [e for v in taught for e in experts_of(v, context, self.views, self.on_pool)]
        return Advice(experts, facts, groups)

    def judged(self, context: Context, reference: Callable[[Votes], Floats]) -> Advice:
        shares = label_shares(context.y, context.n_classes)
        trusts = [trust(votes.y, reference(votes), shares) for votes in self.sources]
        advice, sample = self.advice(context, trusts), context.at(0).draw(SAMPLE_ROWS, "shares").X
        advice = advice.with_names_tested(context.X, context.y)
        return replace(
            advice, experts=[_balanced(e, context, sample, shares) for e in advice.experts]
        )


def _agrees(expert: Expert, X: Matrix, y: Ints) -> bool:
    rows = np.flatnonzero(expert.known[y])
    if len(np.unique(y[rows])) < 2:  # nothing could show it
        return True
    outputs = expert.predictor.predict(X)[rows]
    return beats_chance(y[rows], outputs, outputs.mean(axis=0), NAMES_EVIDENCE)


def _balanced(expert: Expert, context: Context, sample: Matrix, shares: Floats) -> Expert:
    """A source favours some classes, and the true labels tell how common each really is."""
    if sample.shape[0] < 10 * len(shares) or expert.known.mean() <= 0.5:
        return expert
    outputs, wanted = context.predict(expert.predictor.predict, sample), shares * expert.known
    factors = balancing_factors(outputs + 1e-9, wanted / wanted.sum() + 1e-9, 20, most_factor=10.0)
    return replace(expert, predictor=Tempered(expert.predictor, 1.0, factors))


def _facts(votes: Votes, trusted: Trust | None) -> dict[str, Any]:
    accuracy, ends, is_counted = None, None, votes.n_checked >= FEWEST_CHECKED
    if is_counted:
        from scipy.stats import binomtest

        accuracy = votes.n_right / votes.n_checked
        ends = list(map(float, binomtest(votes.n_right, votes.n_checked).proportion_ci()))
    elif trusted and len(votes.y):
        accuracy, ends = (trusted.least + trusted.most) / 2, [trusted.least, trusted.most]
    return {
        "name": votes.name,
        "rows": len(votes.y),
        "accuracy": accuracy,
        "accuracy_range": ends,
        "checked_rows": votes.n_checked * is_counted,
        "beats_chance": not trusted or trusted.weight > 0,
        "used": False,
        "gain": None,
    }


def _powers(logs: Floats, y: Ints) -> Floats:
    """Of least log-loss, for logarithms (members, rows, classes). The blend comes first."""
    from scipy.optimize import minimize

    usual = np.r_[1 - USUAL_SHARE, np.full(len(logs) - 1, USUAL_SHARE / (len(logs) - 1))]
    truths = logs[:, np.arange(len(y)), y].sum(axis=1)

    def loss(powers: Floats) -> tuple[float, Floats]:
        shares, away = softmax(np.tensordot(powers, logs, 1)), powers - usual
        value = -np.log(shares[np.arange(len(y)), y] + 1e-300).sum() + PULL * away @ away
        return value, np.tensordot(logs, shares, 2) - truths + 2 * PULL * away

    found: Floats = minimize(loss, usual, jac=True, bounds=[(0, 10)] * len(logs)).x
    return found


def _cross_fitted(logs: Floats, held: Evidence) -> Floats:
    outputs = np.empty(logs.shape[1:])
    for part in np.unique(held.parts):
        own = held.parts == part
        others = own if own.all() else ~own
        powers = _powers(logs[:, others], held.y[others])
        outputs[own] = softmax(np.tensordot(powers, logs[:, own], 1))
    return finished(None, outputs, held.y, held.scoring).adjusted(outputs)


def advised(
    selection: Selection,
    on_pool_scales: Sequence[bool],
    advice: Advice,
    X: Matrix,
    held: Evidence,
    encodings: Encodings,
) -> tuple[Selection, Facts]:
    """The selection with the experts if they help. ``X`` holds the held-out rows.

    ``on_pool_scales`` are those of the candidates in the blend.
    """
    experts, plain = advice.experts, selection.held_out
    known = np.array([np.ones(plain.shape[1]), *(expert.known for expert in experts)])
    outputs = [plain, *(expert.predictor.predict(X) for expert in experts)]
    logs = np.array([evidence(*pair) for pair in zip(outputs, known, strict=True)])
    if not experts or not has_less_error(
        with_all := _cross_fitted(logs, held), plain, held, EVIDENCE
    ):
        return selection, advice.facts
    powers, owners = _powers(logs, held.y), np.array(["", *(e.sources for e in experts)])
    powers[powers < 0.02 * powers.max()] = 0  # such a member would only slow predictions
    facts = []
    for each in advice.facts:
        own = owners == advice.groups.get(each["name"])
        if powers[own].any():
            without = _cross_fitted(logs[~own], held) if (~own)[1:].any() else plain
            each = each | {"used": True, "gain": gain(held.scoring, held.y, without, with_all)}
        facts.append(each)

    sides = [encodings.side_of(on_pool_scales), *[True] * len(experts)]
    members = encodings.placed([selection.model, *(e.predictor for e in experts)], sides)
    kept = np.flatnonzero(powers)
    product = Product(tuple(members[at] for at in kept), powers[kept], known[kept])
    model = finished(product, softmax(np.tensordot(powers, logs, 1)), held.y, held.scoring)
    return replace(selection, uses_pool=True, with_pool=with_all, model=model), facts
