"""``raysl query`` and ``raysl sample``: from a pool to a file for a person to fill in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.backends.open import open_backend
from raysl.core.errors import InputError, suggest
from raysl.core.rows import Floats, Matrix, stack_rows
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.features.shared_scale import rescaled
from raysl.data.labels.known_rows import KnownRows
from raysl.data.pool.open import ids_at, open_pool
from raysl.engine.encoded_pool import uniform_ids
from raysl.io.locations import Location
from raysl.methods.base.embedding_stage import embed_pool
from raysl.methods.base.survey import survey_of
from raysl.methods.plugins import import_plugins
from raysl.runs.job import Job
from raysl.runs.listener import Listener
from raysl.schema.names import CHOSEN_BY
from raysl.storage.model import Model, read_model
from raysl.workflows.inputs import pool_layout
from raysl.workflows.preflight import check_cluster
from raysl.workflows.query import sheet
from raysl.workflows.query.ranking import choose_strategy, most_informative, plan_search
from raysl.workflows.query.regions import STRATEGIES, Candidates

Written = tuple[int, list[str]]  # the rows, and the files beside theirs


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
) -> Written:
    """Write the ``count`` rows that are most worth a label."""
    places = list(map(Location.of, sources))
    file = sheet.check_out(out, places, overwrite)
    import_plugins()
    model, about = read_model(model_path, trust)
    strategy = choose_strategy(model, strategy, list(STRATEGIES))
    layout = model.encoder.layout.with_read(read, id)
    check_cluster(backend, pools=places, out=file)
    pool, known = sheet.open_with_all_columns(places, layout), about["known"]
    for shard in open_pool(list(exclude), layout).shards if exclude else ():
        for block, ids in shard.blocks_with_ids():  # type: ignore[attr-defined]
            known += KnownRows.of(model.encoder.transform(block), ids)
    with open_backend(backend, seconds=1e-7 * pool.n_rows * layout.n_features) as opened:
        if strategy in STRATEGIES and pool.n_rows:
            found = Candidates.of(pool, model.encoder, opened, seed, listener)
            doubts, names = _doubts(model, found.X), ids_at(pool, found.rows, opened)
            asked = None if strategy == "coverage" else doubts
            at = found.choose(count, strategy, known, asked, names and pa.chunked_array([names]))
            at = at[np.argsort(-doubts[at], kind="stable")]
            rows, scores = found.rows[at], doubts[at]
        else:
            search = plan_search(model, known, strategy, seed, count)
            best = most_informative(search, pool, count, opened, listener)
            rows, scores = best.rows, best.scores
        if not len(rows):
            raise InputError(
                f"None of the {pool.n_rows:,} rows of {places[0]} is left to ask for by {strategy}."
            )
        features = sheet.features_at(pool, rows, opened)
        said = model.labels(model.output(model.encoder.transform(features)))
    more = {"raysl_prediction": pa.array(said.tolist()), "raysl_score": scores.round(6)}
    classes = None if model.classes is None else model.classes.tolist()
    more[CHOSEN_BY] = [strategy] * len(rows)
    return len(rows), sheet.write_sheet(file, layout, pool, rows, features, more, classes)


def _doubts(model: Model, X: Matrix) -> Floats:
    if model.classes is None:
        return model.with_spread(X)[1]
    top = np.sort(model.output(X), axis=1)
    return 1 - (top[:, -1] - top[:, -2])


def sample_files(
    sources: Sequence[str],
    out: str,
    job: Job,
    count: int,
    strategy: str,
    overwrite: bool,
    listener: Listener,
) -> Written:
    """Write the first rows to label. ``job`` names the columns, the seed and the backend."""
    places = list(map(Location.of, sources))
    file = sheet.check_out(out, places, overwrite)
    if strategy not in ("coverage", "random"):
        raise InputError(
            f"--strategy cannot be {strategy!r}. {suggest(strategy, ['coverage', 'random'])}"
        )
    check_cluster(job.backend_choice(), pools=places, out=file)
    layout = pool_layout(places, job)[0]
    pool, rng = open_pool(places, layout), keyed_rng(job.seed, "sample")
    with open_backend(
        job.backend_choice(), seconds=1e-7 * pool.n_rows * layout.n_features
    ) as opened:
        if strategy == "random":
            rows = rng.permutation(uniform_ids(pool.n_rows, min(count, pool.n_rows), rng))
        else:
            embed_pool(pool, layout, opened, listener.advance)
            survey = stack_rows(survey_of(pool, layout))
            encoder = rescaled(Encoder.fit(survey, "auto", layout), survey)
            found = Candidates.of(pool, encoder, opened, job.seed, listener)
            rows = found.rows[found.choose(count, "coverage", None, None)]
        features = sheet.features_at(pool, rows, opened)
    more = {CHOSEN_BY: [strategy] * len(rows)}
    return len(rows), sheet.write_sheet(file, layout, pool, rows, features, more, None)
