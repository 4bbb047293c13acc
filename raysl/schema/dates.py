"""Dates as people write them. The order of day and month is never guessed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(,?[ T]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d(:?\d\d)?)?)?"
_SHAPES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d",
    r"\d\d[-.]\d\d[-.]\d\d",
    rf"\d\d?(st|nd|rd|th|\.)?[- ]{_MONTH},?[- ]\d\d(\d\d)?",
    rf"{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}}",
)
_DATE = rf"(?i)^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({'|'.join(_SHAPES)}){_TIME}$"
_YEAR, _NUMBER = r"(19|20)\d\d", r"(0[1-9]|1[0-2])"
_WHOLE_MONTH = rf"^({_YEAR}[-/]{_NUMBER}|{_NUMBER}/{_YEAR}|{_MONTH}[- ]{_YEAR})$"
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
_SHORT_YEAR = re.compile(rf"(?i)(\d\S*[- ]{_MONTH},?[- ])(\d\d)(?![\d:])")


def looks_dated(text: pa.Array, months: bool = False) -> pa.Array:
    return pc.match_substring_regex(text, f"{_DATE}|{_WHOLE_MONTH}" if months else _DATE)


def evident_order(cells: Iterable[str]) -> str | None:
    """``"dmy"`` or ``"mdy"``, if a cell such as 25/12/2024 shows it."""
    dotted = False
    for match in filter(None, map(_DAY_AND_MONTH.match, cells)):
        one, two = int(match[1]), int(match[3])
        if (one > 12) != (two > 12):
            return "dmy" if one > 12 else "mdy"
        dotted |= match[2] == "."
    return "dmy" if dotted else None  # nobody puts the month first between dots


def parse(cell: str, order: str | None) -> datetime:
    """The moment, in UTC if it has a zone. A ValueError says what is wrong with the cell."""
    if re.match(_WHOLE_MONTH, cell, re.I):
        return _moment(cell)
    if not re.match(_DATE, cell):
        raise ValueError("is not a date, as the column's other values are. Correct or empty it.")
    if match := _DAY_AND_MONTH.match(cell):
        one, two, year = int(match[1]), int(match[3]), int(match[4])
        if order is None and one != two:
            raise ValueError(
                "may have the day or the month first. Pass --read dates=dmy or --read dates=mdy "
                "(in Python, convert the column to dates)."
            )
        year = _full_year(year) if len(match[4]) == 2 else year
        day, month = (one, two) if order == "dmy" else (two, one)
        cell = f"{year:04}-{month:02}-{day:02}{cell[match.end() :]}"
    else:
        cell = _SHORT_YEAR.sub(lambda found: f"{found[1]}{_full_year(int(found[3]))}", cell)
    try:
        moment = _moment(cell)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        hint = f" in the order {order} of the column's other values" if match and order else ""
        raise ValueError(f"is not a valid date{hint}. Correct or empty it.") from None


def _full_year(year: int) -> int:
    """As POSIX has it. dateutil's century would depend on today's date."""
    return year + (2000 if year < 69 else 1900)


def _moment(cell: str) -> datetime:
    try:
        return datetime.fromisoformat(cell)
    except ValueError:
        from dateutil import parser

        if re.match(r"\d{4}\D(1[3-9]|[2-9]\d)", cell):  # dateutil would swap month and day
            raise
        return parser.parse(cell, default=datetime(2000, 1, 1))  # not today's day
