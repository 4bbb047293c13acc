"""The report of a calibrated model."""

from __future__ import annotations

from typing import Any

from raysl.workflows.report.blocks import Page, Section, number
from raysl.workflows.report.pictures import about
from raysl.workflows.report.plots import plot, series


def page(summary: dict[str, Any]) -> Page:
    promise = summary["promise"]
    trade = promise.get("trade") or []
    line = series(
        "", (p["accepted_share"] for p in trade), (p["precision"] for p in trade), "marked"
    )
    forms: Any = {"x_form": "percent", "y_form": "percent"}
    picture = plot("What can be promised", "accepted", "precision", [line], **forms)
    sections = [Section("Precision against the share accepted", [picture]), about(summary, [])]
    facts = {"checked rows": number(promise["checked_rows"])}
    title = f"{summary['method']} with a promise"
    return Page(title, summary["verdict"], sections, facts, summary["warnings"])
