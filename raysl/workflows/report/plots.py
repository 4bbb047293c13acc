"""Coordinates for the page's SVG drawings.

A plotting library would add a second to every fit, and write a font cache into the home folder.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from raysl.workflows.report.blocks import known, setting

# The plotting area within the drawing, whose size page.html states.
LEFT, RIGHT, TOP, BOTTOM = 66, 444, 12, 232
ROW = 20  # the height of a leaf in a dendrogram


@dataclass(frozen=True)
class Series:
    name: str
    points: list[tuple[float, float]]
    style: str = "line"  # or "dashed", "dots", "rings" or "cloud"
    color: int | None = None  # by default its position


def series(name: str, x: Iterable[Any], y: Iterable[Any], *look: Any) -> Series:
    return Series(name, [p for p in zip(x, y, strict=False) if known(p[0]) and known(p[1])], *look)


@dataclass(frozen=True)
class Plot:
    kind: ClassVar[str] = "plot"
    area: ClassVar[tuple[int, ...]] = (LEFT, RIGHT, TOP, BOTTOM)
    title: str
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    series: list[Series]  # in the drawing's coordinates
    note: str


class Axis:
    """Spans ``values`` with round ticks. ``form`` is "", "percent" or "log"."""

    def __init__(self, values: Sequence[float], start: float, end: float, form: str) -> None:
        self._start, self._end, self._log = start, end, form == "log"
        whole = self._log or (form != "percent" and all(isinstance(v, int) for v in values))
        low, high = map(self._scaled, (min(values), max(values)))
        if high - low <= max(1e-5 * abs(high), 1e-300):  # too close for ticks to tell apart
            margin = max(whole, abs(high) / 10 if abs(high) > 1e-290 else 0.01)
            low, high = low - margin * (low != 0), high + margin
        unit = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = max(whole, next(unit * m for m in (1, 2, 5, 10) if unit * m * 6 >= high - low))
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        self._low, self._high = first * step, last * step
        self.ticks = []
        for index in range(first, last + 1):
            value = 10.0 ** (index * step) if self._log else index * step
            self.ticks.append((self(value), _tick(value, form)))

    def _scaled(self, value: float) -> float:
        return math.log10(value) if self._log else value

    def __call__(self, value: float) -> float:
        share = (self._scaled(value) - self._low) / (self._high - self._low)
        return round(self._start + share * (self._end - self._start), 1)


def _tick(value: float, form: str) -> str:
    if form == "percent":
        return f"{value * 100:.6g}%"
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e4, "k")):
        if size <= abs(value) < 1e12:
            return f"{value / (1e3 if suffix == 'k' else size):.6g}{suffix}"
    return f"{value:.6g}"


def plot(
    title: str,
    x_label: str,
    y_label: str,
    lines: Iterable[Series],
    *,
    x_form: str = "",
    y_form: str = "",
    note: str = "",
) -> Plot | None:
    """None when there is no more than one point to show."""
    lines = [line for line in lines if line.points]
    if not any(len(line.points) > 1 for line in lines):
        return None
    xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
    x, y = Axis(xs, LEFT, RIGHT, x_form), Axis(ys, BOTTOM, TOP, y_form)
    placed = [
        Series(
            line.name,
            [(x(a), y(b)) for a, b in line.points],
            line.style,
            index if line.color is None else line.color,
        )
        for index, line in enumerate(lines)
    ]
    return Plot(title, x_label, y_label, x.ticks, y.ticks, placed, note)


@dataclass(frozen=True)
class Dendrogram:
    kind: ClassVar[str] = "dendrogram"
    title: str
    path: str
    leaves: list[tuple[float, float, str]]
    height: int
    note: str = ""


def dendrogram(title: str, tree: Any) -> Dendrogram:
    """``tree`` is a class, or a list of trees."""

    def depth(node: Any) -> int:
        return 1 + max(map(depth, node)) if isinstance(node, list) else 0

    step = min(48, 240 / max(depth(tree), 1))
    strokes: list[str] = []
    leaves: list[tuple[float, float, str]] = []

    def draw(node: Any, x: float) -> float:
        end = x + step
        if isinstance(node, list):
            heights = [draw(child, end) for child in node]
            strokes.append(f"M{end:.1f} {heights[0]:.1f}V{heights[-1]:.1f}")
            y = (heights[0] + heights[-1]) / 2
        else:
            y = ROW * (len(leaves) + 0.5)
            leaves.append((round(end + 5, 1), y, setting(node, 28)))
        strokes.append(f"M{max(x, 0):.1f} {y:.1f}H{end:.1f}")
        return y

    draw(tree, 10 - step)
    return Dendrogram(title, "".join(strokes), leaves, ROW * len(leaves))
