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

# Beta and gamma of Eq. 15.15, and how the terms of the members already chosen are pooled.
CRITERIA = {
    "mr": (0.0, 0.0, "sum"),
    "mifs": (1.0, 0.0, "sum"),
    "mrmr": (1.0, 0.0, "mean"),
    "jmi": (1.0, 1.0, "mean"),
    "cife": (1.0, 1.0, "sum"),
    "cmim": (1.0, 1.0, "max"),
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
        conditional = joint + joint[new] - _entropies(with_y * base + votes[new]) - target
        penalties.append(criterion.beta * redundancy - criterion.gamma * conditional)
        scores = relevance - getattr(np, criterion.pooling)(penalties, axis=0)
    return np.array(chosen), np.array(best)


def binned(values: Floats, y: Floats) -> tuple[Ints, Ints]:
    """A regression as votes: members' values and ``y``, cut at quantiles of ``y``."""
    bins = max(2, round(len(y) ** (1 / 3)))
    edges = np.unique(np.quantile(y, np.arange(1, bins) / bins))
    return np.searchsorted(edges, values), np.searchsorted(edges, y)
