"""``pyarrow.dataset`` and Ray Data datasets as shards, which each worker loads for itself."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.rows import Matrix
from raysl.data.pool.shards import MemoryShard, counted_from, digest_rows
from raysl.schema.inputs import convert, require_finite_cells


class Chunk(NamedTuple):
    """Consecutive rows of a dataset, and a way to load them that can be sent to a worker."""

    load: Callable[[], pa.Table]
    n_rows: int
    n_bytes: int
    digest: str


class DatasetShard(MemoryShard):
    """Its ``rows`` are a `Chunk`."""

    in_memory = False

    @property
    def n_bytes(self) -> int:
        return int(self.rows.n_bytes)

    def load(self) -> Matrix:
        rows = convert(self.rows.load(), raw=self.layout.is_raw)
        require_finite_cells(rows, self.source, counted_from(self.first))
        return rows

    def __reduce__(self) -> tuple[Any, ...]:
        return DatasetShard, super().__reduce__()[1]


def chunks_of(dataset: Any, most_rows: int) -> list[Chunk]:
    is_arrow = hasattr(dataset, "get_fragments")
    chunks = _of_arrow(dataset, most_rows) if is_arrow else _of_ray(dataset)
    return [chunk for chunk in chunks if chunk.n_rows]


def _of_arrow(dataset: Any, most_rows: int) -> Iterator[Chunk]:
    try:
        fragments = list(dataset.get_fragments())
    except ValueError:
        raise InputError(
            "pyarrow does not split a filtered dataset. Make one of the files that you want, or "
            "pass its to_table()."
        ) from None
    for fragment in fragments:
        info = fragment.filesystem.get_file_info(fragment.path)
        state = info.path, info.size, info.mtime_ns, str(fragment.partition_expression)
        for part, count, groups in _cut(fragment, most_rows):
            digest = hashlib.sha256(repr((state, groups, str(dataset.schema))).encode()).hexdigest()
            load = partial(_read_fragment, part, dataset.schema)
            yield Chunk(load, count, 8 * count * len(dataset.schema), digest)


def _cut(fragment: Any, most_rows: int) -> Iterator[tuple[Any, int, list[int]]]:
    """Runs of row groups. A file of another format than Parquet stays whole."""
    if not hasattr(fragment, "row_groups"):
        yield fragment, fragment.count_rows(), []
        return
    groups, ids, count = fragment.row_groups, list[int](), 0
    for group in groups:
        ids, count = [*ids, group.id], count + group.num_rows
        if count >= most_rows or group is groups[-1]:
            yield fragment.subset(row_group_ids=ids), count, ids
            ids, count = [], 0


def _read_fragment(fragment: Any, schema: pa.Schema) -> pa.Table:
    return fragment.to_table(schema=schema, use_threads=False)


def _of_ray(dataset: Any) -> Iterator[Chunk]:
    """Its blocks stay in the cluster's object store, in the order of its source."""
    options = dataset.context.execution_options
    before, options.preserve_order = options.preserve_order, True
    try:
        made = dataset.materialize()
    finally:
        options.preserve_order = before
    made.context.execution_options.preserve_order = True
    digests = made.map_batches(_digest_block, batch_size=None, batch_format="pyarrow").take_all()
    whole = hashlib.sha256(repr(digests).encode()).hexdigest()
    for bundle in made.iter_internal_ref_bundles():
        for ref, about in zip(bundle.block_refs, bundle.metadata, strict=True):
            yield Chunk(partial(_fetch, ref), about.num_rows, about.size_bytes, whole)


def _digest_block(block: pa.Table) -> dict[str, list[str]]:
    digest = hashlib.sha256(repr(block.column_names).encode())
    digest_rows(convert(block, raw=False), digest)
    return {"digest": [digest.hexdigest()]}


def _fetch(ref: Any) -> Any:
    return ref.future().result()
