"""What was tried, what was chosen and what the pool gained, as JSON values and in words."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.ensemble.metrics import metric_name, titled
from raysl.methods.auto.method import State
from raysl.methods.auto.selection import gain, score

RESAMPLES = 200
FEW_ROWS = 30  # held-out rows below which an interval is not worth quoting


def account(
    state: State, y: NDArray[Any], scoring: str | None, pool_rows: int, rng: np.random.Generator
) -> dict[str, Any]:
    """Scores are scikit-learn's, so higher is better, and a positive gain is an improvement."""
    y, selection = y[state.folds >= 0], state.selection
    candidates = [
        {
            "name": trial.name,
            "uses_pool": trial.uses_pool,
            "score": score(scoring, y, trial.outputs),
            "weight": float(weight),
        }
        for trial, weight in zip(state.trials, selection.weights, strict=True)
    ]
    facts: dict[str, Any] = {
        "metric": metric_name(scoring, selection.without_pool.ndim - 1),
        "validated_rows": len(y),
        "candidates": candidates,
        "uses_pool": selection.uses_pool,
        "labels_only_score": score(scoring, y, selection.without_pool),
        "with_pool_score": None,
        "gain": None,
        "gain_interval": None,
    }
    if selection.with_pool is not None:
        pair = selection.without_pool, selection.with_pool
        facts["with_pool_score"] = score(scoring, y, selection.with_pool)
        facts["gain"] = gain(scoring, y, *pair)
        draws = rng.integers(len(y), size=(RESAMPLES * (len(y) >= FEW_ROWS), len(y)))
        if state.curve:
            points = [(0, pair[0]), *((point.rows, point.outputs) for point in state.curve)]
            facts["pool_curve"] = [_point(scoring, y, *point, draws) for point in points]
        gains = [gain(scoring, y[rows], pair[0][rows], pair[1][rows]) for rows in draws]
        if known := [value for value in gains if value is not None]:
            facts["gain_interval"] = np.quantile(known, [0.025, 0.975]).tolist()
    return facts | {"verdict": _verdict(facts, pool_rows)}


def _point(scoring: str | None, y: NDArray[Any], rows: int, outputs: Any, draws: Any) -> Any:
    scores = [score(scoring, y[own], outputs[own]) for own in draws[: RESAMPLES // 2]]
    known = [value for value in scores if value is not None]
    low, high = np.quantile(known, [0.025, 0.975]).tolist() if known else (None, None)
    return {"pool_rows": rows, "score": score(scoring, y, outputs), "low": low, "high": high}


def _verdict(facts: dict[str, Any], pool_rows: int) -> str:
    chosen = sorted((c for c in facts["candidates"] if c["weight"]), key=lambda c: -c["weight"])
    leaders = "; ".join(f"{c['name']} ({c['weight']:.0%})" for c in chosen[:3])
    blend = f"The model blends {len(chosen)} of {len(facts['candidates'])} candidates, led by: "
    if facts["uses_pool"]:
        sure = facts["gain_interval"] and facts["gain_interval"][0] > 0
        opening = "The pool helped." if sure else "The pool is used, but its gain is uncertain."
    elif any(c["uses_pool"] for c in facts["candidates"]):
        opening = "The pool gave no clear gain, so the model uses the labels alone."
    elif pool_rows:
        opening = "The run ended before it tried the pool, so the model uses the labels alone."
    else:
        opening = "There is no pool, so the model uses the labels alone."
    return " ".join(filter(None, [opening, _evidence(facts), f"{blend}{leaders}."]))


def _evidence(facts: dict[str, Any]) -> str:
    if facts["labels_only_score"] is None:
        return ""
    metric, sign = facts["metric"], -1 if facts["metric"].startswith("neg_") else 1
    name = titled(metric).removeprefix("neg_").replace("_", " ")

    def shown(value: float) -> str:
        if metric.endswith("accuracy"):
            return f"{100 * value:.1f}"
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.3g}"

    unit, points = ("%", " points") if metric.endswith("accuracy") else ("", "")
    text = (
        f"Cross-validated on {facts['validated_rows']:,} labeled rows, {name} is "
        f"{shown(sign * facts['labels_only_score'])}{unit} from the labels alone"
    )
    if facts["gain"] is None:
        return f"{text}."
    text += f" and {shown(sign * facts['with_pool_score'])}{unit} with the pool"
    if facts["gain_interval"] is None:
        return f"{text}; so few rows cannot measure the gain."
    low, high = map(shown, facts["gain_interval"])
    return f"{text}: a gain of {shown(facts['gain'])}{points} (95% interval {low} to {high})."
