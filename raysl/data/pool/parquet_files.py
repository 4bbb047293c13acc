"""What the footers of a pool's Parquet files say, and whether their schemas fit the layout."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.types import is_primitive

from raysl.core.errors import InputError
from raysl.data.pool.shards import id_field
from raysl.io.formats.columnar import open_parquet
from raysl.io.listing import Part
from raysl.io.locations import Location, blame_store, redact
from raysl.schema.cells import is_text
from raysl.schema.columns import SPARSE, is_empty
from raysl.schema.conform import needed_columns
from raysl.schema.hugging_face import ClassNames, class_names
from raysl.schema.layout import Layout
from raysl.schema.names import name_key
from raysl.schema.nested import flatten, no_rows

MAGIC = b"PAR1"
# One request for this much of a file's end nearly always brings its whole footer.
TAIL_BYTES = 256 * 2**10


@dataclass(frozen=True)
class ParquetSource:
    """What a worker must know of one file."""

    file: Location
    size: int
    # Hash of the file's end: all of a small file, or a large one's sizes and statistics.
    digest: str
    columns: tuple[str, ...]  # the features to read
    id: pa.Field | None
    constants: tuple[tuple[str, str | None], ...]  # columns given by hive-style folders
    row_bytes: int
    class_names: ClassNames = ()


@dataclass(frozen=True)
class Footer:
    source: ParquetSource
    groups: list[tuple[int, int]]  # the rows and bytes of each row group
    types: tuple[pa.DataType, ...]  # of ``source.columns``

    @cached_property
    def n_rows(self) -> int:
        return sum(rows for rows, _ in self.groups)


@contextmanager
def parquet_errors(file: Location) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        blame_store(error, file)
        reason = redact(error).strip().partition("\n")[0]
        raise InputError(f"Cannot read {file}, which may be damaged: {reason}") from None


class _Choice(NamedTuple):
    """What to read of the files of one schema."""

    columns: tuple[str, ...]
    types: tuple[pa.DataType, ...]
    given: list[str]  # the columns that folders give
    id: pa.Field | None
    row_bytes: int
    varies: bool  # whether a row may be longer


class Footers:
    """Reads footers. Files mostly share a schema, so each schema is looked into once."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._known: dict[object, _Choice] = {}
        self._last: Any = None  # a footer, the names that its folders gave, and its choice

    def read(self, part: Part) -> Footer | None:
        """None if the file is of another format."""
        file, size, folders, of_images = part
        if of_images or (tail := _tail(file, size)) is None:
            return None
        digest, reader = hashlib.sha256(tail).hexdigest(), pq.ParquetReader()
        with parquet_errors(file):
            reader.open(pa.BufferReader(tail))
            metadata = reader.metadata
            if not (count := metadata.num_rows):  # whatever columns it has
                return Footer(ParquetSource(file, size, digest, (), None, (), 1), [], ())
            choice = self._choice(metadata, folders, file)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        sizes = [(group.num_rows, group.total_byte_size) for group in groups]
        row_bytes = choice.row_bytes
        if choice.varies:
            row_bytes = max(row_bytes, sum(n for _, n in sizes) // count)
        constants = tuple((name, folders[name]) for name in choice.given)
        named = class_names(metadata.metadata, self.layout)
        source = ParquetSource(
            file, size, digest, choice.columns, choice.id, constants, row_bytes, named
        )
        return Footer(source, sizes, choice.types)

    def _choice(self, metadata: Any, folders: dict[str, Any], file: Location) -> _Choice:
        told = (metadata.metadata or {}).get(b"ARROW:schema"), tuple(folders)
        if (last := self._last) and last[1] == told and metadata.schema.equals(last[0]):
            return last[2]
        schema = metadata.schema.to_arrow_schema()
        key = schema.remove_metadata().serialize().to_pybytes(), tuple(folders)
        if key not in self._known:
            self._known[key] = self._choose(schema, folders, str(file))
        self._last = metadata.schema, told, self._known[key]
        return self._known[key]

    def _choose(self, schema: pa.Schema, folders: dict[str, Any], source: str) -> _Choice:
        if not self.layout.is_raw:
            schema = flatten(no_rows(schema)).schema
        given = list(self.layout.lacking(schema.names, folders))
        columns = tuple(needed_columns(self.layout, schema, source, given))
        if len(set(columns)) < len(columns):
            raise InputError(f"{source} has two columns of one name. Rename one.")
        types = tuple(schema.field(name).type for name in columns)
        schema = pa.schema([*schema, *(pa.field(name, pa.string()) for name in given)])
        row_bytes = 4 * max(self.layout.n_features, sum(self.layout.widths))
        row_bytes = 12 if self.layout.is_sparse and types == (SPARSE,) else row_bytes
        row_bytes = max(row_bytes, self.layout.least_row_bytes)
        ids = id_field(schema, self.layout.find_id(schema.names))
        return _Choice(columns, types, given, ids, row_bytes, not all(map(is_primitive, types)))


def is_parquet(file: Location, size: int) -> bool:
    return _tail(file, size) is not None


def require_unchanged(source: ParquetSource, stream: pa.NativeFile) -> None:
    """Refuse an open file that is not the one whose footer was read."""
    size = stream.size()
    if size != source.size or hashlib.sha256(_end(stream, size)).hexdigest() != source.digest:
        raise InputError(f"{source.file} changed while the run was reading it.")


def _end(stream: pa.NativeFile, size: int) -> bytes:
    tail = stream.read_at(min(size, TAIL_BYTES), max(0, size - TAIL_BYTES))
    length = int.from_bytes(tail[-8:-4], "little") + 8 if tail.endswith(MAGIC) else 0
    return bytes(stream.read_at(length, size - length) if len(tail) < length <= size else tail)


def _tail(file: Location, size: int) -> bytes | None:
    """The end of a Parquet file, with all of its footer."""
    named = file.name.lower().endswith((".parquet", ".pq", ".parq"))
    if not (size or named):
        return None
    with file.open_input() as stream, parquet_errors(file):
        if len(tail := _end(stream, size)) >= 12 and tail.endswith(MAGIC):
            return tail
        # The byte after the mark tells a cut-off Parquet file from text that starts with "PAR1".
        if named or stream.read_at(5, 0) == MAGIC + b"\x15":
            raise InputError(f"{file} is truncated or is not Parquet: it has no footer.")
    return None


def _family(type: pa.DataType) -> str | None:
    """Types of one family, such as int32 and double, may differ between files."""
    type = type.value_type if pa.types.is_dictionary(type) else type
    if pa.types.is_null(type):
        return None
    tests = {"text": is_text, "times": pa.types.is_temporal, "lists": pa.types.is_nested}
    tests |= {"bytes": lambda type: "binary" in str(type)}
    return next((family for family, test in tests.items() if test(type)), "numbers")


def by_schema(footers: Sequence[Footer]) -> list[list[Footer]]:
    """Group the non-empty files by schema. Files of one schema share one tuple of types."""
    schemas: dict[int, list[Footer]] = {}
    for footer in footers:
        if footer.n_rows:
            schemas.setdefault(id(footer.types), []).append(footer)
    return list(schemas.values())


def _has_values(footer: Footer, name: str) -> bool:
    with footer.source.file.open_input() as stream, parquet_errors(footer.source.file):
        batches = open_parquet(stream).iter_batches(4096, columns=[name])
        return not all(is_empty(flatten(pa.table(batch))[name]) for batch in batches)


def require_agreement(footers: Sequence[Footer]) -> None:
    """Refuse a file in which a column's type is unlike that in most of the files."""
    schemas = by_schema(footers)
    found: dict[str, list[tuple[str, list[Footer], str, pa.DataType]]] = {}
    for alike in schemas if len(schemas) > 1 else ():
        named = dict(alike[0].source.class_names)
        for name, type in zip(alike[0].source.columns, alike[0].types, strict=True):
            if family := "text" if name in named else _family(type):
                found.setdefault(name_key(name), []).append((family, alike, name, type))
    for forms in found.values():
        if len({family for family, *_ in forms}) == 1:
            continue
        # Writers give an empty column an arbitrary type, so its type is ignored.
        votes, examples = Counter[str](), dict[str, Any]()
        for family, alike, name, type in forms:
            if filled := next((footer for footer in alike if _has_values(footer, name)), None):
                votes[family] += len(alike)
                examples.setdefault(family, (filled.source.file, name, type))
        if len(votes) > 1:
            (usual, _), (odd, _) = votes.most_common(2)
            (file, name, type), (other, _, was) = examples[odd], examples[usual]
            raise InputError(f"{file}: the column {name!r} is {type}, but it is {was} in {other}.")
