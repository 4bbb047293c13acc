"""How each class fares, and the labels that look wrong."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.workflows.report.blocks import Cell, Table, number, percent, setting
from raysl.workflows.report.pictures import MOST_CLASSES
from raysl.workflows.report.plots import Plot, plot, series


def by_class(picture: dict[str, Any] | None) -> Table | None:
    if not (picture and "confusion" in picture):
        return None
    counts = np.array(picture["confusion"])
    right, true, said = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)

    def share(part: int, whole: int) -> Cell:
        return Cell(percent(part / whole), part / whole) if whole else Cell(percent(None))

    worst = np.sort(np.argsort(right / true.clip(1), kind="stable")[:MOST_CLASSES])
    rows: list[list[Cell | str]] = [
        [
            setting(picture["classes"][k], 40),
            number(int(true[k])),
            share(right[k], said[k]),
            share(right[k], true[k]),
        ]
        for k in worst
    ]
    note = f"Always answering the commonest class would err on {1 - true.max() / true.sum():.2%}."
    return Table("Precision and recall", ["class", "rows", "precision", "recall"], rows, note)


def curves(picture: dict[str, Any] | None) -> list[Plot | None]:
    if not (found := (picture or {}).get("curves")):
        return []
    shares: Any = {"x_form": "percent", "y_form": "percent"}
    exact = series("", [0.0, 1.0], [0.0, 1.0], "dashed", -1)
    rare = [series(setting(name, 30), *own) for name, own in found["precision_recall"].items()]
    return [
        plot(
            "Precision against coverage",
            "surest rows kept",
            "right",
            [series("", *found["coverage"])],
            **shares,
        ),
        plot(
            "Calibration",
            "confidence",
            "right",
            [series("", *found["calibration"], "marked"), exact],
            **shares,
        ),
        plot(
            "Precision against recall, of the rarest classes", "recall", "precision", rare, **shares
        ),
    ]


def suspects(shown: list[dict[str, Any]]) -> Table | None:
    def cell(value: Any) -> Cell | str:
        return (
            Cell(value["text"], image=value["image"])
            if isinstance(value, dict)
            else setting(value, 60)
        )

    rows = [list(map(cell, row.values())) for row in shown]
    note = "Predictions that did not see these labels contradict them. suspect_labels.csv has all."
    return Table("The most doubtful labels", list(shown[0]), rows, note) if rows else None
