"""A fit learns nothing from rows whose images cannot be read, and gives them no label."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from raysl.core.errors import InputError, RayslWarning
from raysl.core.pool import Pool
from raysl.core.rows import Ints, Matrix, Rows, stack_rows, take_rows
from raysl.data.features.encoder import Encoder
from raysl.data.features.unread import blank_rows, unread_rows
from raysl.data.labels.split import Labels
from raysl.data.pool.open import ids_at
from raysl.data.pool.samples import read_rows
from raysl.engine.context import RunContext
from raysl.schema.layout import Layout

NAMED_ROWS = 20


def readable_labels(X: Matrix, labels: Labels, layout: Layout) -> Labels:
    """``labels`` with those of the unread rows taken away."""
    places = np.flatnonzero(labels.labeled)
    if not (unread := unread_rows(layout, take_rows(X, places))):
        return labels
    row, reason = next(iter(unread.items()))
    message = f"{len(unread):,} labeled rows cannot be read, such as row {places[row]}: {reason}"
    if 2 * len(unread) > len(places):
        raise InputError(message)
    warnings.warn(f"{message} They are left out.", RayslWarning, stacklevel=4)
    labeled, y = labels.labeled.copy(), np.delete(labels.y, list(unread), axis=0)
    labeled[places[list(unread)]] = False
    if labels.classes is None or labels.tag_form:
        return replace(labels, labeled=labeled, y=y)
    kept, codes = np.unique(y, return_inverse=True)
    return Labels(labeled, codes, labels.classes[kept])


def unread_in_pool(context: RunContext, pool: Pool, encoder: Encoder, scans: bool) -> Ints:
    """Among the rows that a fit can reach: all if it ``scans``, and otherwise its sample."""
    find = partial(_blank_ids, encoder)
    blank = np.concatenate(context.gather(find)) if scans else find(context.sample())
    if not len(blank):
        return blank
    rows = stack_rows(read_rows(pool, blank, context.backend))
    if len(unread := blank[list(unread_rows(encoder.layout, rows))]):
        ids = ids_at(pool, unread[:NAMED_ROWS])
        names = [str(name) for name in (unread[:NAMED_ROWS] if ids is None else ids.to_pylist())]
        message = f"{len(unread):,} pool rows cannot be read, and are skipped: {', '.join(names)}"
        warnings.warn(message + " and more" * (len(unread) > NAMED_ROWS) + ".", RayslWarning, 2)
    return unread


def _blank_ids(encoder: Encoder, rows: Rows) -> Ints:
    return rows.ids[blank_rows(encoder, rows.X)]
