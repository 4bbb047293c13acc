"""Pictures that more than one kind of report shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from raysl.workflows.report.blocks import Cell, Grid, Section, Table, pairs, setting
from raysl.workflows.report.plots import Plot, plot, series

MOST_CLASSES = 30  # rows of a grid
MOST_ROUNDS = 20  # columns of a grid; more rounds are grouped


def by_class_and_round(title: str, classes: Sequence[Any], rounds: Sequence[Any]) -> Grid | None:
    counts = np.array(rounds, float).T
    if not counts.size or not counts.any():
        return None
    width = -(-len(rounds) // MOST_ROUNDS)
    starts = range(0, len(rounds), width)
    ends = [min(start + width, len(rounds)) for start in starts]
    columns = [f"{a + 1}-{b}" if b > a + 1 else str(b) for a, b in zip(starts, ends, strict=True)]
    counts = np.add.reduceat(counts, starts, axis=1)
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    top = counts.max()
    rows = [(setting(classes[k], 40), [(_count(n), n / top) for n in counts[k]]) for k in shown]
    note = f"The {len(shown)} classes of {len(classes)} with most." * (len(shown) < len(classes))
    return Grid(title, "class \\ round", columns, rows, note)


def _count(value: float) -> str:
    return "" if not value else f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def mistakes(picture: dict[str, Any] | None, suffix: str = "") -> list[Any]:
    """A confusion matrix, or the true values against the predicted ones."""
    if not picture or "tags" in picture:
        return []
    if "confusion" in picture:
        return [_confusion(picture["classes"], np.array(picture["confusion"]), suffix)]
    return [_scatter(picture["truth"], picture["predicted"], suffix)]


def _confusion(classes: list[Any], counts: Any, suffix: str) -> Grid | Table:
    names = [setting(name, 40) for name in classes]
    if len(names) <= MOST_CLASSES:
        rows = [
            (name, [(_count(n), (n / max(row.sum(), 1)) ** 0.5) for n in row])
            for name, row in zip(names, counts, strict=True)
        ]
        note = "Darker cells hold more of their true class."
        return Grid(f"Confusion matrix{suffix}", "true \\ predicted", names, rows, note)
    wrong = counts * (1 - np.eye(len(names), dtype=int))
    worst = [divmod(k, len(names)) for k in np.argsort(-wrong, None, kind="stable")[:20]]
    table: list[list[Cell | str]] = [
        [names[a], names[b], Cell(_count(wrong[a, b]), wrong[a, b] / wrong.max())]
        for a, b in worst
        if wrong[a, b]
    ]
    return Table(f"The commonest confusions{suffix}", ["true", "predicted", "rows"], table)


def _scatter(truth: list[float], predicted: list[float], suffix: str) -> Plot | None:
    rows = series("", predicted, truth, "cloud", 0)
    guesses = [guess for guess, _ in rows.points]
    span = [min(guesses, default=0), max(guesses, default=0)]
    exact = series("", span, span, "dashed", -1)
    return plot(f"Truth against prediction{suffix}", "predicted", "true", [rows, exact])


def about(summary: dict[str, Any], notes: Sequence[str]) -> Section:
    backend = summary.get("backend") or {}
    run = {"backend": backend.get("name"), "CPUs": backend.get("cpus")}
    run["nodes"] = len(backend.get("nodes") or ()) or None
    run |= {f"{name} time": f"{s:,.2f} s" for name, s in summary.get("timings", {}).items()}
    blocks = [
        pairs("Parameters", summary.get("params", {})),
        pairs("Run", {name: value for name, value in run.items() if value is not None}),
        pairs("Versions", summary.get("versions", {})),
    ]
    return Section("About this run", blocks, notes)
