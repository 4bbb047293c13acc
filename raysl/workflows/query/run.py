"""``raysl query``: from a model and a pool to a table for a person to fill in."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from raysl.backends.open import open_backend
from raysl.core.backend import Backend
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.core.rows import stack_rows, take_rows
from raysl.data.labels.known_rows import KnownRows
from raysl.data.pool.open import ids_at, open_pool
from raysl.engine.encoded_pool import read_rows
from raysl.io import csv_writer
from raysl.io.locations import Location
from raysl.methods.plugins import import_plugins
from raysl.runs.listener import Listener
from raysl.schema.layout import Layout
from raysl.storage.model import Model, read_model
from raysl.workflows.predict.run import refuse_replacing
from raysl.workflows.preflight import check_cluster
from raysl.workflows.query.ranking import Shortlist, choose_strategy, most_informative, plan_search


def query_files(
    model_path: str,
    sources: Sequence[str],
    out: str,
    *,
    count: int,
    strategy: str | None,
    exclude: Sequence[str],
    seed: int,
    id: str | None,
    read: dict[str, Any],
    backend: Any,
    overwrite: bool,
    trust: bool,
    listener: Listener,
) -> int:
    """Write the ``count`` most informative rows, best first. Returns how many there were."""
    file, places = Location.of(out), list(map(Location.of, sources))
    if not file.name.lower().endswith((".csv", ".parquet")):
        raise InputError(f"--out must name a .csv or .parquet file, not {file.name!r}.")
    refuse_replacing(places, file)
    if file.exists() and not overwrite:
        raise InputError(
            f"{file} exists and may hold answers. Choose another --out, or --overwrite."
        )
    import_plugins()
    model, about = read_model(model_path, trust)
    strategy = choose_strategy(model, strategy)
    layout = model.encoder.layout.with_read(read, id)
    check_cluster(backend, pools=places, out=file)
    pool = _open_with_all_columns(places, layout)
    known = about["known"]
    for shard in open_pool(list(exclude), layout).shards if exclude else ():
        for rows, ids in shard.blocks_with_ids():  # type: ignore[attr-defined]
            known += KnownRows.of(model.encoder.transform(rows), ids)

    search = plan_search(model, known, strategy, seed, count)
    with open_backend(backend, seconds=1e-7 * pool.n_rows * layout.n_features) as opened:
        best = most_informative(search, pool, count, opened, listener)
        if not len(best.rows):
            raise InputError(
                f"None of the {pool.n_rows:,} rows of {places[0]} is left to ask for by {strategy}."
            )
        table = _sheet(model, layout, pool, best, opened)
    with file.writing() as stream:
        if file.name.lower().endswith(".parquet"):
            pq.write_table(table, stream)
        else:
            text = csv_writer.to_bytes(_as_typed(table, layout))
            # Without a byte-order mark, Excel reads UTF-8 in the region's old encoding.
            stream.write(text if text.isascii() else b"\xef\xbb\xbf" + text)
    return len(table)


def _as_typed(table: pa.Table, layout: Layout) -> pa.Table:
    """A person should see 1984, True and 2024-05-01, not 1984.0, 1.0 and microseconds."""
    kinds = {name: kind for name, kind, _ in layout.columns()}
    for at, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        for plainer in _plainer_types(column.type, kinds[name]) if name in kinds else ():
            with suppress(pa.ArrowInvalid):  # some have fractions
                if (plain := column.cast(plainer)).cast(column.type).equals(column):
                    table = table.set_column(at, name, plain)
                    break
    return table


def _plainer_types(type: pa.DataType, kind: str) -> list[pa.DataType]:
    if kind == "date":
        return [pa.date32(), pa.timestamp("s")]
    return [pa.bool_() if kind == "boolean" else pa.int64()] if pa.types.is_floating(type) else []


def _open_with_all_columns(places: list[Location], layout: Layout) -> Pool:
    """A column that the model leaves out, like free text, may be just what a person goes by."""
    if "unused" in layout.kinds:
        kinds = tuple("other" if kind == "unused" else kind for kind in layout.kinds)
        with suppress(InputError):
            return open_pool(places, replace(layout, kinds=kinds))
    return open_pool(places, layout)


def _sheet(model: Model, layout: Layout, pool: Pool, best: Shortlist, backend: Backend) -> pa.Table:
    order = np.argsort(best.rows)
    features = stack_rows(read_rows(pool, best.rows[order], backend))
    features = take_rows(features, np.argsort(order))
    predictions = model.labels(model.output(model.encoder.transform(features)))
    if isinstance(features, np.ndarray):
        features = pa.table(list(features.reshape(len(order), -1).T), list(layout.column_names))
    columns = {}
    if (ids := ids_at(pool, best.rows, backend)) is not None:
        columns[layout.id_column] = ids
    columns[layout.target or "target"] = pa.nulls(len(order), pa.string())
    features = pa.table(features)
    columns |= dict(zip(features.column_names, features.columns, strict=True))
    # Readers pass over columns named raysl_*, so these never become features.
    columns["raysl_prediction"] = pa.array(predictions.tolist())
    return pa.table(columns | {"raysl_score": best.scores.round(6), "raysl_row": best.rows})
