"""CSV and its relatives.

Arrow parses the file a block at a time. From the first block that it cannot vouch for, such as
one with a ragged row or a line break in a cell, Python's `csv` module takes over.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from raysl.core.limits import LIMITS, check_limit
from raysl.io.csv_writer import unguard
from raysl.io.formats import header as headers
from raysl.io.formats import skips
from raysl.io.formats.base import Opened, Record, Source, by_line, text_batches, text_table
from raysl.schema.cells import MISSING_NUMBER, Notation, count, looks_numeric

BLOCK_BYTES = 2**25
TEXT_COLUMN = "text"
MARKS = ("\t", ";", "|", ",", " ")  # the first wins a tie, as 1,5;2,5 needs
_SAMPLE_ROWS, _SAMPLE_CELLS = 200, 20_000
_NULLS = sorted({f(w) for w in MISSING_NUMBER for f in (str.lower, str.upper, str.title)})
_GAP = re.compile(r'("[^"]*")|[ \t]+')


def read(source: Source) -> Opened:
    lines = source.head_lines
    if lines and ("\0" in lines[0] or sum(line.count("\0") for line in lines[:20]) > 20):
        raise source.error("it is neither text nor in a known format. See --read format.")
    if lines and lines[0].startswith("```"):
        raise source.error("it is inside a Markdown fence. Remove both lines of ```.", 1)
    declared = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None  # as Excel allows
    lines = ["\n", *lines[1:]] if declared else lines
    delimiter = declared[1] if declared else _choose_delimiter(lines, source)
    quote = source.options.quote or _choose_quote(lines, delimiter)
    records = _sample(lines, delimiter, quote)
    check_limit("columns", max((len(cells) for _, cells in records), default=0) - 2, source)
    header = headers.find(records, source)
    padded = delimiter == " " or any(f'{delimiter} "' in line for line in lines)
    table = _Table(source, delimiter, quote, header, padded)
    width = len(header.names)
    body = [cells for line, cells in records if line > header.last_line and len(cells) == width]
    sample = text_table(body, width)
    table.notation.survey(sample.columns)
    notes = header.notes  # reading the rows adds those that it skips
    if quote == "'" and not source.options.quote:
        notes.append("Apostrophes were read as quotes (see --read quote).")
    names = unguard(pa.array(header.names)).to_pylist()
    locate = by_line(table.rows)
    return Opened(names, table.batches, table.notation, locate, header.present, sample, notes=notes)


def _records(lines: Iterable[str], delimiter: str, quote: str, strict: bool) -> Iterator[Record]:
    """The rows, each with its last line. A `csv.Error` gives its first."""
    csv.field_size_limit(max(csv.field_size_limit(), LIMITS["cell"][0]))
    if delimiter == " ":
        lines = (_GAP.sub(lambda m: m[1] or " ", line.strip()) for line in lines)
    if quote == "'":  # Weka writes \' where others double the quote
        lines = (line.replace("\\'", "''") for line in lines)
    reader = csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict
    )
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            yield line, skips.QUOTED_BLANK if cells == [""] else cells
    except csv.Error as error:
        raise csv.Error(line + 1, "field limit" in str(error)) from None


def _choose_quote(lines: list[str], delimiter: str) -> str:
    """Apostrophes are quotes if each one that opens a cell also closes it, and no " does."""
    text, gap = "".join(lines), re.escape(delimiter)
    start = rf"(?:^|(?<={gap})) *"
    if re.search(f'{start}"', text, re.M):
        return '"'
    rest, quoted = re.subn(rf"{start}'(?:\\'|''|[^'\n])*+' *(?={gap}|$)", "", text, flags=re.M)
    return "'" if quoted >= 3 and not re.search(f"{start}'", rest, re.M) else '"'


def _sample(lines: list[str], delimiter: str, quote: str = '"') -> list[Record]:
    records, cells = [], 0
    every = _records(lines, delimiter, quote, strict=False)
    for record in islice((one for one in every if not skips.is_blank(one[1])), _SAMPLE_ROWS):
        records.append(record)
        cells += len(record[1])
        if cells > _SAMPLE_CELLS and len(records) >= 20:
            break
    return records


def _choose_delimiter(lines: list[str], source: Source) -> str:
    """The one that reveals the expected names, and gives the most rows the same width."""
    given = source.options.delimiter
    if given and (source.layout is None or any(given in line for line in lines[:2])):
        return given

    def merit(delimiter: str) -> tuple[int, float]:
        quote = source.options.quote or _choose_quote(lines[:100], delimiter)
        rows = [cells for _, cells in _sample(lines[:100], delimiter, quote)]
        width = headers.usual_width(rows)
        share = sum(len(row) == width for row in rows) / max(1, len(rows))
        if width == 1 or share < 0.5:
            share = 0.5 * (delimiter == ",")  # a single column, or a faulty file
        elif delimiter == " " and any(cell[-1:] in (",", ";") for cell in rows[-1][:-1]):
            share /= 2  # the spaces only follow the delimiter
        wide = (row for row in rows[:50] if 2 * len(row) > width or delimiter == ",")
        return max((headers.names_found(row, source) for row in wide), default=0), share

    marks = [mark for mark in MARKS if splits(lines, mark, source, 0)]
    top = next((line.strip().strip('"') for line in lines if line.strip()), "")
    if not marks and (top.lower() == TEXT_COLUMN or headers.names_found([top], source)):
        return "\t"  # one column, whose commas are punctuation
    return max((mark for mark in MARKS if mark in (*marks, ",")), key=merit)


def splits(lines: list[str], delimiter: str, source: Source, least_share: float) -> bool:
    """Whether a mark separates cells, and is not the spacing or punctuation of sentences."""
    text = "".join(lines := lines[:100])
    if delimiter not in text:
        return False
    quote = source.options.quote or _choose_quote(lines, delimiter)
    rows = [cells for _, cells in _sample(lines, delimiter, quote)]
    width = headers.usual_width(rows)
    full = [row for row in rows if len(row) == width > 1]
    is_regular = 2 * len(full) >= len(rows) > 0
    named = rows[:50] if delimiter != " " else full[:1] * is_regular
    if any(len(row) > 1 and headers.names_found(row, source) for row in named):
        return True
    if len(full) < least_share * len(rows):
        return False
    if delimiter != " " and 2 * text.count(f"{delimiter} ") < text.count(delimiter):
        return True
    if not is_regular:
        return False
    if source.layout.n_needed > 1 if source.layout else any(map(str.isdecimal, source.names)):
        return True
    cells = pa.array([cell.strip(",; ") for row in full for cell in row])
    if 3 * count(looks_numeric(cells)) >= len(cells):
        return True
    # Names are short and stand first, and none of them recurs in its column.
    return full[0] is rows[0] and all(
        top.count(" ") < 3 and top not in below for top, *below in zip(*full, strict=True)
    )


@dataclass
class _Table:
    source: Source
    delimiter: str
    quote: str
    header: headers.Header
    padded: bool  # spaces that Arrow would take for content

    def __post_init__(self) -> None:
        self.notation = Notation(self.source.options, points_may_group=self.delimiter == ";")

    def rows(self) -> Iterator[Record]:
        with self.source.text() as file:
            skipped = self.header.last_line
            lines = (
                line if at >= skipped else "\n" for at, line in enumerate(self.source.lines(file))
            )
            try:
                records = _records(lines, self.delimiter, self.quote, strict=True)
                yield from headers.rows_below(records, self.header, self.source)
            except csv.Error as error:
                problem = "a quote is not closed, or text follows its end. Correct the cell."
                if error.args[1]:
                    problem = (
                        f"a cell is past the limit of {LIMITS['cell'][0]:,} characters. Shorten "
                        "it, or close its quote if it opens one."
                    )
                elif self.quote == "'":
                    problem += " If apostrophes are no quotes here, pass --read quote=double."
                raise self.source.error(problem, error.args[0]) from None

    def batches(self, numbers: Collection[int]) -> Iterator[pa.Table]:
        done = empty = 0
        if not self.padded and self.quote == '"':
            for block in self._blocks():
                table, skipped = self._parse(block, numbers)
                if table is None:
                    break
                done, empty = done + len(table), empty + skipped
                yield _unguarded(table)
            else:
                skips.note(self.header.notes, empty, skips.EMPTY_ROWS)
                return
        rest = islice(self.rows(), done, None)
        yield from map(_unguarded, text_batches(rest, len(self.header.names)))

    def _blocks(self) -> Iterator[pa.Buffer]:
        """The rows as UTF-8, in blocks of whole lines. A block lasts until the next is read."""
        head = self.source.head
        plain = self.source.encoding in ("utf-8", "utf-8-sig")
        if not plain or head[:-1].count(b"\r") != head.count(b"\r\n"):
            with self.source.text() as text:
                for _ in range(self.header.last_line):
                    text.readline()
                while block := text.read(BLOCK_BYTES) + text.readline(LIMITS["line"][0]):
                    yield pa.py_buffer(block.encode())
            return
        with self.source.binary() as file:
            for _ in range(self.header.last_line):
                file.readline()
            room = pa.allocate_buffer(BLOCK_BYTES + 2**16)
            view = memoryview(room).cast("B")
            while size := file.readinto(view[:BLOCK_BYTES]):  # type: ignore[attr-defined]
                tail = file.readline(LIMITS["line"][0])
                if size + len(tail) > len(view):
                    yield pa.py_buffer(bytes(view[:size]) + tail)
                else:
                    view[size : size + len(tail)] = tail
                    yield room[: size + len(tail)]

    def _parse(self, block: pa.Buffer, numbers: Collection[int]) -> tuple[pa.Table | None, int]:
        """The rows (None if Arrow may differ from the `csv` module), and how many were empty."""
        mark = self.notation.decimal or self.source.options.decimal
        if (mark is None and self.notation.points_may_group) or mark == self.delimiter:
            numbers = ()
        names = list(map(str, range(len(self.header.names))))
        types = {name: pa.float64() if int(name) in numbers else pa.string() for name in names}
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=max(2**20, len(names) << 11)
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, ignore_empty_lines=len(names) > 1
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types, null_values=_NULLS, decimal_point=mark or "."
                ),
            )
        except pa.ArrowInvalid:
            return self._parse(block, ()) if numbers else (None, 0)
        texts = [column for column in table.columns if column.type == pa.string()]
        if any(map(_has_quoting_left, texts)):
            return None, 0
        if any(c.null_count == 0 for c in table.columns if c.type != pa.string()):
            return table, 0
        empty = pa.chunked_array([pa.repeat(True, len(table))])
        for column in table.columns:
            is_text = column.type == pa.string()
            blank = (
                pc.equal(pc.utf8_trim(column, " \t\x1a\xa0"), "") if is_text else column.is_null()
            )
            if not count(empty := pc.and_(empty, blank)):
                return table, 0
        # Only as text can an empty row be told from a row of missing values.
        if numbers:
            return self._parse(block, ())
        return table.filter(pc.invert(empty)) if len(names) > 1 else None, count(empty)


def _content(column: pa.ChunkedArray) -> Iterator[bytes]:
    return (data.to_pybytes() for chunk in column.chunks if (data := chunk.buffers()[2]))


def _has_quoting_left(column: pa.ChunkedArray) -> bool:
    """Whether a cell holds a line break, which may be an open quote, or a quote after spaces."""
    if not any(b"\n" in data or b' "' in data for data in _content(column)):
        return False
    return bool(count(pc.match_substring_regex(column, '\n|^ +"')))


def _unguarded(table: pa.Table) -> pa.Table:
    for j, column in enumerate(table.columns):
        if column.type == pa.string() and any(b"'" in data for data in _content(column)):
            table = table.set_column(j, str(j), unguard(column))
    return table
