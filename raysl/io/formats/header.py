"""Where the table starts among the first rows of a text file or sheet, and its column names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from raysl.io.formats import skips
from raysl.io.formats.base import Record, Source
from raysl.schema.cells import BOOLEANS, MISSING_NUMBER, looks_numeric
from raysl.schema.dates import looks_dated
from raysl.schema.names import RESERVED_PREFIX, name_key

_TITLE_ROWS = 50
_RULE = re.compile(r"[-=_\s]{2,}")  # dashes that underline the names


@dataclass(frozen=True)
class Header:
    names: list[str]
    present: bool
    last_line: int  # the rows begin after it
    notes: list[str]


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def is_comment(cells: Sequence[str]) -> bool:
    return cells[0].lstrip().startswith("#")


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """The commonest number of cells a row: the larger, among equals."""
    counts = Counter(len(row) for row in rows if not is_comment(row)) or {1: 0}
    return max(counts, key=lambda width: (width > 1, counts[width], width))


def names_found(cells: Sequence[str], source: Source) -> int:
    """How many of the expected names a row holds. Numbers prove nothing: values are numbers."""
    keys = {name_key(name) for name in source.names if not name.strip().isdecimal()}
    return len(keys.intersection(name_key(cell.lstrip("#")) for cell in cells))


def find(records: list[Record], source: Source) -> Header:
    """``records`` are the first rows that are not empty."""
    skip = source.options.skip if source.layout is None else None
    records = [record for record in records if record[0] > (skip or 0)]
    if not records:
        raise source.error("it holds no table.")
    rows = [cells for _, cells in records]
    width = usual_width(rows)
    start = 0 if skip is not None else _start(rows, width, source)
    present = _is_header(rows[start], rows[start + 1 :], source, records[start][0])
    if present:
        names = _names(rows[start], rows[start + 1 :])
    else:
        while start and len(rows[start - 1]) == width and not _is_title(rows[start - 1]):
            start -= 1  # rows with many cells missing
        names = [str(j + 1) for j in range(width)]
    notes = []
    if start:
        notes.append(f"Skipped the text above line {records[start][0]}: {rows[0][0][:40]!r}.")
    if not present:
        notes.append("No header was found, so columns go by number (see --read header).")
        return Header(names, False, records[start][0] - 1, notes)
    if start + 1 < len(rows) and _RULE.fullmatch("".join(rows[start + 1])):
        start += 1
    return Header(names, True, records[start][0], notes)


def _is_title(cells: Sequence[str]) -> bool:
    return is_comment(cells) or (filled(cells) == 1 and " " in cells[0].strip())


def _start(rows: list[list[str]], width: int, source: Source) -> int:
    """The row with the expected names, or else the first that is about as full as the rest."""
    fills = sorted(map(filled, rows))
    full = [
        at
        for at, row in enumerate(rows[:_TITLE_ROWS])
        if 2 * filled(row) > fills[len(fills) // 2] - (row[0].strip() == "")
        and len(row) >= width - 1
    ]
    found = [names_found(row, source) for row in rows[:_TITLE_ROWS]]
    named = [at for at, n in enumerate(found) if n == max(found) > 0]
    if named:
        return next((at for at in named if at in full), named[-1])
    return next((at for at in full if not is_comment(rows[at])), 0)


def _is_header(first: list[str], body: list[list[str]], source: Source, line: int) -> bool:
    layout, option = source.layout, source.options.header
    if option is not None and layout is None:
        return option
    keys = [name_key(cell) for cell in first]
    if names_found(first, source) or any(key.startswith(RESERVED_PREFIX) for key in keys):
        return True
    if layout and layout.has_header and {*map(name_key, layout.names or "?")} <= {*keys}:
        return True
    is_labeled = layout is not None and layout.target in source.names
    if is_labeled and sorted(keys) == sorted(map(name_key, source.names)):
        return True  # a query for a model whose columns are named by their numbers
    if option is not False and _counts_up(first, body[:50]):
        return True
    columns = list(zip(*(row for row in body[:50] if len(row) == len(first)), strict=True))
    pairs = list(zip(first, columns, strict=False))
    shapes = [_shapes([top, *column]) for top, column in pairs[:: 1 + len(pairs) // 100]]
    tops = [s[0] for s in shapes if s[1:].count("value") > s[1:].count("word")]
    words, values = tops.count("word"), tops.count("value")
    if not tops and "value" not in _shapes(first):
        # All is text. A name does not recur among its column's values.
        recurs = any(top in column for top, column in pairs)
        return not recurs if option is None else option
    if words and values and option is None:
        raise source.error(
            "it mixes words and numbers, so it may be a header or a faulty row. Pass "
            "--read header=yes or --read header=no.",
            line,
        )
    if option is not None and not (words and not values):
        return option and bool(words or (layout and layout.names is None))
    counted = [key for key in keys if key] == list(map(str, range(filled(first))))
    return bool(words) or (counted and len(first) > 2)  # pandas numbers unnamed columns from 0


def _counts_up(first: list[str], body: list[list[str]]) -> bool:
    """Whether a row is names such as years, wavelengths or 0, 1, 2, unlike the rows below it."""
    places = [at for at, cell in enumerate(first) if re.fullmatch(r" *\d+(\.\d+)? *", cell)]

    def steps(row: list[str]) -> set[float]:
        try:
            return {float(row[b]) - float(row[a]) for a, b in pairwise(places)}
        except (ValueError, IndexError):
            return set()

    def is_ordered(gaps: set[float]) -> bool:
        return bool(gaps) and (min(gaps) > 0 or max(gaps) < 0)

    if not is_ordered(gaps := steps(first)) or len(body) < 3:
        return False
    if len(places) >= 10 and not any(is_ordered(steps(row)) for row in body):
        return True
    if len(gaps) > 1 or not all(first[at].strip().isdecimal() for at in places):
        return False
    below = [row[at] for row in body if len(row) == len(first) for at in places]
    fractions = sum(bool(re.search(r"[.,]\d*[1-9]", cell)) for cell in below)
    if 2 * fractions > len(below):
        return len(places) >= 3 or (len(places) == 2 and gaps == {1})
    return len(places) >= 5 and gaps not in map(steps, body)


def _shapes(cells: Sequence[str]) -> list[str]:
    words = [cell.strip().lower() for cell in cells]
    text = pa.array(words, pa.string())
    is_value = pc.or_(looks_numeric(text), looks_dated(text)).to_pylist()
    return [
        "missing" if word in MISSING_NUMBER else "value" if value or word in BOOLEANS else "word"
        for word, value in zip(words, is_value, strict=True)
    ]


def _names(header: list[str], body: list[list[str]]) -> list[str]:
    names = [name.strip() for name in header]
    width = usual_width(body) if body else len(names)
    if is_comment(names) and (names[0] != "#" or len(names) > width):  # as numpy.savetxt writes
        names = [*filter(None, [names[0].lstrip("# ")]), *names[1:]]
    if width == len(names) + 1 and any(row[-1].strip() for row in body if len(row) == width):
        wider = sum(len(row) == width for row in body)
        return ["", *names] if wider == len(body) else names  # R's row names have no heading
    while len(names) > width and not names[-1]:
        names.pop()
    if not any(filled(row[len(names) :]) for row in body):
        names += [""] * (width - len(names))
    return names


def rows_below(records: Iterable[Record], header: Header, source: Source) -> Iterator[Record]:
    """The table's rows, each with a cell for every column."""
    width = len(header.names)
    needed = max((j + 1 for j, name in enumerate(header.names) if name), default=width)
    records = (record for record in records if record[0] > header.last_line)
    if width == 1:
        records = skips.one_column(records, source, header.notes)
    empty = comments = 0
    for line, cells in records:
        if width > 1 and skips.is_blank(cells):
            empty += len(cells) > 1  # a line without a delimiter is no row
            continue
        if len(cells) != width:
            if is_comment(cells) and width > 1:
                comments += 1
                continue
            if len(cells) < needed or filled(cells[width:]):
                shown = " | ".join(cells)[:60]
                cure = "Quote any cell that holds the delimiter" if len(cells) > width else None
                raise source.error(
                    f"it has {len(cells)} cell{'s' * (len(cells) > 1)} ({shown!r}), but the table "
                    f"has {needed} columns. {cure or 'Complete the row or remove it'}, or see "
                    "--read delimiter and --read skip.",
                    line,
                )
            cells = (cells + [""] * width)[:width]
        yield line, cells
    skips.note(header.notes, empty, skips.EMPTY_ROWS)
    skips.note(header.notes, comments, "comment line{s}")
