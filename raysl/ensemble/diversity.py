"""How differently members err. Pairwise measures are matrices, (members, members).

``votes`` are class codes and ``correct`` booleans, both (members, rows).
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats


def _together(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """For each pair of members, the share of rows on which both statements hold."""
    return first.astype(np.float64) @ second.astype(np.float64).T / first.shape[1]


def _agreement(votes: NDArray[Any]) -> Floats:
    return np.array([(votes == member_votes).mean(axis=1) for member_votes in votes])


def kappa(votes: NDArray[Any]) -> Floats:
    """Agreement beyond chance (Eq. 3.6): 1 for identical members, 0 for independent ones."""
    shares = np.array(
        [np.bincount(member_votes, minlength=votes.max() + 1) for member_votes in votes]
    )
    chance = shares @ shares.T / votes.shape[1] ** 2
    surplus = _agreement(votes) - chance
    return np.divide(surplus, 1 - chance, out=np.ones_like(chance), where=chance < 1)


def kappa_error(votes: NDArray[Any], y: NDArray[Any]) -> list[list[float]]:
    """The kappa and the mean error of each pair of members (thesis 3.2.1.2)."""
    pairs, errors = np.triu_indices(len(votes), 1), (votes != y).mean(axis=1)
    return np.round([kappa(votes)[pairs], (errors[pairs[0]] + errors[pairs[1]]) / 2], 4).tolist()


def disagreement(votes: NDArray[Any]) -> Floats:
    """The share of rows on which two members name different classes."""
    return 1 - _agreement(votes)


def double_fault(correct: NDArray[np.bool_]) -> Floats:
    """The share of rows that both get wrong."""
    return _together(~correct, ~correct)


def q_statistic(correct: NDArray[np.bool_]) -> Floats:
    """Yule's Q, from -1 to 1. NaN where it is undefined, as for a member that never errs."""
    alike = _together(correct, correct) * double_fault(correct)
    one_sided = _together(correct, ~correct)
    unlike = one_sided * one_sided.T
    total = alike + unlike
    return np.divide(alike - unlike, total, out=np.full_like(total, np.nan), where=total > 0)


def ambiguity_decomposition(values: Floats, y: Floats) -> dict[str, float]:
    """Krogh and Vedelsby's split of squared error: ``committee_mse = member_mse - ambiguity``.

    ``values`` is (members, rows), and ``y`` is (rows,).
    """
    mean = values.mean(axis=0)
    return {
        "member_mse": float(((values - y) ** 2).mean()),
        "ambiguity": float(((values - mean) ** 2).mean()),
        "committee_mse": float(((mean - y) ** 2).mean()),
    }


def summarise(outputs: Floats, y: NDArray[Any] | None = None) -> dict[str, float]:
    """The diversity measures that apply, each averaged over the pairs of members.

    ``outputs`` is (members, rows, classes), or (members, rows) for regression. Without ``y``,
    as on pool rows, that leaves ``kappa`` and ``disagreement``, or ``ambiguity``.
    """
    if len(outputs) < 2 or not outputs.shape[1]:
        return {}
    if outputs.ndim == 2:
        if y is None:
            return {"ambiguity": float(outputs.var(axis=0).mean())}
        return ambiguity_decomposition(outputs, y)
    votes = outputs.argmax(axis=2)
    matrices = {"kappa": kappa(votes), "disagreement": disagreement(votes)}
    if y is not None:
        matrices |= {"q": q_statistic(votes == y), "double_fault": double_fault(votes == y)}
    pairs = {name: matrix[np.triu_indices(len(votes), 1)] for name, matrix in matrices.items()}
    return {
        name: float(np.nanmean(values))
        for name, values in pairs.items()
        if not np.isnan(values).all()
    }
