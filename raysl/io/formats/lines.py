"""One text a line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from raysl.io.formats import delimited, header, skips
from raysl.io.formats.base import Opened, Record, Source, by_line, text_batches
from raysl.schema.cells import Notation

_TABLE_NAME = re.compile(r"\.(csv|tsv)(\.\w{2,4})?$", re.I)
_WORDS = re.compile(r"[^\W\d]\S*\s+\S*[^\W\d]|[\u0e00-\u0e7f\u3040-\u9fff]{4}")


def read(source: Source) -> Opened:
    notes = ["It was read as one text a line (see --read format)."]

    def rows() -> Iterator[Record]:
        with source.text() as file:
            lines = enumerate(source.lines(file), 1)
            records = ((at, [text.rstrip("\n\x1a")]) for at, text in lines)
            yield from skips.one_column(records, source, notes)

    name = _column(source, "text") or _column(source, "category") or delimited.TEXT_COLUMN
    notation, locate = Notation(source.options), by_line(rows)
    return Opened([name], lambda _: text_batches(rows(), 1), notation, locate, notes=notes)


def _column(source: Source, kind: str) -> str | None:
    """The layout's only column of a kind."""
    columns = source.layout.columns() if source.layout else []
    names = [name for name, found, _ in columns if found == kind]
    return names[0] if len(names) == 1 else None


def is_lines(source: Source) -> bool:
    """Whether a text file is no table: it names no column, and nothing splits its sentences."""
    options, layout = source.options, source.layout
    texts = [text for line in source.head_lines[:100] if (text := line.strip())]
    if not texts or "\0" in texts[0]:
        return False
    if options.format == "lines":
        return not header.names_found(re.split(r"[,;\t|]", texts[0].replace('"', "")), source)
    # Only its name tells a table of one column, under a heading of several words, from texts.
    if _TABLE_NAME.search(source.location.name) or options.header or options.delimiter:
        return False
    top = texts[0].strip('"')
    if top.lower() == delimited.TEXT_COLUMN or header.names_found([top], source):
        return False
    is_prose = 2 * sum(bool(_WORDS.search(text[:300])) for text in texts) > len(texts)
    if not (is_prose or _column(source, "text")) or (layout and layout.n_needed > 1):
        return False
    if any(delimited.splits(source.head_lines, mark, source, 0.75) for mark in delimited.MARKS):
        return False
    if is_prose and options.header is None and re.fullmatch(r"[\w.-]+", top, re.A):
        raise source.error(
            f"its first line, {top[:40]!r}, may be a heading or a text. Pass --read header=yes, "
            "or --read format=lines if every line is a text."
        )
    return True
