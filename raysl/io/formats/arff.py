"""Weka's ARFF, dense or sparse, and KEEL's dialect of it.

SciPy's reader refuses text attributes, sparse rows and KEEL's headers, and names no lines.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from raysl.io.formats.base import Opened, Record, Source, by_line, text_batches
from raysl.schema.cells import Notation
from raysl.schema.names import name_key

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(.*)")
_CELL = re.compile(rf"""\s*({_QUOTED}|(?!['"\s])[^,\t]*?|) *(,|\t+|$)""")
_ENTRY = re.compile(rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,]*?)\s*(?:,|$)")
_UNTIL_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=[^\s,])%)*")
_TYPES = re.compile(r"numeric|real|integer|string|date", re.I)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass
class _Header:
    names: list[str] = field(default_factory=list)
    nominal: dict[str, str] = field(default_factory=dict)  # with the first of its values
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    last_line: int = 0


def read(source: Source) -> Opened:
    header = _read_header(source)
    width = len(header.names)
    omitted = [header.nominal.get(name, "0") for name in header.names]

    def rows() -> Iterator[Record]:
        for line, text in _lines(source, header.last_line):
            cells = _sparse_row(text, omitted) if text[0] == "{" else _cells(text)
            if cells is not None and len(cells) == 1 < width:
                cells = text.split()
            if cells is None or len(cells) != width:
                problem = f"{text[:60]!r} is not a row of the {width} declared attributes."
                raise source.error(problem, line)
            yield line, ["" if cell == "?" else cell for cell in cells]

    used = {name_key(name) for name in header.inputs + header.outputs}
    return Opened(
        header.names,
        lambda numbers: text_batches(rows(), width),
        Notation(source.options, decimal="."),
        by_line(rows),
        categorical=set(header.nominal),
        ignored=[name for name in header.names if header.inputs and name_key(name) not in used],
        target=header.outputs[0] if len(header.outputs) == 1 else None,
    )


def _lines(source: Source, skip: int = 0) -> Iterator[tuple[int, str]]:
    with source.text() as file:
        for line, text in islice(enumerate(source.lines(file), 1), skip, None):
            if "%" in text and (code := _UNTIL_COMMENT.match(text)):
                text = code[0]
            if text := text.strip():
                yield line, text


def _read_header(source: Source) -> _Header:
    header, listing = _Header(), False
    for line, text in _lines(source):
        if listing:  # a long list of values runs over several lines
            listing = "}" not in text
            continue
        word, rest = [*text.split(None, 1), ""][:2]
        word = word.lower()
        if word == "@data" and header.names:
            header.last_line = line
            return header
        if word in ("@input", "@inputs", "@output", "@outputs"):
            (header.inputs if "in" in word else header.outputs).extend(_cells(rest) or ())
        elif word == "@attribute" and (match := _ATTRIBUTE.match(rest)):
            name, type = _unquote(match[1]), match[2]
            header.names.append(name)
            if type.startswith("{"):
                header.nominal[name] = (_cells(type[1:].rstrip("}")) or [""])[0]
                listing = "}" not in type
            elif not _TYPES.match(type):
                raise source.error(f"attribute {name!r} has the unknown type {type[:30]!r}.", line)
        elif word != "@relation":
            raise source.error(f"expected @attribute or @data, not {text[:40]!r}.", line)
    raise source.error("it has no @data line.")


def _unquote(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"":
        return cell
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])


def _cells(text: str) -> list[str] | None:
    if not any(mark in text for mark in "'\"\t"):
        return [cell.strip() for cell in text.split(",")]
    text, cells, at = re.sub(r"\t+,", ",", text), [], 0
    while match := _CELL.match(text, at):
        cells.append(_unquote(match[1]))
        if not match[2]:
            return cells
        at = match.end()
    return None


def _sparse_row(text: str, omitted: list[str]) -> list[str] | None:
    if not text.endswith("}"):
        return None
    cells, body, at = list(omitted), text[1:-1].strip(), 0
    while at < len(body):
        match = _ENTRY.match(body, at)
        if not match or int(match[1]) >= len(cells):
            return None
        cells[int(match[1])], at = _unquote(match[2]), match.end()
    return cells
