"""The pieces that a page is made of, and how numbers are written on it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Cell:
    text: str
    bar: float | None = None  # from 0 to 1
    tone: str = ""  # "good" or "bad"
    image: str | None = None  # a JPEG, as a data URI


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    header: list[str]
    rows: list[list[Cell | str]]
    note: str = ""


@dataclass(frozen=True)
class Grid:
    """A table of counts, each shaded from 0 to 1."""

    kind: ClassVar[str] = "grid"
    title: str
    corner: str
    columns: list[str]
    rows: list[tuple[str, list[tuple[str, float]]]]
    note: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Any]  # None stands for a block that had no data
    text: Sequence[str] = ()

    def __bool__(self) -> bool:
        return any(self.blocks) or bool(self.text)


@dataclass(frozen=True)
class Page:
    title: str
    verdict: list[str]
    sections: list[Section]
    facts: dict[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def known(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def varies(values: Iterable[Any], noise: float = 0.0) -> bool:
    """Whether the known values differ by more than ``noise``, and so deserve a chart."""
    finite = [value for value in values if known(value)]
    return bool(finite) and max(finite) - min(finite) > noise + 1e-12


def margin(ends: Sequence[Any] | None) -> float:
    """Half the width of an interval, or 0 if its ends are unknown."""
    return (ends[1] - ends[0]) / 2 if ends and all(map(known, ends)) else 0.0


def number(value: Any, sign: str = "", digits: int = 4) -> str:
    if not known(value):
        return MISSING
    whole = isinstance(value, int) or 10 ** (digits - 1) <= abs(value) < 1e12
    return format(value, f"{sign},.0f" if whole else f"{sign}.{digits}g")


def percent(value: Any) -> str:
    return f"{value:.2%}" if known(value) else MISSING


def loss(value: Any, metric: str) -> str:
    return percent(value) if metric == "error" else number(value)


def loss_name(metric: str) -> str:
    return "RMSE" if metric == "rmse" else metric


def interval(middle: Any, ends: Sequence[Any] | None) -> str:
    if known(middle) and abs(middle) < 1e-15:  # rounding error between equal scores
        middle = 0
    ends = ends if ends and all(map(known, ends)) else None
    shown = [number(value, "+", 3) for value in (middle, *(ends or ()))]
    return "{} ({} to {})".format(*shown) if ends else shown[0]


def predicting(what: str, target: str | None) -> str:
    return what if target is None else f"{what}, predicting {target}"


def bars(values: Sequence[Any], texts: Iterable[str]) -> list[Cell]:
    """Bars from zero, the longest one full."""
    top = max((value for value in values if known(value)), default=0) or 1
    return [
        Cell(text, value / top if known(value) else None)
        for value, text in zip(values, texts, strict=True)
    ]


def pairs(title: str, values: dict[str, Any]) -> Table | None:
    rows: list[list[Cell | str]] = [[name, setting(value)] for name, value in values.items()]
    return Table(title, [], rows) if rows else None


def setting(value: Any, most: int = 200) -> str:
    text = number(value) if isinstance(value, float) else str(value)
    return text if len(text) <= most else text[: most - 1] + "\N{HORIZONTAL ELLIPSIS}"
