"""``raysl embed``: a source with its text or images as vectors, one task and one part a shard."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.backends.open import open_backend
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.data.features.containers import pixels_of
from raysl.data.media.blocks import cells_of, embedded_places
from raysl.data.media.embedding import Embedding
from raysl.data.pool.open import id_type, open_pool
from raysl.io.locations import Location
from raysl.runs.job import Job
from raysl.runs.listener import Listener
from raysl.runs.parts import Destination, Parts, encode
from raysl.schema.layout import Layout
from raysl.workflows.inputs import pool_layout
from raysl.workflows.predict.run import refuse_replacing
from raysl.workflows.preflight import check_cluster

COLUMN = "embedding"


@dataclass(frozen=True, eq=False)
class Embedder:
    """The task: one shard as the bytes of a part."""

    embedding: Embedding
    place: int
    layout: Layout
    id_type: pa.DataType | None

    def __call__(self, shard: Any) -> pa.Buffer:
        return encode((self._table(*block) for block in shard.blocks_with_ids()), "parquet", True)

    def _table(self, rows: pa.Table, ids: Any) -> pa.Table:
        layout, embedding = self.layout, self.embedding
        cells = cells_of(self.place, embedding, rows, pixels_of(rows, layout), layout)
        values = embedding(cells, keep=True)
        missing = pa.array(np.isnan(values[:, 0]))
        vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1], mask=missing)
        table = pa.table(rows)
        for at, (name, kind, _) in enumerate(layout.columns()):
            if kind == "number":  # or parts would differ in type
                table = table.set_column(at, name, table[at].cast(pa.float64(), safe=False))
        table = table if self.place < 0 else table.remove_column(self.place)
        if self.id_type is not None:
            table = table.add_column(0, str(layout.id_column), ids.cast(self.id_type))
        return table.append_column(COLUMN, vectors.cast(pa.list_(pa.float32())))


def embedder_of(sources: Sequence[str], out: str, job: Job) -> tuple[Embedder, Pool, Destination]:
    """Every check that comes before the work."""
    places, target = list(map(Location.of, sources)), Destination.of(out, "parquet")
    refuse_replacing(places, target.location)
    layout = pool_layout(places, job, keep_labels=True)[0]
    embedding, found = embedded_places(layout)
    named = [at for at in found if at >= 0 and layout.column_names[at] not in layout.optional]
    if embedding is None or len(found := named or found) > 1:
        raise InputError("Name one column to embed, with --text or --image.")
    if COLUMN in layout.column_names:
        raise InputError(f"{places[0]} has a column {COLUMN!r} already. Pass --drop {COLUMN}.")
    check_cluster(job.backend_choice(), pools=places, out=target.location)
    pool = open_pool(places, layout)
    return Embedder(embedding, found[0], layout, id_type(pool)), pool, target


def embed_files(
    sources: Sequence[str], out: str, job: Job, resume: bool, overwrite: bool, listener: Listener
) -> int:
    """Returns the number of rows. ``job`` names the model and the columns."""
    task, pool, target = embedder_of(sources, out, job)
    embedding, found, layout = task.embedding, [task.place], task.layout
    identity = {"the model": embedding.key, "the columns": f"{found} {layout.names}"}
    with Parts.open(
        target, len(pool.shards), identity | pool.fingerprint, resume, overwrite
    ) as parts:
        todo = [pool.shards[number] for number in parts.missing]
        done = pool.n_rows - sum(shard.n_rows for shard in todo)
        with open_backend(job.backend_choice(), seconds=1e-2 * (pool.n_rows - done)) as backend:
            results = backend.map(task, todo, parts.check, accelerated=embedding.gpu_share)
            for number, part in zip(parts.missing, results, strict=True):
                parts.place(number).write_bytes(part)
                done += pool.shards[number].n_rows
                listener.advance("rows", done, pool.n_rows)
        parts.publish()
    return pool.n_rows
