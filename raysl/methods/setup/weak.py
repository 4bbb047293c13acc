"""Joins weak labels to a pool, and lets them stand in where there is no true label."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raysl.core.errors import InputError, RayslWarning
from raysl.core.pool import Pool
from raysl.core.rows import Matrix, count_rows, is_arrow, stack_rows, take_rows
from raysl.core.seeds import keyed_rng
from raysl.core.weak import MOST_ROWS, Source, WeakLabels
from raysl.data.labels.split import NoLabels, split_labels
from raysl.data.pool.open import open_pool
from raysl.schema.conform import as_table, conform
from raysl.schema.inputs import as_rows
from raysl.schema.labels import class_key
from raysl.schema.layout import Layout
from raysl.schema.names import listing

FEWEST_VOTES = 3
# How rules and language models decline. "Unknown" and "other" may well be classes.
_DECLINES = re.compile(
    r"abstain(ed)?|(i('| a)m )?(not |un)(sure|certain)|(i )?(do ?n.t|can ?n?.t) (know|tell|say)"
)
Names = tuple[tuple[Any, str], ...]


def from_python(sources: Any, names: Any, preprocess: Any, missing_label: Any) -> WeakLabels:
    if preprocess is None:
        raise InputError("Weak labels and class names need preprocessing, not preprocess=None.")
    sources = [] if sources is None else sources
    if not isinstance(sources, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in sources
    ):
        raise InputError("weak must be a list of sources, as in weak=[(X, y)].")
    found = []
    for number, (X, y) in enumerate(sources):
        name, X = f"weak[{number}]", as_rows(X, preprocess)
        try:
            given = split_labels(
                y, task="classification", missing_label=missing_label, training=False
            )
        except NoLabels:
            raise InputError(f"{name} abstains on every row.") from None
        if len(given.labeled) != count_rows(X):
            raise InputError(f"{name} has {count_rows(X)} rows and {len(given.labeled)} labels.")
        assert given.classes is not None
        kept = np.sort(keyed_rng("weak").permutation(len(given.y))[:MOST_ROWS])
        rows = take_rows(X, np.flatnonzero(given.labeled)[kept])
        found.append(Source(name, rows, given.classes[given.y[kept]]))
    return WeakLabels(tuple(found), () if names is None else _names(names))


def _names(given: Any) -> Names:
    if isinstance(given, Mapping):
        listed = {k: [v] if isinstance(v, str) else v for k, v in given.items()}
        if all(isinstance(texts, Sequence) for texts in listed.values()):
            pairs = tuple((label, text) for label, texts in listed.items() for text in texts)
            if pairs and all(isinstance(text, str) for _, text in pairs):
                return pairs
    raise InputError('class_names must give texts for classes, as in {"billing": ["refunds"]}.')


def answer_key(label: Any) -> Any:
    """Language models end an answer with a stop, or put it in quotes."""
    return class_key(str(label).strip(" \"'`*").rstrip(".,;:!") or str(label))


def name_rows(names: Names, layout: Layout) -> Matrix:
    """Rows whose every text column holds a name, and whose other columns are blank."""
    texts = [text.replace("_", " ") for _, text in names]
    if layout.container == "text":
        return np.array(texts, object)
    if "text" not in layout.kinds:
        raise InputError("Class names need a column of text. Name one with --text.")
    columns = [
        pa.array(texts) if kind == "text" else pa.nulls(len(texts))
        for _, kind, _ in layout.columns()
    ]
    return conform(layout, pa.table(columns, list(layout.column_names)), "the class names")


def stacked(parts: Sequence[Matrix], layout: Layout) -> Matrix:
    parts = [conform(layout, part, "the weak labels") for part in parts]
    return stack_rows([as_table(layout, p) for p in parts] if any(map(is_arrow, parts)) else parts)


def standing_in(weak: WeakLabels, layout: Layout) -> tuple[Matrix, NDArray[Any]]:
    """Rows and labels that fix the columns and the classes. Nothing is validated on them."""
    parts = [source.X for source in weak.sources]
    labels = [label for source in weak.sources for label in source.labels.tolist()]
    named = [label for label, _ in weak.names]
    if named:
        parts.append(name_rows(weak.names, layout))
    # Sources spell a class in their own ways, and a stray answer is no class.
    keys = {label: answer_key(label) for label in [*named, *labels]}
    counted = (Counter(source.labels.tolist()).most_common() for source in weak.sources)
    usual = [*named, *(label for each in counted for label, _ in each)]
    spelled = {keys[label]: label for label in reversed(usual)}
    counts = Counter(keys[label] for label in labels)
    fewest = min(FEWEST_VOTES, len(labels) // 100 + 1)
    common = {key for key in counts if counts[key] >= fewest and not _DECLINES.fullmatch(str(key))}
    real = common | (with_names := {keys[label] for label in named})
    _warn_of_unnamed(
        sorted(repr(spelled[key]) for key in real - with_names),
        sorted(repr(spelled[key]) for key in with_names - counts.keys()),
        len(with_names),
    )
    every = [keys[label] for label in [*labels, *named]]
    y = np.array([spelled[key] for key in every], object)
    order = keyed_rng("standing in").permutation(np.flatnonzero([key in real for key in every]))
    kept = np.union1d(order[:2_000], order[np.unique(y[order].astype(str), return_index=True)[1]])
    return take_rows(stacked(parts, layout), kept), y[kept]


def _warn_of_unnamed(unnamed: list[str], unvoted: list[str], n_named: int) -> None:
    if unnamed and unvoted:
        message = (
            f"Only the class names have {listing(unvoted, 5)}, and only the sources have "
            f"{listing(unnamed, 5)}. If any of them are the same class, spell it alike."
        )
    elif 0 < len(unnamed) < n_named:
        message = (
            f"The sources add {listing(unnamed, 5)} to the named classes. If such an answer "
            "means that a source abstains, leave it blank or name it with --missing-label."
        )
    else:
        return
    warnings.warn(message, RayslWarning, stacklevel=3)


def pool_with(weak: WeakLabels, pool: Pool, layout: Layout) -> Pool:
    """Without another pool, the sources' rows are one."""
    if weak.sources and not pool.n_rows:
        rows = stacked([source.X for source in weak.sources], layout)
        pool = open_pool(rows, layout, "the weak labels")
    return replace(pool, weak=weak)
