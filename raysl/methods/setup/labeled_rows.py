"""The labeled rows and what is derived from them, independent of pool and method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.limits import check_limit
from raysl.core.rows import Ints, Matrix, count_rows, is_numeric, is_sparse, take_rows
from raysl.core.seeds import keyed_rng
from raysl.data.features.encoder import Encoder
from raysl.data.labels.chance import equal_rows
from raysl.data.labels.known_rows import KnownRows, sketch
from raysl.data.labels.provenance import Provenance
from raysl.data.labels.split import Labels
from raysl.ensemble.tags import strata
from raysl.ensemble.validation import Ties, joined_units
from raysl.methods.base.features import Features
from raysl.methods.setup.near_copies import find_copies
from raysl.schema.layout import Layout
from raysl.storage.record import Examples

EXAMPLE_CELLS, WIDEST_EXAMPLE = 2**20, 1_000  # rows of words are wider, and mostly zeros


@dataclass(frozen=True, eq=False)
class LabeledRows:
    table: Matrix  # before preprocessing, with any unlabeled rows
    places: Ints  # of the labeled rows in the table
    y: NDArray[Any]  # codes into ``classes``, values, or booleans (rows, tags)
    classes: NDArray[Any] | None
    layout: Layout
    table_provenance: Provenance
    tag_form: str | None = None

    @staticmethod
    def of(
        table: Matrix, labels: Labels, layout: Layout, provenance: Provenance | None = None
    ) -> LabeledRows:
        if len(labels.labeled) != count_rows(table):
            raise InputError(
                f"X and y have inconsistent numbers of samples: {count_rows(table)} and "
                f"{len(labels.labeled)}."
            )
        if labels.classes is not None:
            check_limit("classes", len(labels.classes))
        places, provenance = (
            np.flatnonzero(labels.labeled),
            provenance or Provenance.of(len(labels.labeled)),
        )
        if provenance.times is not None and len(
            blank := places[np.isnan(provenance.times[places])]
        ):
            raise InputError(f"Row {blank[0]}, counted from 0, has a label and no time.")
        return LabeledRows(
            table, places, labels.y, labels.classes, layout, provenance, labels.tag_form
        )

    def subset(self, rows: Ints) -> LabeledRows:
        """Those at sorted ``rows`` among the labeled ones."""
        if len(rows) == len(self.y):
            return self
        return replace(self, places=self.places[rows], y=self.y[rows])

    @cached_property
    def rows(self) -> Matrix:
        return take_rows(self.table, self.places)

    @cached_property
    def provenance(self) -> Provenance:
        return self.table_provenance.take(self.places)

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    @cached_property
    def encoder(self) -> Encoder:
        """The usual preprocessing, from these rows alone, even for a method that takes none."""
        is_text = self.layout.container == "text"
        layout = None if self.layout.is_raw else self.layout
        with one_thread():
            return Encoder.fit(self.rows, Features(text=[0]) if is_text else "auto", layout)

    @cached_property
    def X(self) -> Matrix:
        with one_thread():
            return self.encoder.transform(self.rows)

    @cached_property
    def groups(self) -> Ints | None:
        """The user's, numbered from 0. A row without one is a group by itself."""
        groups = self.provenance.filled_groups()
        return None if groups is None else joined_units(groups, np.arange(len(groups)))

    @cached_property
    def ties(self) -> Ties:
        groups, times, ids = self.groups, self.provenance.times, self.provenance.ids
        given = self.provenance.groups
        if given is not None and len(np.unique(given[given >= 0])) == len(given):
            # One group per row declares the rows independent, however similar they are.
            return replace(Ties.none(len(given)), times=times, has_groups=True)
        units, equal = self._copies()
        # Equal rows are one row, unless their ids, labels or times differ.
        marks = [equal, self.y] if times is None else [equal, self.y, times]
        if ids is not None:
            marks.append(ids.combine_chunks().dictionary_encode(null_encoding="encode").indices)
        repeated = np.ones(len(units), bool)
        repeated[equal_rows(np.column_stack(marks).astype(np.float64))[0]] = False
        if groups is None:
            return Ties(units, repeated, times)
        # Merge groups that share rows, unless a few common rows would chain most of them.
        joined = joined_units(groups, units)
        is_chain = np.bincount(joined).max() > max(2 * np.bincount(groups).max(), len(groups) / 10)
        return Ties(groups if is_chain else joined, repeated, times, True, units)

    @property
    def n_near_copies(self) -> int:
        """The rows with a copy or near-copy outside their own group."""
        ties, groups = self.ties, self.groups
        if ties.has_groups and ties.copies is None:
            return 0
        sets = ties.units if ties.copies is None else ties.copies
        pairs = np.column_stack([sets, np.arange(len(sets)) if groups is None else groups])
        n_groups = np.bincount(np.unique(pairs, axis=0)[:, 0])
        return int(np.count_nonzero(n_groups[sets] > 1))

    def _copies(self) -> tuple[Ints, Ints]:
        try:
            encoder, X = self.encoder, self.X
        except (InputError, pa.ArrowException):  # only the members can read these rows
            equal = equal_rows(sketch(self.rows))[1]
            return equal, equal
        with one_thread():
            return find_copies(X, self.y, encoder)

    @property
    def is_plain_table(self) -> bool:
        """Whether it is numbers and categories with no times, wild values or near-copies."""
        try:
            encoder = self.encoder
        except (InputError, pa.ArrowException):
            return not self.n_near_copies
        return not (encoder.bounds is not None or encoder.blocks or self.n_near_copies)

    @property
    def seen(self) -> Ints:
        """The rows that a person has seen: those with a label, and all of the later files."""
        return np.union1d(self.places, np.flatnonzero(self.table_provenance.files > 0))

    def examples(self, encoder: Encoder) -> Examples | None:
        """As many as fit in `EXAMPLE_CELLS`, with every class. None unless they are numbers."""
        order = keyed_rng("examples").permutation(len(self.y))
        firsts = (
            order[np.unique(strata(self.y)[order], return_index=True)[1]]
            if self.n_classes
            else order[:0]
        )
        count = EXAMPLE_CELLS // min(encoder.n_outputs or 1, WIDEST_EXAMPLE)
        kept, ids = np.union1d(order[:count], firsts), self.provenance.ids
        with one_thread():
            X = encoder.transform(take_rows(self.rows, kept))
        if not is_numeric(X) or not np.isfinite(X.data if is_sparse(X) else X).all():
            return None
        names = self.places[kept].tolist() if ids is None else ids.take(kept).to_pylist()
        is_plain = all(isinstance(name, int | str | None) for name in names)
        X = X.tocsr().astype(np.float32) if is_sparse(X) else np.asarray(X, np.float32)
        return Examples(X, self.y[kept], names if is_plain else list(map(str, names)))

    def known(self, encoder: Encoder, rows: Ints | None = None) -> KnownRows:
        """``rows`` of the table, by default the `seen` ones, as ``encoder`` has them."""
        rows, ids = self.seen if rows is None else rows, self.table_provenance.ids
        with one_thread():
            X = encoder.main.transform(take_rows(self.table, rows))
        return KnownRows.of(X, None if ids is None else ids.take(rows))
