"""The blocks of features that text and image columns add to a row."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix
from raysl.core.stored import require, require_array, stored
from raysl.data.media.embedding import Embedding
from raysl.data.media.histograms import Histograms
from raysl.data.media.words import Words, split_terms
from raysl.schema.layout import Layout

PIXELS = -1  # in place of a column: the numeric columns together
LENGTH = 5.0  # scales each view to weigh like 25 standardised columns
FITTED_ROWS = 2_000


@stored("media-block")
@dataclass(frozen=True, eq=False)
class Block:
    """One column's features, with a single scale for each view. Words stay sparse."""

    place: int
    features: Words | Histograms | Embedding
    center: Floats
    scale: Floats

    @staticmethod
    def fit(place: int, features: Words | Histograms | Embedding, cells: Any) -> Block:
        if isinstance(features, Words):
            return Block(place, features, np.empty(0), np.empty(0))
        values = features(cells[:: 1 + len(cells) // FITTED_ROWS]).astype(np.float64)
        if not len(values := values[~np.isnan(values[:, 0])]):
            raise InputError("None of the images could be read. Check their paths.")
        sizes = list(features.views().values())
        variances = np.add.reduceat(values.var(axis=0), np.cumsum([0, *sizes[:-1]]))
        scale = LENGTH / np.sqrt(np.where(variances > 1e-12, variances, np.inf))
        return Block(place, features, values.mean(axis=0), np.repeat(scale, sizes))

    @property
    def width(self) -> int:
        return sum(self.features.views().values())

    def of_rows(self, rows: Any, pixels: Any, layout: Layout, shared: dict[Any, Any]) -> Matrix:
        """``shared`` keeps the terms and vectors of these rows for other blocks of the column."""
        features = self.features
        cells = cells_of(self.place, features, rows, pixels, layout)
        if isinstance(features, Words):
            if (key := (self.place, features.pairs)) not in shared:
                shared[key] = split_terms(cells, features.pairs)
            terms, places = shared[key]
            return (features.weigh(terms, places, len(cells)) * LENGTH).astype(np.float32)
        if (self.place, features) not in shared:
            shared[self.place, features] = features(cells)
        values = shared[self.place, features]
        return np.nan_to_num((values - self.center) * self.scale).astype(np.float32)

    def check(self) -> None:
        require(isinstance(self.features, Words | Histograms | Embedding), "features of a column")
        width = 0 if isinstance(self.features, Words) else self.width
        for name, values in ("center", self.center), ("scale", self.scale):
            require_array(values, name, np.float64, (width,))


def cells_of(block_place: int, features: Any, rows: Any, pixels: Any, layout: Layout) -> Any:
    """What ``features`` are computed from. A pretrained model gets pixel columns as images."""
    if block_place != PIXELS:
        return rows.column(block_place)
    return as_files(pixels, layout) if isinstance(features, Embedding) else pixels


def as_files(pixels: Any, layout: Layout) -> pa.Array:
    from PIL import Image

    files = []
    for row in np.nan_to_num(np.asarray(pixels, np.float64)):
        grey = (row - row.min()) * 255 / (np.ptp(row) or 1)
        image = grey.astype(np.uint8).reshape(*layout.image_shape[:2], -1)
        Image.fromarray(image.squeeze(2) if image.shape[2] == 1 else image).save(
            file := io.BytesIO(), "BMP"
        )
        files.append(file.getvalue())
    return pa.array(files, pa.binary())


def embedded_places(layout: Layout) -> tuple[Embedding | None, list[int]]:
    """The pretrained model, and the columns that it reads."""
    if not layout.embed:
        return None, []
    embedding = Embedding.of(layout.embed)
    kind = "image" if embedding.of_images else "text"
    places = [at for at, found in enumerate(layout.kinds) if found == kind]
    places += [PIXELS] * bool(layout.image_shape and embedding.of_images)
    if not places:
        raise InputError(f"{layout.embed} embeds {kind}, and no column holds any. See --{kind}.")
    return embedding, places


def fit_blocks(
    rows: Any, pixels: Any, layout: Layout, vocabulary: Callable[[int], Words] | None = None
) -> tuple[Block, ...]:
    """The dense blocks, then the words: all of them, or the ``vocabulary`` of each place."""
    vocabulary = vocabulary or (lambda place: Words.fit(rows.column(place)))
    embedding, places = embedded_places(layout)
    found: list[tuple[int, Any]] = [(place, embedding) for place in places]
    for place, kind in enumerate(layout.kinds):
        if kind == "image":
            found.append((place, Histograms.fit(rows.column(place), None)))
    if layout.image_shape:
        found.append((PIXELS, Histograms.fit(pixels, layout.image_shape)))
    for place, kind in enumerate(layout.kinds):
        if kind == "text" and len((words := vocabulary(place)).weights):
            found.append((place, words))
    return tuple(
        Block.fit(at, features, cells_of(at, features, rows, pixels, layout))
        for at, features in found
    )


def beside(parts: list[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.hstack(parts)
    from scipy import sparse

    return sparse.hstack(list(map(sparse.csr_matrix, parts)), "csr", np.float32)
