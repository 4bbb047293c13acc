"""Text columns as indicator columns."""

from __future__ import annotations

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.rows import Ints
from raysl.data.cells import MISSING, blank_missing

MAX_CATEGORIES = 50
_ENOUGH_ROWS = 12  # with fewer, distinct values say little about a column


def _words(column: pa.Array, missing: tuple[str, ...]) -> pa.Array:
    """Trimmed text. A missing value is a category of its own, the empty string."""
    words = blank_missing(column, MISSING + missing).fill_null("")
    if pc.all(pc.string_is_ascii(words), min_count=0).as_py():
        return words
    # macOS stores an accent as a character of its own.
    return pa.array([unicodedata.normalize("NFC", w) for w in words.to_pylist()], pa.string())


def choose(column: pa.Array, missing: tuple[str, ...]) -> tuple[tuple[str, ...], str | None]:
    """The categories that get a column, and what the user should know about the choice."""
    counted = pc.value_counts(_words(column, missing))
    values, times = (counted.field(name).to_pylist() for name in ("values", "counts"))
    counts = dict(zip(values, times, strict=True))
    filled = len(column) - counts.get("", 0)
    distinct = len(counts) - ("" in counts)
    if not filled:
        return (), "is empty in the labelled rows, so it is left out"
    if filled >= _ENOUGH_ROWS and distinct > 0.9 * filled:
        prose = sum(value.count(" ") for value in values) >= 3 * distinct
        what = "free text" if prose else "an id"
        return (), f"looks like {what} ({distinct:,} values in {filled:,} rows), so it is left out"
    if len(counts) <= MAX_CATEGORIES:
        return tuple(sorted(counts)), None
    common = sorted(counts, key=lambda value: (-counts[value], value))[:MAX_CATEGORIES]
    kept = tuple(sorted(value for value in common if counts[value] > 1))
    return kept, f"has {distinct:,} categories: the {len(kept)} commonest get a column each"


def _loose(words: pa.Array) -> pa.Array:
    """In lower case, and with the code 2.0 as 2."""
    return pc.replace_substring_regex(pc.utf8_lower(words), r"^(-?\d+)\.0$", r"\1")


def codes(column: pa.Array, categories: tuple[str, ...], missing: tuple[str, ...]) -> Ints:
    """Each row's place in ``categories``, loosely if need be, or -1."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    encoded = column.dictionary_encode(null_encoding="encode")
    words, known = _words(encoded.dictionary, missing), pa.array(categories, pa.string())
    loosely = pc.index_in(_loose(words), _loose(known))
    places = pc.coalesce(pc.index_in(words, known), loosely).fill_null(-1)
    return places.to_numpy().astype(np.int64)[encoded.indices.to_numpy()]
