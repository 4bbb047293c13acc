"""Choosing members by the information that their votes carry (thesis chapter 15).

``votes`` are class codes, (members, rows), and ``y`` the true ones.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError, suggest
from raysl.core.rows import Floats, Ints
from raysl.ensemble.subsets import evolve

# Beta and gamma of Eq. 15.15, and how the terms of the members already chosen are pooled.
CRITERIA = {
    "mr": (0.0, 0.0, "sum"),
    "mifs": (1.0, 0.0, "sum"),
    "mrmr": (1.0, 0.0, "mean"),
    "jmi": (1.0, 1.0, "mean"),
    "cife": (1.0, 1.0, "sum"),
    "cmim": (1.0, 1.0, "max"),
    # Section 15.5's two, which have no such terms.
    "accuracy-diversity": (0.0, 0.0, "product"),
    "genetic": (0.0, 0.0, "search"),
}
TIE = 1e-12  # scores closer than this are equal, and the earlier member wins


@dataclass(frozen=True)
class Criterion:
    beta: float
    gamma: float
    pooling: str = "sum"

    @staticmethod
    def of(name: str | None, beta: float | None = None, gamma: float | None = None) -> Criterion:
        """By name, or by ``beta`` and ``gamma``; JMI if none is given."""
        if beta is not None or gamma is not None:
            if name is not None:
                raise InputError("Give either a pruning criterion or beta and gamma, not both.")
            return Criterion(beta or 0.0, gamma or 0.0)
        key = "jmi" if name is None else str(name).casefold()
        if key not in CRITERIA:
            raise InputError(f"There is no pruning criterion {name!r}. {suggest(name, CRITERIA)}")
        return Criterion(*CRITERIA[key])


def _entropies(codes: Ints) -> Floats:
    """The entropy of each row of ``codes``, in bits."""
    ordered, size = np.sort(codes, axis=1), codes.shape[1]
    fresh = np.ones(codes.shape, bool)
    fresh[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    starts = np.flatnonzero(fresh)
    shares = np.diff(starts, append=codes.size) / size
    return np.bincount(starts // size, -shares * np.log2(shares)).astype(np.float64)


def select(
    votes: NDArray[Any], y: NDArray[Any], count: int, criterion: Criterion
) -> tuple[Ints, Floats]:
    """Algorithm 27: ``count`` members in the order chosen, and the score that chose each."""
    votes, y = votes.astype(np.int64), y.astype(np.int64)
    if criterion.pooling == "search":
        return _least_error(votes, y, count)
    base = max(votes.max(), y.max()) + 1
    with_y = votes * base + y
    alone, joint, target = _entropies(votes), _entropies(with_y), _entropies(y[None])
    relevance = alone + target - joint
    chosen: list[int] = []
    scores, penalties, best = relevance.copy(), [], []
    for _ in range(count):
        scores[chosen] = -np.inf
        new = int(np.argmax(scores >= scores.max() - TIE))
        chosen.append(new)
        best.append(scores[new])
        redundancy = alone + alone[new] - _entropies(votes * base + votes[new])
        if criterion.pooling == "product":
            penalties.append(redundancy)
            scores = _accuracy_diversity(relevance, np.array(penalties), chosen)
            continue
        conditional = joint + joint[new] - _entropies(with_y * base + votes[new]) - target
        penalties.append(criterion.beta * redundancy - criterion.gamma * conditional)
        scores = relevance - getattr(np, criterion.pooling)(penalties, axis=0)
    return np.array(chosen), np.array(best)


def _accuracy_diversity(relevance: Floats, shared: Floats, chosen: list[int]) -> Floats:
    """(1 + A)^3 (1 + D) with each member added, (members,). ``shared`` is (chosen, members)."""
    size = len(chosen) + 1
    pairs = np.triu(shared[:, chosen], 1).sum() + shared.sum(axis=0)
    diversity = size * (size - 1) / 2 / pairs.clip(TIE)
    return (1 + (relevance[chosen].sum() + relevance) / size) ** 3 * (1 + diversity)


def _least_error(votes: Ints, y: Ints, count: int) -> tuple[Ints, Floats]:
    """The subset whose plain vote errs least, as far as a genetic search finds it."""
    classes = np.arange(votes.max() + 1)

    def error(subset: Ints) -> float:
        return float(np.mean((votes[subset, :, None] == classes).sum(axis=0).argmax(axis=1) != y))

    best = evolve(error, len(votes), count, np.random.default_rng(0))
    return best, np.full(count, 1 - error(best))


def binned(values: Floats, y: Floats) -> tuple[Ints, Ints]:
    """Discretise ``values``, (members, rows), and ``y``, (rows,), at quantiles of ``y``."""
    bins = max(2, round(len(y) ** (1 / 3)))
    edges = np.unique(np.quantile(y, np.arange(1, bins) / bins))
    return np.searchsorted(edges, values), np.searchsorted(edges, y)
