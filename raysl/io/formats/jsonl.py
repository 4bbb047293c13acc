"""JSON Lines, and a JSON list of records.

Arrow's reader rounds long ids and refuses a column that mixes numbers with words such as "NA",
so values are read as they are spelled, and typed like the cells of a CSV file.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from raysl.io.formats import label_studio
from raysl.io.formats.base import BATCH_CELLS, Opened, Source, by_line, text_table
from raysl.io.formats.records import DECODER, cells_of
from raysl.schema.cells import Notation


def read(source: Source) -> Opened:
    is_list = source.head_lines and "".join(source.head_lines[:20]).lstrip().startswith("[")

    if is_list and b'"annotations"' in source.head:
        with source.text() as file:
            records = _decode(file.read(), source, 1)
        if all(isinstance(task, dict) and label_studio.is_export(task) for task in records):
            return label_studio.from_records(source, Notation(source.options), records)

    def rows() -> Iterator[tuple[int, dict[str, Any]]]:
        with source.text() as file:
            if is_list:
                values: Any = enumerate(_decode(file.read(), source, 1), 1)
            else:
                lines = (item for item in enumerate(source.lines(file), 1) if item[1].strip())
                values = ((at, _decode(text, source, at)) for at, text in lines)
            for at, value in values:
                if not isinstance(value, dict):
                    problem = "expected an object with a key for each column."
                    raise source.error(problem, None if is_list else at)
                yield at, cells_of(value, source.target)

    # A key may be left out where its value is missing, so any row may bring a new column.
    seen: dict[str, Any] = {}
    for count, (_, row) in enumerate(rows()):
        seen.update(row)
        if count >= 1000 and source.layout and seen.keys() >= set(source.names):
            break
    names = list(seen)
    if not names:
        raise source.error("it holds no table.")

    def batches(numbers: Collection[int]) -> Iterator[pa.Table]:
        records = rows()
        while block := list(islice(records, max(1, BATCH_CELLS // len(names)))):
            yield text_table([list(map(row.get, names)) for _, row in block], len(names))

    locate = by_line(rows, "record" if is_list else "line")
    return Opened(names, batches, Notation(source.options), locate)


def _decode(text: str, source: Source, line: int) -> Any:
    try:
        return DECODER.decode(text.strip("\x1a"))
    except json.JSONDecodeError as error:
        line += error.lineno - 1 if "\n" in text.strip() else 0
        problem = f"it is not valid JSON ({error.msg}). Expected a record a line, or a list."
        raise source.error(problem, line) from None
    except RecursionError:
        raise source.error("it is nested too deeply.", line) from None
