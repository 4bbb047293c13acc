"""A spreadsheet's last row of totals, which would pass for an example."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa

from raysl.io.formats.base import Opened
from raysl.schema import columns
from raysl.schema.cells import BadCell, count, is_text, looks_numeric

_WORD = re.compile(r"\s*(?:grand |sub)?(totals?|sum|summe|gesamt|average)\s*:?\s*", re.I)


def totals_word(opened: Opened, last: pa.Table) -> str | None:
    """The first word of the file's last row, if the row's values show it to be a totals row."""
    for at, column in enumerate(last.columns[:2]):
        cell = column[-1].as_py() if is_text(column.type) else None
        if cell and (word := _WORD.fullmatch(cell)) and last.num_columns > 1:
            return cell if _adds_up(opened, at, word[1].lower() == "average") else None
    return None


def _adds_up(opened: Opened, heading: int, is_mean: bool) -> bool:
    """Whether most of the row's cells are the sums or the means of those above them."""
    cells: dict[int, list[pa.ChunkedArray]] = {}
    for table in filter(len, opened.batches(())):  # a second reading, which few files need
        for at, column in enumerate(table.columns):
            cells.setdefault(at, []).extend(opened.notation.clean(column).chunks)
    whole = {at: pa.chunked_array(chunks, pa.string()) for at, chunks in cells.items()}
    words = whole.pop(heading)
    if len(words) < 3 or words.index(words[-1]).as_py() < len(words) - 1:
        return False
    if count(looks_numeric(words[:-1])) == len(words) - 1:
        return True  # a word below numbers
    filled = {at: column for at, column in whole.items() if column[-1].is_valid}
    agreeing = 0
    for at, column in filled.items():
        with suppress(BadCell):
            numbers = opened.notation.numbers(column, opened.names[at])
            *above, value = columns.to_numpy(numbers.drop_null(), "number")
            if len(above) > 1:
                mean = np.mean(above)
                # A mean is shown rounded, and a sum may be of values that are.
                digits = len(f"{value:.10f}".rstrip("0").partition(".")[2])
                slack = 0.5 * 10.0**-digits if digits or abs(value) >= 100 else 0
                expected = mean if is_mean else mean * len(above)
                agreeing += bool(np.isclose(value, expected, rtol=1e-3, atol=slack))
    return 2 * agreeing >= len(filled) and (agreeing > 0 or not is_mean)
