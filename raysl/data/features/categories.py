"""Text columns as indicator columns."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.rows import Ints, Matrix
from raysl.data.media.words import is_prose
from raysl.schema.cells import MISSING, blank_missing
from raysl.schema.layout import Layout
from raysl.schema.names import name_key
from raysl.schema.read_options import ReadOptions

MAX_CATEGORIES = 50
_ENOUGH_ROWS = 12  # with fewer, distinct values say little about a column


def _words(column: pa.Array, options: ReadOptions) -> pa.Array:
    """Trimmed text. A missing value is a category of its own, the empty string."""
    return blank_missing(column, MISSING + options.missing).fill_null("")


@lru_cache(4096)  # every block asks about the same categories
def _key(word: str) -> str:
    """Equal despite case, spaces, a full stop and how accents are stored, and for 2 and 2.0."""
    return re.sub(r"(?<=\d)\.0$|(?<=\w)\.$", "", name_key(word))


@lru_cache(4096)
def _value(word: str) -> object:
    """Equal for one value in the spellings of several types: 01067 and 1067, true and 1."""
    key = _key(word)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", key):
        return Decimal(key)
    with suppress(ValueError):
        return datetime.fromisoformat(word).replace(tzinfo=None)
    return {"true": 1, "false": 0, "yes": 1, "no": 0}.get(key, word)


def _merge(counts: Counter[str]) -> tuple[Counter[str], list[str]]:
    """The counts under each category's commonest spelling, and one pair that was merged."""
    spelling: dict[str, str] = {}
    merged: Counter[str] = Counter()
    example: list[str] = []
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        key = _key(word)
        is_code = len(key) <= 2 and key.isalpha() and key != "no"  # the genotypes Aa and AA
        usual = spelling.setdefault(word if is_code else key, word)
        merged[usual] += counts[word]
        example = example or ([usual, word] if usual != word else [])
    return merged, example


def is_free_text(column: pa.Array, options: ReadOptions) -> bool:
    """Sentences of which many differ, though some may repeat."""
    words = _words(column, options)
    values = [value for value in pc.unique(words)[:5000].to_pylist() if value]
    filled = min(len(words) - (pc.sum(pc.equal(words, "")).as_py() or 0), 5000)
    varied = len(values) > MAX_CATEGORIES or len(values) > 0.3 * filled
    return varied and len(values) >= min(_ENOUGH_ROWS, max(filled, 2)) and is_prose(values)


def choose(column: pa.Array, options: ReadOptions) -> tuple[tuple[str, ...], str | None]:
    """The categories that get a column, and what the user should know about the choice."""
    counted = pc.value_counts(_words(column, options))
    values, times = (counted.field(name).to_pylist() for name in ("values", "counts"))
    counts = Counter(dict(zip(values, times, strict=True)))
    filled, distinct = len(column) - counts[""], len(counts) - ("" in counts)
    if not filled:
        return (), "is empty in the labeled rows, so it is left out"
    if filled >= _ENOUGH_ROWS and distinct > 0.9 * filled:
        prose = sum(value.count(" ") for value in values) >= 3 * distinct
        what = "free text" if prose else "an id"
        return (), f"looks like {what} ({distinct:,} values in {filled:,} rows), so it is left out"
    note = None
    if options.labels != "exact":
        counts, pair = _merge(counts)
        if pair:
            note = f"has spellings such as {pair[0]!r} and {pair[1]!r}, which count as one category"
    kept = list(counts)
    if len(kept) > MAX_CATEGORIES:
        common = sorted(counts, key=lambda word: (-counts[word], word))[:MAX_CATEGORIES]
        kept = [word for word in common if counts[word] > 1]
        note = f"has {distinct:,} categories: the {len(kept)} commonest get a column each"
    return tuple(sorted(kept, key=lambda word: (_key(word), word))), note


def choose_all(
    X: Matrix, layout: Layout
) -> tuple[Layout, tuple[tuple[str, ...], ...], tuple[str, ...], tuple[str, ...]]:
    """The layout with free text and unusable columns marked, the categories, and the notes on
    the columns that are used and on those that are not."""
    kinds, chosen, notes, left_out = list(layout.kinds), [], list[str](), list[str]()
    for place, kind in enumerate(layout.kinds):
        name = layout.column_names[place]
        may_be_text = kind == "category" and name_key(name) not in map(
            name_key, layout.read.categorical
        )
        if may_be_text and is_free_text(X.column(place), layout.read):
            kinds[place], layout = "text", replace(layout, optional=(*layout.optional, name))
            continue
        if kind not in ("category", "other"):
            continue
        column = X.column(place)
        known: tuple[str, ...] = ()
        note: str | None = f"holds {column.type}, so it is left out"
        if kind == "category":
            known, note = choose(column, layout.read)
        if known:
            chosen.append(known)
        else:
            kinds[place] = "unused"
        if note:
            (notes if known else left_out).append(f"Column {X.column_names[place]!r} {note}.")
    return replace(layout, kinds=tuple(kinds)), tuple(chosen), tuple(notes), tuple(left_out)


def united(
    pooled: tuple[str, ...], labeled: tuple[str, ...], options: ReadOptions
) -> tuple[str, ...]:
    """The pool's categories, and those of the labeled rows that it lacks."""
    lacking = codes(pa.array(labeled, pa.string()), pooled, options) < 0
    return (*pooled, *(word for word, is_new in zip(labeled, lacking, strict=True) if is_new))


def codes(column: pa.Array, categories: tuple[str, ...], options: ReadOptions) -> Ints:
    """Each row's place in ``categories``, by its exact spelling or else a like one, or -1."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    encoded = column.dictionary_encode(null_encoding="encode")
    known = {word: at for at, word in enumerate(categories)}
    alike = {} if options.labels == "exact" else {_key(word): at for word, at in known.items()}
    values = Counter(map(_value, categories))
    retyped = {_value(word): at for word, at in known.items() if values[_value(word)] == 1}
    places = [
        known[word] if word in known else alike.get(_key(word), retyped.get(_value(word), -1))
        for word in _words(encoded.dictionary, options).to_pylist()
    ]
    return np.array(places, np.int64)[encoded.indices.to_numpy()]
