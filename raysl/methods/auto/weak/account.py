"""What the weak sources did, in words."""

from __future__ import annotations

from typing import Any

NO_TRUE_LABEL = (
    "There is no true label, so raysl cannot tell how accurate the model is. Label rows from "
    "`raysl sample --strategy random`, and give them as --test."
)


def accuracy_text(source: dict[str, Any]) -> str:
    if source["accuracy"] is None:
        return ""
    (low, high), checked = source["accuracy_range"], source["checked_rows"]
    if checked:
        return f"{source['accuracy']:.0%} on {checked:,} true labels ({low:.0%} to {high:.0%})"
    return f"roughly {source['accuracy']:.0%} ({low:.0%} to {high:.0%})"


def source_lines(sources: list[dict[str, Any]]) -> list[str]:
    return [
        f"{source['name']}: {_use(source)}."
        + (f" Accuracy: {accuracy}." if (accuracy := accuracy_text(source)) else "")
        for source in sources
    ]


def _use(source: dict[str, Any]) -> str:
    if not source["rows"]:
        return "not used, since it labels no row that may be learned from"
    if not source["beats_chance"]:
        where = "on its other rows " * bool(source["checked_rows"])
        return f"not used, since {where}it agrees with the other labels no more than chance would"
    if not source["used"] and source["classes"] == 1:
        return "not used. It gives only one class, and so needs a source that gives another"
    if not source["used"]:
        return "not used, since it adds nothing that held-out labels can show"
    if not source["is_scored"]:
        return (
            "used. No fold could learn from it fairly, so the cross-validated score leaves it out"
        )
    if not (gain := source["gain"]):
        return "used"
    side = "lower" if gain > 0 else "higher"
    return f"used. Without it, the cross-validated score is {abs(gain):.3g} {side}"
