"""Text cells as numbers, dates and booleans, in the notations that people use."""

from __future__ import annotations

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from raysl.schema import dates
from raysl.schema.read_options import ReadOptions

# Compared in lower case. In a column of categories "none" and dashes are values like any other.
MISSING = ("", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "<null>", "\\n")
MISSING_NUMBER = (*MISSING, "none", "nat", "-nan", "missing", ".", "-", "--", "\u2013", "\u2014")
BOOLEANS = {"true": 1.0, "false": 0.0}
DATE = pa.timestamp("us")

_CURRENCY = "[$\u20ac\u00a3\u00a5\u20b9]"
_GAPS = " \u00a0\u202f\u2009'\u2019"


def _number_pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}{_GAPS}]"
    # Groups of three digits, or the Indian twos before a last three.
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    return (
        rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?$|^[+-]?(?i:inf(inity)?)$"
    )


_NUMBER = {mark: _number_pattern(mark) for mark in ".,"}


class BadCell(Exception):
    """An invalid cell. Its arguments are the row and the problem; the caller adds the file."""


class NotANumber(BadCell):
    pass


class WrongType(BadCell):
    """The whole column is of a type that its kind cannot hold."""


def is_text(type: pa.DataType) -> bool:
    return type in (pa.string(), pa.large_string(), pa.string_view())


def first(mask: pa.Array) -> int:
    """The position of the first true value, or -1."""
    return int(pc.index(mask, True).as_py())


def count(mask: pa.Array) -> int:
    return int(pc.sum(mask).as_py() or 0)


def blank_missing(text: pa.Array, spellings: tuple[str, ...]) -> pa.Array:
    """Trimmed text, null wherever it is one of ``spellings``."""
    text = pc.utf8_trim_whitespace(text.cast(pa.string()))
    missing = pc.is_in(pc.utf8_lower(text), pa.array([word.lower() for word in spellings]))
    return pc.if_else(missing, pa.scalar(None, pa.string()), text)


def _bare(text: pa.Array) -> pa.Array:
    """Numbers without currency or percent signs, and with a plain minus in front."""
    if not count(pc.match_substring_regex(text, f"{_CURRENCY}|[%(\u2212]|-$")):
        return text
    text = pc.replace_substring(text, "\u2212", "-")
    text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.*\d)-$", r"-\1\2")
    text = pc.replace_substring_regex(text, f"^([+-]?){_CURRENCY}[{_GAPS}]?", r"\1")
    return pc.replace_substring_regex(text, f"[{_GAPS}]?({_CURRENCY}|%)$", "")


def _fits(bare: pa.Array) -> dict[str, pa.Array]:
    return {mark: pc.match_substring_regex(bare, pattern) for mark, pattern in _NUMBER.items()}


def looks_numeric(text: pa.Array) -> pa.Array:
    """Which trimmed cells are numbers under either decimal mark."""
    return pc.or_(*_fits(_bare(text)).values())


def _evident_mark(fits: dict[str, pa.Array]) -> str | None:
    """The decimal mark of most cells that can be read in only one way."""
    points, commas = count(fits["."]), count(fits[","])
    return None if points == commas else ".,"[commas > points]


def _seems_grouped(text: pa.Array) -> bool:
    """Whether a column holds only the likes of 835 and 3.449, as decimals hardly would."""
    small = count(pc.match_substring_regex(text, r"^-?\d{1,3}$"))
    grouped = count(pc.match_substring_regex(text, r"^-?[1-9]\d{0,2}\.\d{3}$"))
    return small > 0 and grouped >= 5 and small + grouped == len(text) - text.null_count


@dataclass
class Notation:
    """How one file formats its values. What is inferred for a column applies to later blocks."""

    options: ReadOptions = field(default_factory=ReadOptions)
    decimal: str | None = None  # what the file as a whole shows
    points_may_group: bool = False  # whether 1.234 is in doubt, as it is between semicolons
    marks: dict[str, str] = field(default_factory=dict)
    orders: dict[str, str] = field(default_factory=dict)

    def clean(self, text: pa.Array) -> pa.Array:
        return blank_missing(text, MISSING_NUMBER + self.options.missing)

    def survey(self, columns: list[pa.Array]) -> None:
        """Learn the file's decimal mark from a sample of its text columns."""
        sample = [self.clean(column) for column in columns[:: 1 + len(columns) // 100]]
        numeric = [c for c in sample if 2 * count(looks_numeric(c)) > len(c) - c.null_count]
        mark = _evident_mark(_fits(_bare(_joined(numeric))))
        mixed = mark == "." and self.points_may_group and any(map(_seems_grouped, numeric))
        self.decimal = None if mixed else mark

    def kind(self, text: pa.Array, name: str) -> str:
        """What a column of text holds. A few words among numbers make it a faulty number."""
        counts = pc.value_counts(text.cast(pa.string()))
        values = self.clean(counts.field("values"))
        values, times = values.drop_null(), counts.field("counts").filter(values.is_valid())
        if not (n_cells := count(times)):
            return "category"
        if len(values) < 20 and all(value.lower() in BOOLEANS for value in values.to_pylist()):
            return "boolean"
        if count(dates.looks_dated(values, months=True)) == len(values):
            return "date"  # months must be all valid, or 2011-12 and 2012-13 are seasons
        for kind, good in ("number", looks_numeric(values)), ("date", dates.looks_dated(values)):
            n_good, n_words = count(times.filter(good)), len(values) - count(good)
            strays = n_cells - n_good
            rare = strays <= max(1, n_cells // 50)
            if not strays or (n_good > strays and (rare or n_words <= 5 < count(good) // 2)):
                return kind
        return "category"

    def numbers(self, text: pa.Array, name: str) -> pa.Array:
        text = text.cast(pa.string())
        settled = self.marks.get(name) or self.decimal or self.options.decimal
        doubt = self.points_may_group and count(pc.match_substring(text, "."))
        if settled == "." or (settled is None and not doubt):
            try:
                return text.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        text = self.clean(text)
        bare = _bare(text)
        fits = _fits(bare)
        mark = self._mark(text, fits, name)
        if (row := first(pc.invert(fits[mark]))) >= 0:
            raise NotANumber(row, self._not_a_number(text[row].as_py(), mark, name))
        digits = pc.replace_substring_regex(bare, f"[{',' if mark == '.' else '.'}{_GAPS}]", "")
        digits = pc.replace_substring(digits, ",", ".")
        values = digits.cast(pa.float64())
        percent = pc.ends_with(text, "%")
        return pc.if_else(percent, pc.divide(values, 100.0), values) if count(percent) else values

    def _mark(self, text: pa.Array, fits: dict[str, pa.Array], name: str) -> str:
        mark = self.marks.get(name) or _evident_mark(fits) or self.decimal or self.options.decimal
        if mark:
            return self.marks.setdefault(name, mark)
        doubt = pc.match_substring_regex(text, "[.,]" if self.points_may_group else ",")
        if (row := first(pc.and_(doubt, pc.and_(*fits.values())))) >= 0:
            raise BadCell(
                row,
                f"{text[row].as_py()!r} may hold a decimal mark or a thousands separator. "
                "Name the decimal mark with --read decimal=point or --read decimal=comma.",
            )
        return "."

    def _not_a_number(self, cell: str, mark: str, name: str) -> str:
        if count(looks_numeric(pa.array([cell]))):
            return f"{cell!r} does not fit the column's decimal mark, {mark!r}. Correct the cell."
        return (
            f"{cell[:60]!r} is not a number, as the column's other values are. Correct it, or "
            f"when fitting pass --read missing={cell[:60]!r} if it marks a missing value, or "
            f"--read categorical={name!r} if the column holds categories (in Python, give it a "
            "categorical type)."
        )

    def booleans(self, text: pa.Array, name: str) -> pa.Array:
        text = pc.utf8_lower(self.clean(text))
        for word, value in BOOLEANS.items():
            text = pc.if_else(pc.equal(text, word), str(int(value)), text)
        return self.numbers(text, name)

    def date_order(self) -> str | None:
        """The order of day and month on which the file's columns so far agree."""
        orders = set(self.orders.values())
        return orders.pop() if len(orders) == 1 else None

    def dates(self, text: pa.Array, name: str) -> pa.Array:
        text = self.clean(text)
        values = pc.unique(text).drop_null()
        cells = values.to_pylist()
        order = self.orders.get(name) or dates.evident_order(cells) or self.options.dates
        order = order or self.date_order()
        if order:
            self.orders[name] = order
        parsed = []
        for cell in cells:
            try:
                parsed.append(dates.parse(cell, order))
            except ValueError as error:
                raise BadCell(first(pc.equal(text, cell)), f"{cell[:60]!r} {error}") from None
        return pa.array(parsed, DATE).take(pc.index_in(text, values))


def _joined(columns: list[pa.Array]) -> pa.ChunkedArray:
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.chunked_array(chunks, pa.string())
