"""Excel workbooks."""

from __future__ import annotations

import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time
from itertools import islice, zip_longest
from typing import Any

import pyarrow as pa

from raysl.core.errors import suggest
from raysl.core.limits import check_limit
from raysl.io.formats import header as headers
from raysl.io.formats.base import Opened, Record, Source, by_line, text_batches, text_table
from raysl.schema.cells import Notation
from raysl.schema.names import name_key


def read(source: Source) -> Opened:
    try:
        import openpyxl
    except ImportError:
        raise source.error("reading Excel files needs: pip install 'raysl[excel]'") from None
    # On a damaged workbook openpyxl raises whatever its parsers happen to.
    with source.errors(Exception), source.seekable() as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
        unpacked = sum(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        check_limit("workbook_bytes", unpacked, source)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheet, notes = _choose_sheet(book.worksheets, source)
        records = list(_records(sheet))
    # Cells that hold numbers as text tell the decimal mark, which the others then follow.
    notation = Notation(source.options)
    texts = zip_longest(*(cells for _, cells in records[:200]))
    notation.survey(
        [pa.array([c for c in column if type(c) is str], pa.string()) for column in texts]
    )
    mark = notation.decimal or source.options.decimal or "."
    records = [
        (line, [c if type(c) is str else repr(c).replace(".", mark) for c in cells])
        for line, cells in records
    ]
    notation.decimal = mark if mark == "," else notation.decimal
    used = [j for _, cells in records for j in (_first_filled(cells), len(cells) - 1)]
    left, right = min(used, default=0), max(used, default=0) + 1
    records = [(line, (cells + [""] * right)[left:right]) for line, cells in records]
    header = headers.find(records[:200], source)
    width = len(header.names)
    rows = list(headers.rows_below(_with_gaps(records, width), header, source))
    return Opened(
        header.names,
        lambda numbers: text_batches(rows, width),
        notation,
        by_line(lambda: rows, f"sheet {sheet.title!r}, row"),
        header.present,
        text_table([cells for _, cells in rows[:200]], width),
        notes=notes + header.notes,
    )


def _with_gaps(records: list[Record], width: int) -> Iterator[Record]:
    """With the empty rows between the others."""
    last = 0
    for line, cells in records:
        yield from ((at, [""] * width) for at in range(last + 1, line))
        yield line, cells
        last = line


def _first_filled(cells: list[str]) -> int:
    return next(j for j, cell in enumerate(cells) if cell.strip())


def _choose_sheet(sheets: list[Any], source: Source) -> tuple[Any, list[str]]:
    """The sheet asked for, or the first that has the expected columns."""
    if (wanted := source.options.sheet) is not None:
        named = [sheet for sheet in sheets if name_key(sheet.title) == name_key(wanted)]
        named += [sheet for at, sheet in enumerate(sheets, 1) if str(at) == wanted]
        if named:
            return named[0], []
        if source.layout is None:
            titles = [sheet.title for sheet in sheets]
            raise source.error(f"it has no sheet {wanted!r}. {suggest(wanted, titles)}")
    heads = [(sheet, head) for sheet in sheets if (head := list(islice(_records(sheet), 50)))]
    if not heads:
        raise source.error("its sheets are empty.")

    def merit(item: tuple[Any, list[Record]]) -> tuple[int, bool]:
        sheet, head = item
        found = max(headers.names_found([*map(str, cells)], source) for _, cells in head)
        return found, sheet.sheet_state == "visible"

    sheet = max(heads, key=merit)[0]
    note = f"Of {len(heads)} sheets with content, {sheet.title!r} was read (see --read sheet)."
    return sheet, [note] * (len(heads) > 1)


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # the stated size may be too small, or a million empty rows
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = [_content(cell) for cell in row]
        while cells and not str(cells[-1]).strip():
            cells.pop()
        if cells:
            yield line, cells


def _content(cell: Any) -> str | float:
    """A cell as text, unless its spelling depends on the decimal mark."""
    value = cell.value
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if type(value) is int and set(cell.number_format) == {"0"}:
        return f"{value:0{len(cell.number_format)}}"  # leading zeros that only the format holds
    return "" if value is None else value if type(value) is float else str(value)
