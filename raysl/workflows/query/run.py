"""``raysl query`` and ``raysl sample``: from a pool to a file for a person to fill in."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.backends.open import open_backend
from raysl.backends.threads import one_thread
from raysl.core.backend import Backend
from raysl.core.errors import InputError, RayslWarning, suggest
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints, Matrix, count_rows, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.data.dataset import load_rows
from raysl.data.features.encoder import Encoder
from raysl.data.features.unread import unread_rows
from raysl.data.labels import sheets
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.separators import SEPARATORS, USUAL
from raysl.data.pool.open import ids_at, open_pool
from raysl.data.pool.samples import uniform_ids
from raysl.ensemble import tags
from raysl.io.locations import Location
from raysl.learners.combine.calibration import Reweighted, Tempered
from raysl.learners.combine.product import Product
from raysl.methods.base.predicting import outputs_of_rows
from raysl.methods.plugins import import_plugins
from raysl.methods.setup.survey import survey_of
from raysl.runs import repeats
from raysl.runs.job import Job
from raysl.runs.listener import Listener
from raysl.schema.layout import Layout
from raysl.schema.names import CHOSEN_BY
from raysl.storage.model import Model, find_model_file, read_model
from raysl.workflows.answers import find_in_pool
from raysl.workflows.inputs import pool_layout
from raysl.workflows.preflight import check_cluster
from raysl.workflows.query import settling, sheet
from raysl.workflows.query.ranking import choose_strategy, most_informative, plan_search
from raysl.workflows.query.regions import STRATEGIES, VARIANCE, Candidates, Seen
from raysl.workflows.query.sheet import Written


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
    resume: bool,
    overwrite: bool,
    trust: bool,
    listener: Listener,
) -> Written:
    """Write the ``count`` rows that are most worth a label."""
    places = list(map(Location.of, sources))
    file = sheet.check_out(out, places, resume, overwrite)
    import_plugins()
    model, record = read_model(model_path, trust)
    strategy = choose_strategy(model, strategy, list(STRATEGIES))
    layout = model.encoder.layout.with_read(read, id)
    check_cluster(backend, pools=places, out=file)
    pool, known = sheet.open_with_all_columns(places, layout), record.known
    identity = _identity(pool, layout, count, strategy, seed, exclude)
    identity["the model"] = repeats.contents(find_model_file(model_path))
    if resume and (earlier := sheet.written_before(file, identity)):
        return earlier
    if excluded := _excluded(exclude, places, model.encoder.main, layout):
        known += excluded
    with open_backend(backend, seconds=1e-7 * pool.n_rows * layout.n_features) as opened:
        if strategy in STRATEGIES and pool.n_rows:
            plain = open_pool(places, layout)
            found = Candidates.of(
                plain, layout, count + len(known.sketches), opened, seed, listener
            )
            doubts = _doubts(model, X := found.encoded(model.encoder))
            values = model.output(X) if model.classes is None else None
            seen = _seen(known, found, model.encoder.main, pool, opened)
            suits_variance = model.classes is None or found.is_of_short_texts
            way = VARIANCE if strategy == "auto" and suits_variance else strategy
            at = found.choose(count, way, seen, None if way == "coverage" else doubts, values)
            if way != VARIANCE:  # whose rows come in the order of their use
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
        # One pass over the pool reads both.
        both = sheet.features_at(pool, np.append(rows, settling.watched_rows(pool)), opened)
        places_of = np.split(np.arange(count_rows(both)), [len(rows)])
        features, watched = (take_rows(both, at) for at in places_of)
        output = outputs_of_rows(model.output, model.encoder, features)[0]
        on_watched = outputs_of_rows(model.output, model.encoder, watched)[0]
    now = settling.snapshot(model, record.labeled_rows, pool, on_watched)
    records = (
        each for place in sheets.records_near(file)[::-1] for each in sheets.records_in(place)
    )
    facts, verdict = settling.judged(now, [each.get("snapshot") for each in records])
    labels = model.labels(output).tolist()
    predicted = pa.array([_typed(each, layout) for each in labels] if model.tag_form else labels)
    more = {"raysl_prediction": predicted, "raysl_score": scores.round(6)}
    classes = None if model.classes is None else model.classes.tolist()
    more[CHOSEN_BY] = [strategy] * len(rows)
    written = Written(len(rows), verdict=verdict, settling=facts)
    return sheet.write_sheet(
        file,
        layout,
        pool,
        rows,
        features,
        more,
        classes,
        written,
        bool(model.tag_form),
        identity=identity,
        snapshot=now,
    )


def _typed(cell: Any, layout: Layout) -> str:
    """A row's tags as a person would type them, so that a right guess can be copied."""
    separator, words = layout.read.tags or USUAL, list(map(str, cell or ()))
    if not words or any(sign in word for word in words for sign in (separator, *SEPARATORS)):
        return json.dumps(words, ensure_ascii=False)
    return separator.join(words)


def _identity(
    pool: Pool, layout: Layout, count: int, strategy: str, seed: int, exclude: Sequence[str]
) -> dict[str, str]:
    return pool.fingerprint | {
        "--count": str(count),
        "--strategy": strategy,
        "--seed": str(seed),
        # By name, since those sheets change as they are answered.
        "--exclude": str(sorted(Location.of(file).name for file in exclude)),
        "the target": str(layout.target),
        "the id column": str(layout.id_column),
    }


def _excluded(
    files: Sequence[str], sources: Sequence[Any], encoder: Encoder, layout: Layout
) -> KnownRows | None:
    """The rows of sheets, which may be blank, or have come back as ids and labels alone."""
    found = [load_rows(file, layout, sources) for file in files]
    known = [KnownRows.of(encoder.transform(X), ids) for X, ids in found if len(X)]
    return sum(known[1:], known[0]) if known else None


def _seen(
    known: KnownRows, found: Candidates, encoder: Encoder, pool: Pool, backend: Backend
) -> Seen:
    ids = ids_at(pool, found.rows, backend)
    return Seen(known, found.encoded(encoder), None if ids is None else pa.chunked_array([ids]))


def _doubts(model: Model, X: Matrix) -> Floats:
    if model.classes is None:
        return model.with_spread(X)[1]
    if model.tag_form:
        return 1 - tags.confidence(model.output(X))
    top = np.sort(output := model.output(X), axis=1)
    doubts: Floats = 1 - (top[:, -1] - top[:, -2])
    inner: Any = model.predictor
    while isinstance(inner, Tempered | Reweighted):
        inner = inner.predictor
    if isinstance(inner, Product):  # of the weak sources' models, and any of the true labels
        with one_thread():
            return (doubts + inner.dissent(X, output.argmax(axis=1))) / 2
    return doubts


def sample_files(
    sources: Sequence[str],
    out: str,
    job: Job,
    count: int,
    strategy: str | None,
    exclude: Sequence[str],
    resume: bool,
    overwrite: bool,
    listener: Listener,
) -> Written:
    """Write the first rows to label. ``job`` names the columns, the seed and the backend."""
    places = list(map(Location.of, sources))
    file = sheet.check_out(out, places, resume, overwrite)
    strategy = strategy or (VARIANCE if job.task == "regression" else "auto")
    if strategy not in (offered := ["auto", "coverage", VARIANCE, "random"]):
        raise InputError(f"--strategy cannot be {strategy!r}. {suggest(strategy, offered)}")
    check_cluster(job.backend_choice(), pools=places, out=file)
    layout = pool_layout(places, job)[0]
    pool, known = open_pool(places, layout), None
    identity = _identity(pool, layout, count, strategy, job.seed, exclude)
    identity |= {f"--{name}": str(getattr(job, name)) for name in ("drop", "text", "image")}
    identity |= {"--image-shape": str(job.image_shape), "--embed": str(job.embed)}
    if resume and (earlier := sheet.written_before(file, identity)):
        return earlier
    if exclude:
        rows = stack_rows(survey_of(pool, layout))
        encoder = Encoder.fit(rows, "auto", replace(layout, embed=None))
        known = _excluded(exclude, places, encoder, layout)
    seconds = 1e-7 * pool.n_rows * layout.n_features
    with open_backend(job.backend_choice(), seconds=seconds) as opened:
        if strategy == "random":
            excluded = find_in_pool(pool, encoder, known, opened).values() if known else ()
            rows = _at_random(pool.n_rows, count, np.array(sorted(excluded), np.int64), job.seed)
        else:
            spare = len(known.sketches) if known else 0
            found = Candidates.of(pool, layout, count + spare, opened, job.seed, listener)
            seen = _seen(known, found, encoder, pool, opened) if known else None
            if strategy == "auto":
                strategy = VARIANCE if found.is_of_short_texts else "coverage"
            rows = found.rows[found.choose(count, strategy, seen)]
        if not len(rows):
            raise InputError(f"None of the {pool.n_rows:,} rows of {places[0]} is left to ask for.")
        rows, features = _readable(layout, rows, sheet.features_at(pool, rows, opened))
    more = {CHOSEN_BY: [strategy] * len(rows)}
    return sheet.write_sheet(
        file,
        layout,
        pool,
        rows,
        features,
        more,
        None,
        Written(len(rows)),
        job.task == "multilabel",
        identity=identity,
    )


def _readable(layout: Layout, rows: Ints, features: Matrix) -> tuple[Ints, Matrix]:
    """Drop rows with an unreadable image, with a warning."""
    if not (unread := unread_rows(layout, features)):
        return rows, features
    row, reason = next(iter(unread.items()))
    message = f"{len(unread):,} of the rows drawn cannot be read, such as row {rows[row]}: {reason}"
    if len(unread) == len(rows):
        raise InputError(message)
    warnings.warn(f"{message} They are left out.", RayslWarning, stacklevel=2)
    kept = np.delete(np.arange(len(rows)), list(unread))
    return rows[kept], take_rows(features, kept)


def _at_random(n_rows: int, count: int, excluded: Ints, seed: int) -> Ints:
    """In random order, and none of the sorted rows ``excluded``."""
    rng, left = keyed_rng(seed, "sample"), n_rows - len(excluded)
    ranks = rng.permutation(uniform_ids(left, min(count, left), rng))
    return ranks + np.searchsorted(excluded - np.arange(len(excluded)), ranks, "right")
