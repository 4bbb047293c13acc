"""A row that is labeled again under its id: a later file may repeat it, or correct its label."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.rows import Ints
from raysl.data.labels.provenance import Provenance
from raysl.schema import columns
from raysl.schema.names import name_key

MOST_LAGS = 50  # an id with more rows than this names a group, and not a row
AGREEMENT = 0.95  # of the columns, for a correction


def superseded(
    X: pa.Table, y: NDArray[Any], labeled: Ints, provenance: Provenance
) -> tuple[Ints, Ints]:
    """The rows whose id gets another label in a later file, and those that repeat an earlier row.

    Files that each number their rows from 0 share ids, so the values must agree too.
    """
    assert provenance.ids is not None
    names = provenance.ids.take(labeled).cast(pa.string()).fill_null("").combine_chunks()
    is_named = np.asarray(names.to_numpy(zero_copy_only=False) != "")
    codes = names.dictionary_encode().indices.to_numpy()[is_named]
    rows, codes = labeled[is_named][np.argsort(codes, kind="stable")], np.sort(codes)
    corrected, repeats = np.zeros(len(y), bool), np.zeros(len(y), bool)
    pairs = []
    for lag in range(1, MOST_LAGS):
        if not (same := codes[lag:] == codes[:-lag]).any():
            break
        earlier, later = rows[:-lag][same], rows[lag:][same]
        agreement = np.mean([_close(c.take(earlier), c.take(later)) for c in X.columns], axis=0)
        if provenance.times is not None:
            agreement *= provenance.times[earlier] == provenance.times[later]
        differs, is_later = (
            y[earlier] != y[later],
            provenance.files[earlier] < provenance.files[later],
        )
        corrected[earlier[differs & is_later & (agreement >= AGREEMENT)]] = True
        pairs.append((earlier[equal := ~differs & (agreement == 1)], later[equal]))
    for earlier, later in pairs:
        repeats[later[~corrected[earlier]]] = True
    return np.flatnonzero(corrected), np.flatnonzero(repeats & ~corrected)


def _close(a: pa.ChunkedArray, b: pa.ChunkedArray) -> NDArray[np.bool_]:
    """Whether values are equal up to a spreadsheet's rounding."""
    is_vector = pa.types.is_fixed_size_list(a.type)
    if is_vector or a.type.id in columns.PLAIN_NUMBERS:
        one, other = (
            columns.to_numpy(side, "vector" if is_vector else "number") for side in (a, b)
        )
        close = np.isclose(one, other, rtol=1e-3, atol=1e-9, equal_nan=True)
        return np.asarray(close.reshape(len(a), -1).all(axis=1))
    cells = zip(a.to_pylist(), b.to_pylist(), strict=True)
    return np.array([x == z or name_key(str(x or "")) == name_key(str(z or "")) for x, z in cells])
