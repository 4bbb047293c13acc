"""Summarise the candidates, the blend and the gain from the pool, as JSON values and text."""

from __future__ import annotations

from typing import Any

from raysl.ensemble import gains
from raysl.ensemble.gains import gain, score
from raysl.ensemble.metrics import metric_name, titled
from raysl.methods.auto.method import AutoState
from raysl.methods.auto.weak.advice import has_benefit_of_doubt
from raysl.methods.base.verdict import POOL_OUTCOMES, Extra
from raysl.methods.setup.training import Training

FEW_ROWS = 30  # held-out rows below which an interval is not worth quoting
SEARCHED = "If a search chose the members on these rows, that is optimistic."


def account(
    state: AutoState, data: Training, scoring: str | None, has_members: bool
) -> dict[str, Any]:
    """Scores are scikit-learn's, so higher is better, and a positive gain is an improvement."""
    rows, selection = state.folds.scored, state.selection
    y, units = data.y[rows], data.ties.units[rows]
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
        if len(y) >= FEW_ROWS:
            facts["gain_interval"] = gains.gain_interval(scoring, y, *pair, units)
        if state.curve:
            points = [(0, pair[0]), *((point.rows, point.outputs) for point in state.curve)]
            facts["pool_curve"] = [_point(scoring, y, units, *point) for point in points]
    extra = Extra.of(is_advised := any(source["used"] for source in state.weak or ()))
    outcome, choice = _choice(facts, data.pool.n_rows, extra)
    if is_advised and has_benefit_of_doubt(data) and (facts["gain"] or 0) <= 0:
        choice += " These true labels are too few, or too selected, to rule against them."
    elif facts["gain"] and facts["uses_pool"] != (facts["gain"] > 0):
        choice += " That rests on the squared error, which is steadier than the score."
    sentences = choice, _evidence(facts, extra), SEARCHED * has_members, _caveat(data)
    evidence = " ".join(filter(None, [*sentences, _blend(candidates, is_advised)]))
    return facts | {"evidence": evidence, "verdict": f"{extra.headline(outcome)} {evidence}"}


def _point(scoring: str | None, y: Any, units: Any, rows: int, outputs: Any) -> dict[str, Any]:
    ends = None
    if len(y) >= FEW_ROWS:
        ends = gains.interval(lambda drawn: score(scoring, y[drawn], outputs[drawn]), units)
    low, high = ends or (None, None)
    return {"pool_rows": rows, "score": score(scoring, y, outputs), "low": low, "high": high}


def _choice(facts: dict[str, Any], pool_rows: int, extra: Extra) -> tuple[str, str]:
    """The cross-validated outcome, and a sentence on whether the model uses the pool."""
    if facts["uses_pool"]:
        outcome = POOL_OUTCOMES[gains.outcome(facts["gain_interval"])]
        return outcome, f"The model uses {extra.name}."
    if any(c["uses_pool"] for c in facts["candidates"]):
        return "unused", "The pool earned no place, so the model uses the labels alone."
    if pool_rows:
        return (
            "unused",
            "The run ended before it tried the pool, so the model uses the labels alone.",
        )
    return "no_pool", ""


def _caveat(data: Training) -> str:
    if data.is_chosen:
        return "raysl chose labeled rows, so this is no estimate of the score on the pool."
    return "" if data.ties.times is None else "Each fold was later than its training rows."


def _blend(candidates: list[dict[str, Any]], is_advised: bool) -> str:
    chosen = sorted((c for c in candidates if c["weight"]), key=lambda c: -c["weight"])
    leaders = "; ".join(f"{c['name']} ({c['weight']:.0%})" for c in chosen[:3])
    subject = "The blend beside them has" if is_advised else "The model blends"
    return f"{subject} {len(chosen)} of {len(candidates)} candidates, led by: {leaders}."


def _evidence(facts: dict[str, Any], extra: Extra) -> str:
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
    text += f" and {shown(sign * facts['with_pool_score'])}{unit} with {extra.name}"
    if facts["gain_interval"] is None:
        return f"{text}; so few rows cannot measure the gain."
    low, high = map(shown, facts["gain_interval"])
    return f"{text}: a gain of {shown(facts['gain'])}{points} (95% interval {low} to {high})."
