"""``--checked``: labeled rows that calibrate predictions, and the checks that they are fair."""

from __future__ import annotations

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.backends.open import open_backend
from raysl.backends.threads import one_thread
from raysl.core.errors import InputError, RayslWarning
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Matrix, count_rows, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.data.dataset import Dataset, load_like
from raysl.data.features.unread import unread_among
from raysl.data.labels import sheets
from raysl.data.labels.known_rows import KnownRows
from raysl.data.labels.provenance import RANDOM, Provenance
from raysl.data.pool.open import ids_at
from raysl.data.pool.samples import read_rows, uniform_ids
from raysl.ensemble.metrics import indicators
from raysl.io.locations import Location
from raysl.methods.deciding import fairness
from raysl.methods.deciding.promising import CheckedRows, coded, weakly_trained_on
from raysl.schema.layout import Layout
from raysl.storage.model import Model
from raysl.storage.record import FitRecord
from raysl.storage.rule import Profile
from raysl.workflows.answers import find_in_pool

SOURCE_ROWS = 100_000  # their error is negligible beside the checked rows'
MIN_SHARE_IN_SOURCE = 0.9  # the share of the checked rows that must be found in the source
DRAW = "Draw them with `raysl sample --strategy random --exclude LABELED_FILE`."


@dataclass(frozen=True, eq=False)
class Checked(CheckedRows):
    source_outputs: Floats | None  # of a uniform sample of the source
    lines: list[str]  # what was left out, and what counts against the promise
    file: str
    ids: list[Any] | None

    @staticmethod
    def read(
        path: Any,
        sources: Any,
        pool: Pool,
        model: Model,
        layout: Layout,
        record: FitRecord,
        choice: Any,
        is_for_later_rows: bool = False,
    ) -> Checked:
        # Rows whose weak labels were learned are a fair sample of their own source alone.
        known, weakly_known = record.known, record.weakly_known if is_for_later_rows else None
        classes = () if model.classes is None else tuple(model.classes.tolist())
        like = Dataset(None, np.empty(0), model.task, layout, Provenance.of(0), classes=classes)
        data = load_like(path, like, sources)
        name, encoder = data.files[0], model.encoder.main
        if data.provenance.is_chosen:
            raise InputError(f"raysl chose the rows of {name}, so they are no fair sample. {DRAW}")
        with one_thread():
            main_X = encoder.transform(data.X)
            trained_on = known.among(main_X, data.ids, encoder)
            trained_on |= weakly_trained_on(weakly_known, main_X, encoder)
        n_deleted = _deleted_rows(data, known)
        fresh = np.flatnonzero(~trained_on)
        data, main_X = data.take(fresh), take_rows(main_X, fresh)
        if data.labeled.sum() < 2:
            raise InputError(f"{name} needs labeled rows that the model was not trained on. {DRAW}")
        with one_thread():
            X = main_X if encoder is model.encoder else model.encoder.transform(data.X)
            checked_rows = KnownRows.of(main_X, data.ids)
        outputs, is_of_source = None, False
        if pool.n_rows:
            outputs = _compared_with_source(name, X, pool, model, known, choice, not weakly_known)
            is_of_source = _is_of_source(data, checked_rows, pool, model, choice)
        if not is_of_source:
            weakly_trained_on(record.weakly_known, main_X, encoder)
        y, new_classes = coded(data.y.tolist(), model)
        n_blank = int((~data.labeled).sum())
        lines = _account(len(y), int(trained_on.sum()), n_blank, n_deleted)
        lines += _new_class_lines(new_classes, y, len(classes))
        facts = new_classes, outputs, lines, name, checked_rows.ids
        return Checked(model, X, y, n_deleted, is_of_source, *facts)


def _deleted_rows(data: Dataset, known: KnownRows) -> int:
    """Count the rows of a random sheet that are missing between its first and last answer.

    A sheet is in random order, so stopping early adds no bias. Skipping hard rows does.
    """
    if data.ids is None:
        return 0
    present, count = {*data.ids.cast(pa.string()).to_pylist()}, 0
    found = sheets.answered_sheets(Location.of(data.files[0]), data.ids)
    random = [sheet for sheet in found if sheet.origin == RANDOM]
    for sheet in sorted(random, key=lambda sheet: len(present ^ {*sheet.ids}))[:1]:
        places = [place for place, name in enumerate(sheet.ids) if name in present]
        count = len({*sheet.ids[places[0] : places[-1]]} - present - {*(known.ids or ())})
    return count


def _compared_with_source(
    name: str, X: Matrix, pool: Pool, model: Model, known: KnownRows, choice: Any, by_outputs: bool
) -> Floats:
    """Refuse rows that are detectably no fair sample. Returns the outputs for a uniform one.

    A model is surer of rows whose weak labels it has learned, so then only columns are compared.
    """
    outputs, source = sampled(pool, model, known, choice, SOURCE_ROWS)
    with one_thread():
        checked = fairness.profile(X, model.output(X), model.encoder.main)
    if difference := fairness.difference(checked, source, model.encoder.main, by_outputs):
        raise InputError(
            f"The rows of {name} are no fair sample of the source: they differ from it in "
            f"{difference}. So they allow no promise about it. {DRAW}"
        )
    return outputs


def sampled(
    pool: Pool, model: Model, known: KnownRows, choice: Any, count: int
) -> tuple[Floats, Profile]:
    """The outputs for ``count`` uniform rows, and the profile of some that were not trained on."""
    rng, encoder = keyed_rng("shares"), model.encoder
    rows = uniform_ids(pool.n_rows, min(pool.n_rows, count), rng)
    some = np.zeros(len(rows), bool)
    some[rng.permutation(len(rows))[: fairness.COMPARED_ROWS]] = True
    with open_backend(choice, seconds=1e-8 * pool.n_rows * encoder.layout.n_features) as backend:
        parts, ids = read_rows(pool, rows, backend), ids_at(pool, rows[some], backend)
    ends = np.cumsum([count_rows(part) for part in parts])[:-1]
    with one_thread():
        found, is_read = [], []
        for part in parts:
            found.append(model.output(X := encoder.transform(part)))
            is_read.append(
                ~np.isin(np.arange(len(found[-1])), list(unread_among(encoder, part, X)))
            )
        outputs, readable = np.concatenate(found), np.concatenate(is_read)
        pairs = zip(parts, np.split(some, ends), strict=True)
        source = stack_rows(
            [encoder.main.transform(take_rows(*pair)) for pair in pairs if pair[1].any()]
        )
        # Rows that were trained on are not among the checked ones, so they are not compared.
        fresh = ~known.among(source, None if ids is None else pa.chunked_array([ids]), encoder.main)
        fresh &= readable[some]
        compared = fairness.profile(take_rows(source, fresh), outputs[some][fresh], encoder.main)
    return outputs[readable], compared


def _is_of_source(
    data: Dataset, checked_rows: KnownRows, pool: Pool, model: Model, choice: Any
) -> bool:
    found, name = find_in_pool(pool, model.encoder, checked_rows, choice), data.files[0]
    n_rows = len(data.y) if checked_rows.is_named else checked_rows.n_distinct
    if len(found) < MIN_SHARE_IN_SOURCE * n_rows:
        problem = f"Only {len(found):,} of the {len(data.y):,} checked rows are in the source"
    elif checked_rows.is_named and fairness.is_clustered(np.array([*found.values()]), pool.n_rows):
        problem = f"The rows of {name} come from only a part of the source"
    else:
        return True
    message = f"{problem}, so what they show holds for rows like them, and not for this source."
    warnings.warn(f"{message} {DRAW}", RayslWarning, stacklevel=2)
    return False


def _account(n_rows: int, n_trained_on: int, n_blank: int, n_deleted: int) -> list[str]:
    lines = []
    if n_trained_on:
        lines.append(f"{n_trained_on:,} checked rows were trained on, so {n_rows:,} count.")
    if n_blank:
        lines.append(
            f"{n_blank:,} checked rows are blank, and count as mistakes. If the checker only "
            "stopped early, delete the rows after the last answer."
        )
    if n_deleted:
        lines.append(f"{n_deleted:,} rows were deleted from the sheet, and count as mistakes.")
    return lines


def _new_class_lines(new: list[Any], y: Any, n_known: int) -> list[str]:
    if not new:
        return []
    counts = (indicators(y, n_known + len(new))[:, n_known:] > 0).sum(axis=0).tolist()
    kind = "class" if y.ndim == 1 else "tag"
    return [
        f"The model lacks the {kind} {name!r}, which {count:,} of the {len(y):,} checked rows have."
        for name, count in Counter(dict(zip(new, counts, strict=True))).most_common(10)
    ]
