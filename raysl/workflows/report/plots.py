"""The page's drawings, as inline SVG from matplotlib."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from raysl.io.locations import redact
from raysl.workflows.report.blocks import known, setting

# After Okabe and Ito's palette, which colour-blind readers can tell apart.
COLORS = "#0072b2 #d55e00 #009e73 #cc79a7 #e69f00 #56b4e9 #8a6fdf #8c564b #bcbd22 #e0457b".split()  # noqa: SIM905
GREY = "#7d8696"  # readable on light and dark pages
_LOOKS: dict[str, dict[str, Any]] = {
    "line": {},
    "marked": {"marker": "o", "ms": 4},
    "dashed": {"ls": "--", "lw": 1.2},
    "dots": {"ls": "", "marker": "o", "ms": 4},
    "rings": {"ls": "", "marker": "o", "ms": 4, "mfc": "none"},
    "cloud": {"ls": "", "marker": "o", "ms": 3, "mew": 0, "alpha": 0.5},
    "labels": {"ls": "", "marker": "D", "ms": 4.5, "mec": "black", "mew": 0.6},
}
_STYLE = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], GREY),
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    "axes.edgecolor": GREY,
    "font.size": 8.5,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "raysl",
    "text.parse_math": False,  # users' text stays text
}


@dataclass(frozen=True)
class Series:
    name: str
    points: list[tuple[float, float]]
    style: str = "line"  # one of `_LOOKS`
    color: int | None = None  # by default its position; -1 is grey


def series(name: str, x: Iterable[Any], y: Iterable[Any], *look: Any) -> Series:
    return Series(name, [p for p in zip(x, y, strict=False) if known(p[0]) and known(p[1])], *look)


@dataclass(frozen=True)
class Plot:
    kind: ClassVar[str] = "plot"
    title: str
    svg: str
    note: str = ""


@contextmanager
def _axes(height: float, out: io.StringIO) -> Iterator[Any]:
    import warnings

    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about glyphs, which the browser draws
        figure = Figure((4.9, height), layout="constrained")
        yield figure.subplots()
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(out, format="svg", transparent=True, metadata=blank)


def _inline(out: io.StringIO) -> str:
    text = out.getvalue()
    text = re.sub(r"<defs>\s*<style.*?</defs>", "", text[text.index("<svg") :], count=1, flags=re.S)
    return re.sub(r' xmlns(:xlink)?="[^"]*"', "", text, count=2)


def _label(text: Any, most: int = 48) -> str:
    return setting(redact(text), most)


def _scale(axis: Any, values: tuple[float, ...], form: str) -> None:
    from matplotlib import ticker

    if form == "hidden":
        axis.set_ticks([])
    elif form == "percent":
        axis.set_major_formatter(ticker.PercentFormatter(1))
    elif form == "log":
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axis.set_minor_formatter(ticker.NullFormatter())
    elif all(isinstance(value, int) for value in values):
        axis.set_major_locator(ticker.MaxNLocator(6, integer=True))
        axis.set_major_formatter("{x:,.0f}")


def plot(
    title: str,
    x_label: str,
    y_label: str,
    lines: Iterable[Series],
    *,
    x_form: str = "",
    y_form: str = "",
    note: str = "",
    band: tuple[Series, Series] | None = None,
) -> Plot | None:
    """A form is "percent", "log" or "hidden". None when there is no more than one point."""
    lines = [line for line in lines if line.points]
    if not any(len(line.points) > 1 for line in lines):
        return None
    names = [_label(line.name) for line in lines if line.name]
    columns = max(1, min(5, 64 // (8 + max(map(len, names), default=0))))
    with _axes(2.8 + 0.18 * -(-len(names) // columns), out := io.StringIO()) as axes:
        handles = []
        for at, line in enumerate(lines):
            index = at if line.color is None else line.color
            color = GREY if index < 0 else COLORS[index % len(COLORS)]
            look = _LOOKS[line.style if len(line.points) > 1 or line.style == "labels" else "dots"]
            handles += axes.plot(*zip(*line.points, strict=True), color=color, **look) * bool(
                line.name
            )
        if band and band[0].points:
            (x, low), (_, high) = (zip(*edge.points, strict=True) for edge in band)
            axes.fill_between(x, low, high, color=COLORS[0], alpha=0.15, lw=0)
        axes.set(xlabel=_label(x_label), ylabel=_label(y_label))
        axes.set_xscale("log" if x_form == "log" else "linear")
        xs, ys = zip(*(point for line in lines for point in line.points), strict=True)
        _scale(axes.xaxis, xs, x_form)
        _scale(axes.yaxis, ys, y_form)
        axes.grid(axis="y", color=GREY, alpha=0.25)
        if names:
            axes.figure.legend(handles, names, loc="outside lower left", ncols=columns)
    return Plot(title, _inline(out), note)


def dendrogram(title: str, tree: Any) -> Plot:
    """``tree`` is a class, or a list of trees."""
    names: list[str] = []
    strokes: list[tuple[list[float], list[float]]] = []

    def place(node: Any) -> tuple[float, float]:
        if not isinstance(node, list):
            names.append(_label(node, 28))
            return 0, len(names) - 1
        heights, rows = zip(*map(place, node), strict=True)
        top = max(heights) + 1
        strokes.extend(([x, top], [y, y]) for x, y in zip(heights, rows, strict=True))
        strokes.append(([top, top], [rows[0], rows[-1]]))
        return top, (rows[0] + rows[-1]) / 2

    top, _ = place(tree)
    with _axes(0.2 * len(names) + 0.2, out := io.StringIO()) as axes:
        for stroke in strokes:
            axes.plot(*stroke, color=GREY, lw=1)
        axes.yaxis.tick_right()
        axes.set_yticks(range(len(names)), names)
        axes.set(xticks=[], xlim=(top + 0.1, 0), ylim=(len(names) - 0.5, -0.5), frame_on=False)
    return Plot(title, _inline(out))
