"""Rows that a model cannot read: an image is broken, or images are all it has and none is there."""

from __future__ import annotations

from typing import Any

import numpy as np

from raysl.core.rows import Ints, Matrix, take_rows
from raysl.data.features.encoder import Encoder
from raysl.data.media.pictures import unreadable
from raysl.schema.conform import conform
from raysl.schema.layout import Layout


def has_images(layout: Layout) -> bool:
    return "image" in layout.kinds and not layout.is_raw


def unread_rows(layout: Layout, rows: Any) -> dict[int, str]:
    """The reason for each such row, by its position. Every image is decoded."""
    if not has_images(layout):
        return {}
    rows, reasons = conform(layout, rows, "X"), dict[int, str]()
    is_empty = np.full(len(rows), set(layout.kinds) <= {"image", "unused"})
    for place in _image_places(layout):
        column = rows.column(place)
        is_given = np.array([bool(cell) for cell in column.to_pylist()], bool)
        is_empty &= ~is_given
        for row, reason in enumerate(unreadable(column)):
            if reason and is_given[row]:
                reasons.setdefault(row, reason)
    reasons |= dict.fromkeys(np.flatnonzero(is_empty).tolist(), "It has no image.")
    return dict(sorted(reasons.items()))


def blank_rows(encoder: Encoder, X: Matrix) -> Ints:
    """The preprocessed rows with blank image features. Only these can be unreadable."""
    is_blank = np.zeros(X.shape[0], bool)
    for place in _image_places(encoder.layout) if encoder.blocks else ():
        outputs = X[:, np.flatnonzero(encoder.sources() == place)]
        is_blank |= np.asarray(abs(outputs).sum(axis=1)).ravel() == 0
    return np.flatnonzero(is_blank)


def unread_among(encoder: Encoder, rows: Any, X: Matrix) -> dict[int, str]:
    """`unread_rows` for ``rows`` that were preprocessed to ``X``, without decoding them again."""
    if not (has_images(encoder.layout) and len(blank := blank_rows(encoder, X))):
        return {}
    found = unread_rows(encoder.layout, take_rows(conform(encoder.layout, rows, "X"), blank))
    return {int(blank[row]): reason for row, reason in found.items()}


def _image_places(layout: Layout) -> list[int]:
    return [place for place, kind in enumerate(layout.kinds) if kind == "image"]
