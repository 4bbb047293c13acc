"""Preprocessing for the methods that learn from the whole pool.

It takes from the labeled rows only what it must, so that one graph serves any labels.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats, Matrix
from raysl.data.features import categories, scaling
from raysl.data.features.containers import numeric_parts, pixels_of, to_sparse
from raysl.data.features.encoder import Encoder
from raysl.data.features.fences import OPEN, POOL_REACH, fences
from raysl.data.features.shared_scale import rescaled
from raysl.data.media.blocks import fit_blocks
from raysl.data.media.words import Each, LabeledTexts, Words

TASK_COLUMNS = 100


def _scales(parts: list[NDArray[Any]], each: Each) -> list[Floats]:
    """`scaling.fit`, for a wide table in tasks."""
    columns = [column for part in parts for column in (part.T if part.ndim == 2 else [part])]
    groups = [columns[at : at + TASK_COLUMNS] for at in range(0, len(columns), TASK_COLUMNS)]
    found = (each if groups[1:] else map)(partial(scaling.fit, reach=POOL_REACH), groups)
    return [np.concatenate(values, axis=-1) for values in zip(*found, strict=True)]


def fit_on_pool(
    plain: Encoder,
    rows: Matrix,
    labeled: tuple[Matrix, NDArray[Any]] | None = None,
    keeps_words: bool = False,
    each: Each = map,
) -> Encoder:
    """The columns of ``plain`` with the scales, categories and vocabulary of the pool's ``rows``.

    ``labeled`` are conformed rows and their targets. With ``keeps_words`` the vocabulary has all
    of their words, and otherwise only the common ones that tell the target.
    """
    layout = plain.layout
    if layout.is_sparse:
        X = to_sparse(rows, layout)
        # Dozens of times the usual value are normal for counts, so the fence stands further out.
        most = fences(np.abs(X.data)[:, None], POOL_REACH**2)[1, 0] if X.nnz else np.inf
        bounds = np.repeat([[-most], [most], *OPEN[2:]], len(plain.scale), axis=1)
        return rescaled(replace(plain, scale=scaling.fit_sparse(X, most), bounds=bounds), rows)

    def vocabulary(place: int) -> Words:
        texts = labeled and LabeledTexts(labeled[0].column(place), labeled[1], keeps_words)
        return Words.of_pool(rows.column(place), texts, each)

    places = [place for place, kind in enumerate(layout.kinds) if kind == "category"]
    pooled = (categories.choose(rows.column(place), layout.read)[0] for place in places)
    pairs = zip(pooled, plain.categories, strict=True)
    encoder = replace(
        plain,
        categories=tuple(categories.united(*pair, layout.read) for pair in pairs),
        blocks=fit_blocks(rows, pixels_of(rows, layout), layout, vocabulary),
    )
    if not len(plain.scale):
        return encoder
    center, scale, bounds = _scales(numeric_parts(rows, layout), each)
    encoder = rescaled(replace(encoder, center=center, scale=scale, bounds=bounds), rows)
    # Times stay within the labeled range, and a column that is flat in the pool has no scale there.
    labeled_bounds = OPEN if plain.bounds is None else plain.bounds
    is_time = plain.is_time(labeled_bounds) & np.isfinite(labeled_bounds[:2]).all(axis=0)
    as_labeled = is_time | ((encoder.scale == 0) & (plain.scale > 0))
    return replace(
        encoder,
        center=np.where(as_labeled, plain.center, center),
        scale=np.where(as_labeled, plain.scale, encoder.scale),
        bounds=np.where(as_labeled, labeled_bounds, bounds),
    )
