"""Preprocessing that is fitted on the labeled rows and saved with the model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, Ints, Matrix, evenly_spaced, take_rows
from raysl.core.stored import require, require_array, stored
from raysl.data.features import categories, scaling
from raysl.data.features.containers import (
    in_container,
    is_matrix,
    numeric_parts,
    pixels_of,
    to_sparse,
)
from raysl.data.features.fences import LABELED_REACH, OPEN
from raysl.data.media import blocks as media
from raysl.data.media.blocks import Block
from raysl.schema import inputs
from raysl.schema.cells import Notation
from raysl.schema.columns import NUMERIC
from raysl.schema.conform import conform
from raysl.schema.layout import Layout
from raysl.schema.names import listing

BLOCK_CELLS, LEAST_BLOCK_ROWS = 2**21, 4096
FAR = 10.0  # standard deviations
UNIX_SECONDS = (9e8, 2.5e9)  # the years 1998 to 2049


@stored("encoder")
@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns rows into what members see.

    Numbers are standardised and missing ones take the mean; they come first, in their order.
    Indicator columns for the categories follow, and then the blocks of text and images. Sparse
    rows are only scaled. The outputs of ``labels_only``, if there is one, come last.
    """

    layout: Layout
    raw: bool  # ``preprocess=None``
    center: Floats = field(default_factory=lambda: np.empty(0))  # of each numeric output
    scale: Floats = field(default_factory=lambda: np.empty(0))  # a factor: 0 if constant
    categories: tuple[tuple[str, ...], ...] = ()  # of each category column
    notes: tuple[str, ...] = ()
    usual_shares: Floats | None = None  # `odd_shares` of the rows that it was fitted on
    shared: bool = False  # whether most outputs have one scale, as pixels do
    blocks: tuple[Block, ...] = ()
    bounds: Floats | None = None  # see `fences`: values are clipped to the first two rows
    left_out: tuple[str, ...] = ()  # the notes on columns that it cannot use
    # If this encoder was fitted on the pool: the encoder for members that use only the labels.
    labels_only: Encoder | None = None

    @staticmethod
    def fit(
        X: Any, preprocess: Any, layout: Layout | None = None, with_blocks: bool = True
    ) -> Encoder:
        """Learn from the labeled rows, whose ``layout`` is worked out unless it is given.

        Without ``with_blocks`` it only settles what each column is, which costs little.
        """
        X = inputs.as_rows(X, preprocess)
        layout = (layout or Layout.of(X, raw=preprocess is None)).with_features(preprocess)
        if preprocess is None:
            return Encoder(layout, raw=True)
        notation = Notation(layout.read)
        X = conform(layout, X, "X", notation=notation)
        layout = layout.having_seen(notation)
        if layout.is_sparse:
            scale = scaling.fit_sparse(to_sparse(X, layout))
            return Encoder(layout, False, np.zeros(len(scale)), scale)
        layout, chosen, notes, left_out = categories.choose_all(X, layout)
        parts = [] if layout.image_shape else numeric_parts(X, layout)
        center, scale, fences = scaling.fit(parts, LABELED_REACH)
        blocks = media.fit_blocks(X, pixels_of(X, layout), layout) if with_blocks else ()
        encoder = Encoder(layout, False, center, scale, chosen, notes, blocks=blocks)
        if not (encoder.n_outputs or (layout.has_media and not with_blocks)):
            raise InputError(
                f"No column can serve as a feature. {' '.join(left_out)} Name text with --text."
            )
        bounds = encoder._needed_bounds(parts, fences) if len(scale) else None
        return replace(encoder, bounds=bounds, left_out=left_out).with_usual_shares(X)

    def _needed_bounds(self, parts: list[NDArray[Any]], fences: Floats) -> Floats | None:
        """The fences of columns that hold wild values, and the labeled range of times."""
        numbers = np.column_stack(parts)
        seen = np.array([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], np.float64)
        is_wild, is_time = (seen[0] < fences[0]) | (seen[1] > fences[1]), self.is_time(seen)
        if not (is_wild | is_time).any():
            return None
        bounds = np.where(is_wild, fences, OPEN)
        bounds[:2] = np.where(is_time & ~np.isnan(seen), seen.clip(*bounds[:2]), bounds[:2])
        bounds[2:, is_time] = OPEN[2:]
        return bounds

    def is_time(self, ranges: Floats) -> NDArray[np.bool_]:
        """Which numbers are dates, or by their ``ranges`` Unix times in any usual unit."""
        kinds = np.array([kind for _, kind, _ in self.layout.columns()])
        units = 1000.0 ** np.arange(4)[:, None]
        is_unix = (ranges[0] >= UNIX_SECONDS[0] * units) & (ranges[1] <= UNIX_SECONDS[1] * units)
        return (kinds[self.sources()[: len(self.scale)]] == "date") | is_unix.any(axis=0)

    def all_notes(self) -> list[str]:
        """What the user should know about the columns."""
        constant = self.constant_columns()
        ignored = [f"Constant in the labeled rows, so ignored: {listing(constant)}."]
        return [*self.left_out, *self.notes, *ignored * bool(constant)]

    @cached_property
    def main(self) -> Encoder:
        """This encoder without `labels_only`."""
        return self if self.labels_only is None else replace(self, labels_only=None)

    @cached_property
    def _limits(self) -> NDArray[np.float32]:
        return scaling.limits(self.center, self.scale, self.bounds)

    def transform(self, rows: Any) -> Matrix:
        """A C-ordered float32 matrix, or CSR for sparse rows, or with ``raw`` the rows as given."""
        rows = conform(self.layout, rows, "X")
        return in_container(rows, self.layout) if self.raw else media.beside(self._parts(rows, {}))

    def _parts(self, rows: Matrix, shared: dict[Any, Any]) -> list[Matrix]:
        """The outputs of conformed rows. ``shared`` holds what `labels_only` can reuse."""
        layout = self.layout
        if layout.is_sparse:
            parts = [scaling.apply_sparse(to_sparse(rows, layout), self.scale, self._limits)]
        else:
            parts, pixels = [self.structured(rows)], pixels_of(rows, layout)
            parts += (block.of_rows(rows, pixels, layout, shared) for block in self.blocks)
        return parts + (self.labels_only._parts(rows, shared) if self.labels_only else [])

    def in_blocks(self, rows: Any) -> Iterator[Matrix]:
        """`transform`, in blocks that stay in the processor's cache where the rows are dense."""
        if self.raw or self.layout.is_sparse or self.blocks:
            yield self.transform(rows)
            return
        rows = conform(self.layout, rows, "X")
        step = max(LEAST_BLOCK_ROWS, BLOCK_CELLS // self.n_outputs)
        for start in range(0, rows.shape[0], step):
            yield media.beside(self._parts(take_rows(rows, slice(start, start + step)), {}))

    def structured(self, rows: Any) -> Matrix:
        """The outputs of the numbers and the categories of conformed rows."""
        out = np.empty((rows.shape[0], self.n_structured), np.float32)
        start = len(self.center)
        parts = numeric_parts(rows, self.layout) if start else []
        infinite = scaling.apply(parts, self.center, self.scale, self._limits, out)
        if infinite is not None:
            name = self.layout.column_names[self.sources()[infinite]]
            raise InputError(f"Column {name!r}: {inputs.INFINITE}")
        if self.categories:
            out[:, start:] = 0
            for place, known in zip(self._places("category"), self.categories, strict=True):
                codes = categories.codes(rows.column(place), known, self.layout.read)
                seen = np.flatnonzero(codes >= 0)
                out[seen, start + codes[seen]] = 1
                start += len(known)
        return out

    @property
    def n_outputs(self) -> int:
        if self.raw:
            return sum(self.layout.widths) if is_matrix(self.layout) else self.layout.n_features
        further = self.labels_only.n_outputs if self.labels_only else 0
        return self.n_structured + sum(block.width for block in self.blocks) + further

    @property
    def n_structured(self) -> int:
        return len(self.center) + sum(map(len, self.categories))

    def _places(self, *kinds: str) -> list[int]:
        return [j for j, kind in enumerate(self.layout.kinds) if kind in kinds]

    def sources(self) -> Ints:
        """For each output, the input column that it comes from."""
        layout = self.layout
        if self.labels_only:
            return np.concatenate([self.main.sources(), self.labels_only.sources()])
        plain = set(layout.kinds) <= {"number"} and not (layout.image_shape or self.blocks)
        if plain or layout.is_sparse or (self.raw and not is_matrix(layout)):
            return np.arange(self.n_outputs)
        numeric = [] if layout.image_shape else self._places(*NUMERIC)
        places = [
            *numeric,
            *self._places("category"),
            *(max(block.place, 0) for block in self.blocks),
        ]
        counts = [layout.widths[j] for j in numeric] + [len(known) for known in self.categories]
        return np.repeat(
            np.array(places, np.int64), counts + [block.width for block in self.blocks]
        )

    def views(self) -> dict[str, Ints]:
        """The outputs of each kind of feature, for rows with text or images."""
        start, found = self.n_structured, {"columns": np.arange(self.n_structured)}
        for block in self.blocks:
            for name, width in block.features.views().items():
                earlier = found.get(name, np.empty(0, np.int64))
                found[name], start = np.r_[earlier, start : start + width], start + width
        return {name: outputs for name, outputs in found.items() if len(outputs) and self.blocks}

    def with_usual_shares(self, rows: Any) -> Encoder:
        """This encoder, with the `odd_shares` of ``rows`` as the baseline for warnings."""
        if self.raw or self.layout.is_sparse:
            return self
        some = take_rows(rows, evenly_spaced(rows.shape[0], 2000))
        X = self.structured(conform(self.layout, some, "X"))
        return replace(self, usual_shares=self.odd_shares(X, fitting=True))

    def odd_shares(self, X: Matrix, fitting: bool = False) -> Floats:
        """The shares of the rows that are missing, far away and unseen: (3, columns)."""
        found = np.zeros((3, self.layout.n_columns))
        sources = self.sources()
        start = len(self.scale)
        numbers, columns = X[:, :start], sources[:start]
        widths = np.bincount(columns, minlength=found.shape[1]).clip(1)
        # A missing value became the mean, so 0. Counts are not centered: their 0 is a value.
        missing = (numbers == 0).mean(axis=0) * ((self.scale != 0) & (self.center != 0))
        for kind, share in enumerate((missing, (np.abs(numbers) > FAR).mean(axis=0))):
            found[kind] = np.bincount(columns, share, found.shape[1]) / widths
        for known in self.categories:
            counts = X[:, start : start + len(known)].sum(axis=0)
            found[0, sources[start]] = counts[known.index("")] / len(X) if "" in known else 0
            # Categories seen once tell how often new ones turn up (Good and Turing).
            found[2, sources[start]] = 1 - counts[counts > fitting].sum() / len(X)
            start += len(known)
        return found

    def words(self) -> Ints | None:
        """The outputs that weigh the words of text columns."""
        return self.views().get("words")

    def constant_columns(self) -> list[str]:
        """The numeric columns that never varied in the labeled rows."""
        if self.raw or self.layout.is_sparse:
            return []
        sources, names = self.sources()[: len(self.scale)], self.layout.column_names
        return [names[j] for j in np.setdiff1d(sources, sources[self.scale != 0])]

    def check(self) -> None:
        layout = self.layout
        require(isinstance(layout, Layout) and type(self.raw) is bool, "an encoder's layout")
        require(isinstance(self.notes, tuple | list), "notes to be a list")
        notes = (*self.notes, *self.left_out)
        require(all(isinstance(note, str) for note in notes), "notes to be text")
        if self.labels_only is not None:
            require(isinstance(self.labels_only, Encoder), "a second encoder")
            require(self.labels_only.layout == layout, "both encoders to read the same columns")
        if self.raw:
            n_numeric = n_categorical = 0
        else:
            require(layout.container in ("array", "sparse", "table"), "rows that can be encoded")
            require("other" not in layout.kinds, "columns that can be encoded")
            numeric = [layout.widths[j] for j in self._places(*NUMERIC, "sparse")]
            n_numeric = sum(numeric) if layout.kinds else layout.n_columns
            n_numeric = 0 if layout.image_shape else n_numeric
            n_categorical = len(self._places("category"))
        places = range(media.PIXELS, layout.n_columns)
        require(all(isinstance(b, Block) and b.place in places for b in self.blocks), "blocks")
        if self.usual_shares is not None:
            require_array(self.usual_shares, "shares", np.float64, (3, layout.n_columns))
        if self.bounds is not None:
            require_array(self.bounds, "bounds", np.float64, (4, n_numeric))
        for name, values in ("center", self.center), ("scale", self.scale):
            require_array(values, name, np.float64, (n_numeric,))
            require(np.isfinite(values).all(), f"{name} to be finite")
        require(
            isinstance(self.categories, tuple)
            and len(self.categories) == n_categorical
            and all(isinstance(known, tuple) for known in self.categories)
            and all(isinstance(word, str) for known in self.categories for word in known),
            "the categories of each category column",
        )
