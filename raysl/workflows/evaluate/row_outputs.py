"""A fold's outputs for its held-out rows, kept as text, and a paired test over those rows."""

from __future__ import annotations

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from raysl.core.rows import Floats, Ints, evenly_spaced
from raysl.ensemble import gains
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.splitter import TEST, Fold
from raysl.workflows.evaluate.statistics import ALPHA, Comparison

KEPT_CELLS, FEWEST_ROWS = 20_000, 200  # of one fold


def to_text(outputs: Floats) -> str:
    return base64.b64encode(outputs.astype("<f4").tobytes()).decode()


def from_text(text: str, n_classes: int) -> Floats:
    values = np.frombuffer(base64.b64decode(text), "<f4").astype(np.float64)
    return values.reshape(-1, n_classes) if n_classes else values


def kept_rows(n_rows: int, n_classes: int) -> Any:
    return evenly_spaced(n_rows, max(FEWEST_ROWS, KEPT_CELLS // max(n_classes, 1)))


def paired_test(
    problem: Problem, folds: Sequence[Fold], ours: Sequence[Any], theirs: Sequence[Any]
) -> Comparison | None:
    """Over the held-out rows of the folds that both have. None if those are too few."""
    targets, n_classes = problem.targets, problem.targets.n_classes
    triples = zip(folds, ours, theirs, strict=True)
    both = [(fold, a, b) for fold, a, b in triples if "score" in a and "score" in b]
    if not both or not all("outputs" in a and "outputs" in b for _, a, b in both):
        return None
    tested = [fold.rows(TEST) for fold, _, _ in both]
    rows: Ints = np.concatenate([each[kept_rows(len(each), n_classes)] for each in tested])
    new = np.concatenate([from_text(a["outputs"], n_classes) for _, a, _ in both])
    old = np.concatenate([from_text(b["outputs"], n_classes) for _, _, b in both])
    y, units = targets.y[rows], targets.ties.units[np.cumsum(targets.labeled)[rows] - 1]
    if (ends := gains.gain_interval(problem.metric, y, old, new, units)) is None:
        return None
    # The rows give the margin, and the gain is that of the scores which are shown beside it.
    gain = float(np.mean([a["score"] - b["score"] for _, a, b in both]))
    margin, freedom = (ends[1] - ends[0]) / 2, len(np.unique(units)) - 1
    error = margin / stats.t.ppf(1 - ALPHA / 2, freedom)
    t = gain / error if error > 0 else math.copysign(math.inf, gain) if gain else 0.0
    p = float(2 * stats.t.sf(abs(t), freedom))
    outcome = "tie" if p >= ALPHA else "win" if gain > 0 else "loss"
    return Comparison(gain, (gain - margin, gain + margin), float(t), p, outcome)
