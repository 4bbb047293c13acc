"""What the pool looks like, and what more of it would bring."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from raysl.core.rows import Floats
from raysl.workflows.report.blocks import Cell, Table, bars, known, number, percent, setting
from raysl.workflows.report.plots import COLORS, Plot, plot, series

FEWEST_POINTS = 50  # distinct points that a map needs
NEIGHBORS = 8  # points in the patch around a point
STRIPE_WIDTH = 0.15  # a patch is a line if its width is below this share of its length


def curve(selection: dict[str, Any] | None) -> Plot | None:
    if not (selection and selection.get("pool_curve")):
        return None
    (alone, *points), metric = selection["pool_curve"], selection["metric"]
    offset, sign = (1, -1) if metric == "accuracy" else (0, -1 if metric.startswith("neg_") else 1)
    name = "error" if offset else metric.removeprefix("neg_").replace("_", " ")

    def shown(curve_points: list[dict[str, Any]], key: str) -> list[Any]:
        return [offset + sign * point[key] if known(point[key]) else None for point in curve_points]

    rows = [point["pool_rows"] for point in points]
    lines = [
        series("with the pool", rows, shown(points, "score"), "marked"),
        series("labels alone", [rows[0], rows[-1]], shown([alone] * 2, "score"), "dashed", -1),
    ]
    band = series("", rows, shown(points, "low")), series("", rows, shown(points, "high"))
    note = (
        "The labels-only candidates blended with the best whole-pool one, with a 95% interval. A "
        "curve that still improves at its end says that more unlabeled rows would help."
    )
    title, form = f"Cross-validated {name} against pool rows", "percent" * offset
    return plot(
        title, "pool rows used", name, lines, x_form="log", y_form=form, note=note, band=band
    )


def pool_map(drawn: dict[str, Any] | None, classes: list[Any]) -> Plot | None:
    """``drawn`` holds x, y and a label for pool rows and for labeled rows."""
    if not drawn:
        return None
    pool, labeled = (np.array(drawn[name]).reshape(3, -1) for name in ("pool", "labeled"))
    if not _is_cloud(pool[:2].T):
        return None
    if classes:
        common = np.argsort(-np.bincount(labeled[2].astype(int)), kind="stable")[: len(COLORS)]
        groups = {str(classes[code]): (code, code) for code in sorted(common)}
    else:
        cuts = np.quantile(labeled[2], [0, 0.25, 0.5, 0.75, 1])
        ends = [-np.inf, *cuts[1:-1], np.inf]
        groups = {
            f"{cuts[at]:.3g} to {cuts[at + 1]:.3g}": (ends[at], ends[at + 1]) for at in range(4)
        }
    clouds, marks, rest = [], [], np.ones(pool.shape[1], bool)
    for color, (name, (low, high)) in enumerate(groups.items()):
        in_group, given = ((low <= rows[2]) & (rows[2] <= high) for rows in (pool, labeled))
        clouds.append(series("", *pool[:2, in_group & rest].tolist(), "cloud", color))
        marks.append(series(name, *labeled[:2, given].tolist(), "labels", color))
        rest &= ~in_group
    others = series("other classes", *pool[:2, rest].tolist(), "cloud", -1)
    note = (
        "A sample of the pool on its two principal axes, coloured as the model predicts. Diamonds "
        "are labeled rows. Rows that overlap here may lie apart on further axes."
    )
    hidden = {"x_form": "hidden", "y_form": "hidden"}
    return plot(
        "Map of the pool", "", "", [others, *clouds, *marks], note=note, band=None, **hidden
    )


def _is_cloud(points: Floats) -> bool:
    """Whether ``points``, of shape (n_rows, 2), are more than a few spots or stripes.

    Columns with few values give those, and they show the encoding and not the pool.
    """
    points = np.unique(points, axis=0)
    if len(points) < FEWEST_POINTS:
        return False
    patches = points[KDTree(points).query(points, NEIGHBORS)[1]]  # (n_points, NEIGHBORS, 2)
    length, width = np.linalg.svd(patches - patches.mean(axis=1, keepdims=True))[1].T
    return bool(np.median(width / length) > STRIPE_WIDTH)


def unreached(regions: list[dict[str, Any]]) -> Table | None:
    rows: list[list[Cell | str]] = [
        [Cell(percent(region["share"]), region["share"]), setting(", ".join(region["marks"]))]
        for region in regions
    ]
    note = "The model only guesses there. `raysl query` asks for rows from such regions."
    header = ["share of the pool", "what sets it apart"]
    return Table("Regions that no label reaches", header, rows, note) if rows else None


def importance(moved: dict[str, float], classes: list[Any]) -> Table | None:
    cells = bars(list(moved.values()), map(percent if classes else number, moved.values()))
    rows: list[list[Cell | str]] = [
        [setting(name, 60), cell] for name, cell in zip(moved, cells, strict=True)
    ]
    header = ["column", "predictions that change" if classes else "typical change"]
    note = "When the column is shuffled among pool rows. Columns that repeat each other look weak."
    return Table("The columns that matter", header, rows, note) if rows else None
