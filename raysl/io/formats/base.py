"""What a format's reader is given, and what it returns."""

from __future__ import annotations

import codecs
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

import chardet
import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.limits import LIMITS
from raysl.io.locations import Location, blame_store, redact
from raysl.schema.cells import Notation
from raysl.schema.conform import Locate
from raysl.schema.layout import Layout
from raysl.schema.read_options import ReadOptions

HEAD_BYTES = 2**20
BATCH_CELLS = 2**19  # for the readers that hold cells as Python objects
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}
_ENCODINGS = (
    *("ascii", "cp1252", "utf-8", "utf-8-sig"),
    *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be")),
)
_DAMAGE = (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, lzma.LZMAError, zlib.error)

Record = tuple[int, list[Any]]  # a line's number and its cells


@dataclass
class Opened:
    """A file whose columns are known, and whose rows can be read any number of times."""

    names: list[str]
    # Takes the places of the columns that may be parsed as numbers, which only saves time.
    batches: Callable[[Collection[int]], Iterator[pa.Table]]
    notation: Notation
    locate: Locate = lambda row: f"row {row + 1}"
    has_header: bool = True
    sample: pa.Table | None = None  # the first rows, where ``batches`` can use a hint
    categorical: Collection[str] = ()  # as the file declares
    ignored: Collection[str] = ()
    target: str | None = None
    first_index: int | None = None
    images: Collection[str] = ()  # columns of their paths
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)  # in the order of codes
    notes: list[str] = field(default_factory=list)
    # Notes on its columns, if it decided the layout.
    remarks: list[str] = field(default_factory=list)


@dataclass
class Source:
    """A file, and what is known of its columns: some names, or an earlier file's layout."""

    location: Location
    options: ReadOptions
    names: Sequence[str] = ()
    layout: Layout | None = None
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        return str(self.location)

    @property
    def target(self) -> str | None:
        return self.layout.target if self.layout else next(iter(self.names), None)

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(f"{self}{'' if line is None else f', line {line}'}: {problem}")

    @contextmanager
    def errors(self, *kinds: type[Exception]) -> Iterator[None]:
        """Report what a library raises on a damaged file under the file's name."""
        try:
            yield
        except InputError:
            raise
        except UnicodeError:
            raise self._undecodable() from None
        except _DAMAGE + kinds as error:
            blame_store(error, self)
            reason = redact(error).strip().partition("\n")[0][:200] or type(error).__name__
            raise self.error(f"it cannot be read, and may be damaged or cut ({reason}).") from None

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The content, decompressed if its first bytes say that it is compressed."""
        with self.errors(), ExitStack() as stack:
            file = stack.enter_context(self.location.open_input())
            magic = file.read(10)
            file.seek(0)
            codec = next((c for start, c in _CODECS.items() if magic.startswith(start)), None)
            if codec or (magic[:3] == b"BZh" and magic[4:] == b"1AY&SY"):
                file = pa.CompressedInputStream(file, codec or "bz2")
            elif magic.startswith(b"\xfd7zXZ"):
                file = lzma.open(file)  # noqa: SIM115
            elif magic.startswith(b"PK\x03\x04"):
                file = self._only_member(file) or file
            yield stack.enter_context(io.BufferedReader(file, 2**16))

    def _only_member(self, file: pa.NativeFile) -> IO[bytes] | None:
        """The table in a zip archive. Workbooks and NumPy archives are formats of their own."""
        with self.errors(RuntimeError, ValueError):
            archive = zipfile.ZipFile(file)
            names = [n for n in archive.namelist() if n[-1:] != "/" and "__MACOSX" not in n]
            if {"[Content_Types].xml", "mimetype"} & set(names) or _all_arrays(names):
                file.seek(0)
                return None
            if len(names) != 1:
                raise self.error(f"the archive holds {len(names)} files. Unpack the table.")
            return archive.open(names[0])

    @contextmanager
    def seekable(self) -> Iterator[pa.NativeFile]:
        with self.errors(), self.location.open_input() as file:
            if file.read(16) == self.head[:16]:
                file.seek(0)
                yield file
            else:
                with self.binary() as content:
                    yield pa.BufferReader(content.read())

    @cached_property
    def head(self) -> bytes:
        with self.binary() as file:
            return file.read(HEAD_BYTES)

    @cached_property
    def encoding(self) -> str:
        """The user's, unless the file declares UTF-8 by its mark, as raysl's sheets do."""
        if self.options.encoding and not self.head.startswith(codecs.BOM_UTF8):
            return codecs.lookup(self.options.encoding).name
        found = chardet.detect(
            self.head, max_bytes=HEAD_BYTES, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
        return "utf-8" if found in (None, "ascii") else str(found)

    def _undecodable(self) -> InputError:
        with self.binary() as file:
            lines = enumerate(io.TextIOWrapper(file, self.encoding, "replace"), 1)
            line = next((at for at, text in lines if "\ufffd" in text), None)
        other = "cp850" if self.encoding == "cp1252" else "cp1252"
        return self.error(
            f"it holds a byte that is not {self.encoding} text. Correct that line, or name the "
            f"file's encoding, as in --read encoding={other}.",
            line,
        )

    @cached_property
    def head_lines(self) -> list[str]:
        """The whole lines at the start."""
        text = self.head.decode(self.encoding, "replace")
        lines = list(islice(io.StringIO(text, newline=None), 1000))
        return lines[:-1] if len(self.head) == HEAD_BYTES and len(lines) > 1 else lines

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        if self.encoding == "cp1252" and not self.options.encoding:
            self.notes = ["It is not UTF-8, and was read as Windows-1252 (see --read encoding)."]
        with self.binary() as file:
            yield io.TextIOWrapper(file, self.encoding)

    def lines(self, file: IO[str]) -> Iterator[str]:
        """The lines of `text`, of which none is longer than the limit."""
        most = LIMITS["line"][0]
        for at, line in enumerate(iter(partial(file.readline, most + 1), ""), 1):
            if len(line) > most:
                raise self.error(f"it is past the limit of {most:,} characters in a line.", at)
            yield line


def _all_arrays(names: list[str]) -> bool:
    return all(name.endswith(".npy") for name in names)


def text_table(rows: Sequence[Sequence[str | None]], width: int) -> pa.Table:
    cells = zip(*rows, strict=True) if rows else [()] * width
    return pa.table([pa.array(c, pa.string()) for c in cells], names=list(map(str, range(width))))


def text_batches(records: Iterable[Record], width: int) -> Iterator[pa.Table]:
    records = iter(records)
    while rows := [cells for _, cells in islice(records, max(1, BATCH_CELLS // width))]:
        yield text_table(rows, width)


def by_line(records: Callable[[], Iterable[tuple[int, Any]]], unit: str = "line") -> Locate:
    """Finds a row's line by reading again, so that only an error pays for it."""
    return lambda row: f"{unit} {next(islice(records(), row, None))[0]}"
