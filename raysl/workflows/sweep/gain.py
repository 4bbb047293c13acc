"""What a campaign gained on a plain fit, by rows that did not choose its model."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.ensemble import gains
from raysl.workflows.evaluate.comparison import Contest, means
from raysl.workflows.evaluate.fold import Result

CURVE_POINTS = 8
_OUTCOMES = {"win": "better", "loss": "worse", "tie": "unclear"}


def on_folds(
    contest: Contest, ours: list[Result], plain: list[Result], evidence: str
) -> dict[str, Any] | None:
    """None unless both have every fold."""
    if not ours or not all("score" in result for result in (*ours, *plain)):
        return None
    test, problem = contest.compare(ours, plain), contest.problem
    is_loss = problem.metric in ("accuracy", "neg_root_mean_squared_error")
    figure = "loss" if is_loss else "score"
    return {
        "evidence": evidence,
        "metric": problem.loss if is_loss else problem.metric,
        "campaign": means(ours)[figure],
        "plain": means(plain)[figure],
        "gain": test["gain"],
        "interval": list(test["interval"]) if np.isfinite(test["interval"]).all() else None,
        "outcome": _OUTCOMES[test["outcome"]],
    }


def on_test(scores: dict[str, Any]) -> dict[str, Any] | None:
    values = scores.get("chosen") or scores
    if "plain" not in values:
        return None
    return {
        "evidence": "test",
        "metric": values["metric"],
        "campaign": values["final"],
        "plain": values["plain"],
        "gain": values["gain_on_plain"],
        "interval": values["gain_on_plain_interval"],
        "outcome": gains.outcome(values["gain_on_plain_interval"]),
    }


def curve_counts(trials: int) -> list[int]:
    """The numbers of trials after which the gain is plotted."""
    return sorted(set(np.geomspace(1, trials, CURVE_POINTS).round().astype(int).tolist()))
