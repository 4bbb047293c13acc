"""Recognise rows that a person has seen, also after a spreadsheet has rounded their numbers."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.rows import Floats, Ints, Matrix, count_rows, is_numeric, take_rows
from raysl.core.seeds import keyed_uniform
from raysl.core.stored import require, require_array, stored
from raysl.data.features.encoder import Encoder
from raysl.data.labels import chance

WIDTH = 16
# How far two sketches may differ in a coordinate, as a share of their size. An equal id needs
# only a rough check, against files that each number their rows from 0.
TOLERANCE, TOLERANCE_WITH_ID = 1e-4, 0.05
COMMON = 3  # a value that new rows have this many times as often as known ones is just frequent


def sketch(X: Matrix, width: int = WIDTH) -> Floats:
    """Fixed random projections of preprocessed rows, which roughly keep their distances.

    Rows that are not numbers, such as text, are hashed: only equal ones come out close.
    """
    if not is_numeric(X):
        if hasattr(X, "iloc"):
            rows = X.itertuples(index=False, name=None)
        else:
            rows = X.tolist() if isinstance(X, np.ndarray) else X.to_pylist()
        return _directions(np.array([zlib.crc32(repr(row).encode()) for row in rows]), width)
    if isinstance(X, np.ndarray):
        finite = X if np.isfinite(X.sum()) else np.nan_to_num(X)
        return np.asarray(finite @ _directions(np.arange(X.shape[1]), width))
    used = np.unique(X.indices)
    return np.asarray(X[:, used] @ _directions(used, width))


def _directions(numbers: NDArray[Any], width: int) -> Floats:
    cells = numbers.astype(np.int64)[:, None] * WIDTH + np.arange(width)
    return (keyed_uniform(cells) - 0.5) * np.sqrt(12 / WIDTH)


@stored("known-rows")
@dataclass(frozen=True, eq=False)
class KnownRows:
    sketches: NDArray[np.float32]
    ids: list[str | None] | None = None

    @staticmethod
    def of(X: Matrix, ids: Any = None) -> KnownRows:
        names = None if ids is None else pa.chunked_array([ids]).cast(pa.string()).to_pylist()
        return KnownRows(sketch(X).astype(np.float32), names)

    @staticmethod
    def none() -> KnownRows:
        return KnownRows(np.empty((0, WIDTH), np.float32))

    def __add__(self, other: KnownRows) -> KnownRows:
        ids = [name for rows in (self, other) for name in rows.ids or [None] * len(rows.sketches)]
        return KnownRows(np.concatenate([self.sketches, other.sketches]), ids)

    @property
    def is_named(self) -> bool:
        return self.ids is not None and None not in self.ids

    @property
    def n_distinct(self) -> int:
        return len(chance.equal_rows(self.sketches.round(4) + np.float32(0))[0])

    def find(self, X: Matrix, ids: pa.ChunkedArray | None, by_id: bool = False) -> Ints:
        """Which known row each row is, or -1. With ``by_id``, equal values under another id
        make another row."""
        found = np.full(count_rows(X), -1)
        if not (len(found) and len(self.sketches)):
            return found
        self._find_by_id(X, ids, found)
        if by_id and ids is not None and self.is_named:
            return found
        order = np.argsort(self.sketches[:, 0], kind="stable")
        firsts, queries = self.sketches[order, 0], sketch(X, 1)[:, 0]
        reach = self._reach(TOLERANCE).max()
        low, high = (
            np.searchsorted(firsts, queries - reach),
            np.searchsorted(firsts, queries + reach),
        )
        for step in range((high - low).max()):
            near = order[np.minimum(low + step, len(order) - 1)]
            self._confirm(X, np.where(low + step < high, near, -1), TOLERANCE, found)
        return found

    def among(self, X: Matrix, ids: pa.ChunkedArray | None, encoder: Encoder) -> NDArray[np.bool_]:
        """Which of further labeled rows are known ones: by id, or by values too rare to recur."""
        found = self.find(X, None)
        if not len(self.sketches):
            return found >= 0
        values = chance.equal_rows(self.sketches)[1]
        times_known, times_new = np.bincount(values)[values], np.bincount(found + 1)[found + 1]
        by_values, expected = (found >= 0) & (times_new <= COMMON * times_known[found]), 0
        if by_values.any() and is_numeric(X) and X.shape[1] <= chance.MOST_COLUMNS:
            expected = (self.find(chance.shuffled(chance.as_points(X), encoder), None) >= 0).sum()
        by_id = np.full(len(found), -1)
        self._find_by_id(X, ids, by_id)
        return (by_id >= 0) | (by_values & ((found >= 0).sum() > 2 * (expected + expected**0.5)))

    def _find_by_id(self, X: Matrix, ids: pa.ChunkedArray | None, found: Ints) -> None:
        if ids is not None and self.ids is not None:
            names = pa.array(self.ids, pa.string())
            index = pc.index_in(ids.cast(pa.string()), names, skip_nulls=True)
            self._confirm(X, index.fill_null(-1).to_numpy(), TOLERANCE_WITH_ID, found)

    def _reach(self, tolerance: float) -> Floats:
        return tolerance * (np.abs(self.sketches).mean(axis=1) + 1e-3)

    def _confirm(self, X: Matrix, guess: Ints, tolerance: float, found: Ints) -> None:
        rows = np.flatnonzero((guess >= 0) & (found < 0))
        if len(rows):
            gap = np.abs(sketch(take_rows(X, rows)) - self.sketches[guess[rows]]).max(axis=1)
            rows = rows[gap <= self._reach(tolerance)[guess[rows]]]
            found[rows] = guess[rows]

    def check(self) -> None:
        require_array(self.sketches, "sketches", np.float32, (None, WIDTH))
        require(self.ids is None or len(self.ids) == len(self.sketches), "one id a known row")
