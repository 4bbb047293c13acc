"""How much a row's label would tell a committee (thesis 6.4). Higher is more informative."""

from __future__ import annotations

import numpy as np

from raysl.core.rows import Floats

COMMITTEE = ("least-confidence", "margin", "entropy", "vote-entropy", "jensen-shannon")
CO_TESTING = ("naive", "aggressive", "conservative")
AMBIGUITY, RANDOM = "ambiguity", "random"


def informativeness(strategy: str, outputs: Floats, noise: Floats) -> Floats:
    """Score rows from the members' ``outputs``, (members, rows, classes) or (members, rows).

    ``noise``, (rows,), is uniform in [0, 1). It makes the random choices and breaks ties,
    which would otherwise favour the start of a sorted pool. Co-Testing gives -inf to the rows
    on which all views agree.
    """
    if strategy == RANDOM:
        return noise
    if strategy == AMBIGUITY:
        return outputs.var(axis=0) * (1 + 1e-9 * noise)
    score = _contention if strategy in CO_TESTING else _disagreement
    return score(strategy, outputs) + (noise if strategy == "naive" else 1e-12 * noise)


def _disagreement(strategy: str, outputs: Floats) -> Floats:
    mean = outputs.mean(axis=0)
    match strategy:
        case "least-confidence":
            return 1 - mean.max(axis=1)
        case "margin":
            top = np.sort(mean, axis=1)
            return 1 - (top[:, -1] - top[:, -2])
        case "entropy":
            return _entropy(mean)
        case "vote-entropy":
            votes = outputs.argmax(axis=2)[..., None] == np.arange(outputs.shape[2])
            return _entropy(votes.mean(axis=0))
    return _entropy(mean) - _entropy(outputs).mean(axis=0)


def _contention(strategy: str, outputs: Floats) -> Floats:
    votes, confidence = outputs.argmax(axis=2), outputs.max(axis=2)
    scores = np.zeros(outputs.shape[1])
    if strategy == "aggressive":
        scores = confidence.min(axis=0)
    elif strategy == "conservative":  # Eq. 6.5 prints a maximum, but its prose means a minimum
        scores = -np.ptp(confidence, axis=0)
    return np.where((votes != votes[0]).any(axis=0), scores, -np.inf)


def _entropy(probabilities: Floats) -> Floats:
    return -(probabilities * np.log(np.maximum(probabilities, 1e-300))).sum(axis=-1)
