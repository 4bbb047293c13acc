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
    lines = []
    for source in sources:
        accuracy, is_used = accuracy_text(source), "used" if source["used"] else "not used"
        gain = (
            ""
            if source["gain"] is None
            else f", with a cross-validated gain of {source['gain']:+.3g}"
        )
        lines.append(
            f"{source['name']}: {is_used}{gain}." + f" Accuracy: {accuracy}." * bool(accuracy)
        )
    return lines
