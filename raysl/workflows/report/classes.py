"""How each class fares, and the labels that look wrong."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.workflows.report.blocks import Cell, Table, number, percent, setting
from raysl.workflows.report.pictures import MOST_CLASSES
from raysl.workflows.report.plots import Plot, plot, series

FEWEST_ROWS = 30  # the fewest test rows behind a plotted share


def _share(part: float, whole: float) -> Cell:
    return Cell(percent(part / whole), part / whole) if whole else Cell(percent(None))


def by_tag(picture: dict[str, Any]) -> Table:
    columns = (picture[key] for key in ("tags", "right", "true", "predicted"))
    rows: list[list[Cell | str]] = [
        [
            setting(tag, 40),
            number(true),
            _share(right, predicted),
            _share(right, true),
            _share(2 * right, true + predicted),
        ]
        for tag, right, true, predicted in sorted(
            zip(*columns, strict=True), key=lambda row: -row[2]
        )
    ]
    micro, macro = (percent(picture[f"f1_{average}"]) for average in ("micro", "macro"))
    note = f"Micro F1 is {micro}, and macro F1 {macro}. An error is a row with any wrong tag."
    return Table("By tag", ["tag", "rows", "precision", "recall", "F1"], rows, note)


def by_class(picture: dict[str, Any] | None) -> Table | None:
    if picture and "tags" in picture:
        return by_tag(picture)
    if not (picture and "confusion" in picture):
        return None
    counts = np.array(picture["confusion"])
    right, true, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)

    worst = np.sort(np.argsort(right / true.clip(1), kind="stable")[:MOST_CLASSES])
    rows: list[list[Cell | str]] = [
        [
            setting(picture["classes"][k], 40),
            number(int(true[k])),
            _share(right[k], predicted[k]),
            _share(right[k], true[k]),
        ]
        for k in worst
    ]
    note = f"Always answering the commonest class would err on {1 - true.max() / true.sum():.2%}."
    return Table("Precision and recall", ["class", "rows", "precision", "recall"], rows, note)


def curves(picture: dict[str, Any] | None) -> list[Plot | None]:
    """The curves that there are enough test rows for."""
    if not (picture and (found := picture.get("curves"))):
        return []
    sizes = dict(zip(map(str, picture["classes"]), map(sum, picture["confusion"]), strict=True))
    n_rows = sum(sizes.values())
    rare = [
        series(setting(name, 30), *curve)
        for name, curve in found["precision_recall"].items()
        if sizes[name] >= FEWEST_ROWS
    ]
    title = "Precision against recall, of the rarest classes"
    return [
        _coverage(found["coverage"], n_rows),
        _calibration(found["calibration"], n_rows),
        plot(title, "recall", "precision", rare, x_form="percent", y_form="percent"),
    ]


def _coverage(curve: list[list[float]], n_rows: int) -> Plot | None:
    """None unless the surest rows differ from all rows by two standard errors somewhere."""
    kept, accuracy = np.array(curve)
    enough = np.round(kept * n_rows) >= FEWEST_ROWS
    errors = np.sqrt(accuracy[-1] * (1 - accuracy[-1]) / (kept * n_rows))
    if not (np.abs(accuracy - accuracy[-1]) > 2 * errors)[enough].any():
        return None
    line = series("", kept[enough].tolist(), accuracy[enough].tolist())
    title = "Precision against coverage"
    return plot(title, "surest rows kept", "right", [line], x_form="percent", y_form="percent")


def _calibration(curve: list[list[float]], n_rows: int) -> Plot | None:
    confidences, accuracies = curve
    if n_rows < FEWEST_ROWS * len(confidences):
        return None
    exact = series("", [0.0, 1.0], [0.0, 1.0], "dashed", -1)
    lines = [series("", confidences, accuracies, "marked"), exact]
    return plot("Calibration", "confidence", "right", lines, x_form="percent", y_form="percent")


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
