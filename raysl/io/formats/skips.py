"""Which empty lines are rows, and the notes that account for the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from raysl.io.formats.base import Record, Source

EMPTY_ROWS = "empty row{s}"
QUOTED_BLANK = [""]  # known by its identity: a pair of quotes is a row wherever it stands
BLANKS = " \t\n\x1a\xa0"


def is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(BLANKS)


def note(notes: list[str], count: int, what: str) -> None:
    """Add a note once, however often the file is read."""
    text = f"Skipped {count:,} {what.format(s='s' * (count > 1))}."
    if count and text not in notes:
        notes.append(text)


def one_column(records: Iterable[Record], source: Source, notes: list[str]) -> Iterator[Record]:
    """In a single column an empty line is an empty value, unless no row follows it."""
    step = 2 if b"\r\r\n" in source.head else 1  # Windows may double each line's end
    waiting = range(0)
    for line, cells in records:
        if is_blank(cells) and cells is not QUOTED_BLANK:
            waiting = range(waiting.start if waiting else line, line + 1)
            continue
        yield from ((at, [""]) for at in waiting[step - 1 :: step])
        waiting = range(0)
        yield line, cells
    note(notes, len(waiting) // step, "empty line{s} at the end")
