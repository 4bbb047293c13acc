"""The weak sources that deserve trust, and the experts that learn from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Matrix
from raysl.core.weak import NAMES
from raysl.ensemble.shares import balancing_factors, label_shares
from raysl.learners.combine.calibration import Tempered
from raysl.methods.auto.bench import Entry
from raysl.methods.auto.media import Views
from raysl.methods.auto.weak.agreement import mutual_weights
from raysl.methods.auto.weak.experts import Expert, experts_of
from raysl.methods.auto.weak.names import named
from raysl.methods.auto.weak.sources import Trust, Votes, beats_chance, merged, trust
from raysl.methods.setup.training import Training

NAMES_EVIDENCE = 1.0  # standard errors; only the few true labels can show it
CONTRADICTION = 2.0  # standard errors
SAMPLE_ROWS = 5_000
MOST_APART = 3  # sources that get experts of their own
SOURCE_SHARES = 100  # true labels that a source's own class shares count for
FEWEST_JUDGES = 100  # true labels
FEWEST_CHECKED = 30  # true labels from which a source's accuracy is counted and not estimated
Facts = list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Advice:
    experts: list[Expert]
    facts: Facts  # on each source
    groups: dict[str, str]  # the name under which each source's experts go
    weights: dict[str, float]  # of each source's votes
    has_benefit_of_doubt: bool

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
    # Whether the true labels are too few, or too selected, to rule against a source.
    has_benefit_of_doubt: bool = False

    def named(self, context: Context) -> Votes | None:
        """The class names, with the pool rows that they label."""
        if not (names := self.names) or not len(names.y):
            return None
        return context.result(context.begin("named", lambda: named(names, context, self.views)))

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
        n_classes = {votes.name: len(np.unique(votes.y)) for votes in taught}
        facts = [
            _facts(votes, each, len(context.y))
            | {"classes": n_classes.get(groups.get(votes.name, ""))}
            for votes, each in zip(self.sources, trusts, strict=True)
        ]
        if self.names and (by_names := self.named(context)):
            taught.append(by_names)
            groups[self.names.name] = self.names.name
            facts.append(_facts(self.names, None, len(context.y)))
        experts = [e for v in taught for e in experts_of(v, context, self.views, self.on_pool)]
        by_name = {votes.name: weight for votes, weight in trusted}
        return Advice(experts, facts, groups, by_name, self.has_benefit_of_doubt)

    def judged(self, context: Context, reference: Callable[[Votes], Floats]) -> Advice:
        shares = label_shares(context.y, context.n_classes)
        pairs = [(votes.y, reference(votes)) for votes in self.sources]
        trusts = [trust(*pair, shares) for pair in pairs]
        # A blend of few labels may know too little to confirm a source. Then it need only not
        # contradict one that is consistent in itself.
        unconfirmed = [
            at
            for at, (y, outputs) in enumerate(pairs)
            if self.has_benefit_of_doubt and len(y) and not trusts[at].weight
            if not _is_contradicted(y, outputs, shares)
        ]
        if unconfirmed:
            weights = mutual_weights(self.sources, context, self.views)
            for at in unconfirmed:
                trusts[at] = Trust(0.0, 1.0, weights[at]) if weights[at] else trusts[at]
        if not shares.all():  # the blend cannot tell how right the votes for other classes are
            trusts = [Trust(0.0, 1.0, each.weight) for each in trusts]
        advice = self.advice(context, trusts).with_names_tested(context.X, context.y)
        return replace(advice, experts=balanced(advice.experts, context))


def _is_contradicted(votes: Ints, outputs: Floats, shares: Floats) -> bool:
    if np.count_nonzero(shares) < 2:
        return False
    if not np.ptp(votes):  # the blend's bias against one class does not average out
        return bool(outputs[:, votes[0]].mean() < shares[votes[0]] / 2)
    return not beats_chance(votes, outputs, outputs.mean(axis=0), -CONTRADICTION)


def has_benefit_of_doubt(data: Training) -> bool:
    """`query` asks where the sources are wrong, so its rows judge them unfairly."""
    return data.is_chosen or len(data.y) < FEWEST_JUDGES or len(np.unique(data.y)) < data.n_classes


def _agrees(expert: Expert, X: Matrix, y: Ints) -> bool:
    rows = np.flatnonzero(expert.known[y])
    if len(np.unique(y[rows])) < 2:  # nothing could show it
        return True
    outputs = expert.predictor.predict(X)[rows]
    return beats_chance(y[rows], outputs, outputs.mean(axis=0), NAMES_EVIDENCE)


def balanced(experts: Sequence[Expert], context: Context) -> list[Expert]:
    """A source favours some classes, and the true labels tell how common each really is."""
    sample, K = context.at(0).draw(SAMPLE_ROWS, "shares").X, context.n_classes

    def adjusted(expert: Expert) -> Expert:
        if sample.shape[0] < 10 * K or expert.known.mean() <= 0.5:
            return expert
        outputs = context.predict(expert.predictor.predict, sample)
        of_labels = len(context.y) * label_shares(context.y, K)
        wanted = (of_labels + SOURCE_SHARES * outputs.mean(axis=0)) * expert.known
        factors = balancing_factors(
            outputs + 1e-9, wanted / wanted.sum() + 1e-9, 20, most_factor=10.0
        )
        return replace(expert, predictor=Tempered(expert.predictor, 1.0, factors))

    return list(map(adjusted, experts))


def _facts(votes: Votes, trusted: Trust | None, n_labels: int) -> dict[str, Any]:
    accuracy, ends, is_counted = None, None, votes.n_checked >= FEWEST_CHECKED
    if is_counted:
        from scipy.stats import binomtest

        accuracy = votes.n_right / votes.n_checked
        ends = list(map(float, binomtest(votes.n_right, votes.n_checked).proportion_ci()))
    elif trusted and len(votes.y) and trusted.most - trusted.least < 1:
        accuracy = (trusted.least + trusted.most) / 2
        slack = n_labels**-0.5  # of the blend's calibration
        ends = [max(trusted.least - slack, 0.0), min(trusted.most + slack, 1.0)]
    return {
        "name": votes.name,
        "rows": len(votes.y),
        "classes": len(np.unique(votes.y)),
        "accuracy": accuracy,
        "accuracy_range": ends,
        "checked_rows": votes.n_checked * is_counted,
        "beats_chance": not trusted or trusted.weight > 0,
        "used": False,
        "gain": None,
        "is_scored": True,
    }
