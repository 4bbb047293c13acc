"""Joins weak labels to a pool, and lets them stand in where there is no true label."""

from __future__ import annotations

import warnings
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
from raysl.core.weak import MOST_ROWS, Places, Source, WeakLabels
from raysl.data.labels.provenance import (
    Provenance,
    codes_like,
    group_codes,
    listed_values,
    require_one_clock,
    without_fold_columns,
)
from raysl.data.labels.split import NoLabels, split_labels
from raysl.data.pool.open import open_pool
from raysl.methods.setup.weak_classes import answer_key, classes_of, warn_of_unnamed
from raysl.schema.conform import as_table, conform
from raysl.schema.inputs import as_rows
from raysl.schema.layout import Layout

Names = tuple[tuple[Any, str], ...]


def from_python(
    sources: Any, names: Any, estimator: Any, X: Any = None, groups: Any = None, time: Any = None
) -> WeakLabels:
    """``X``, ``groups`` and ``time`` are as they were given for the labeled rows."""
    if (preprocess := estimator.preprocess) is None:
        raise InputError("Weak labels and class names need preprocessing, not preprocess=None.")
    sources = [] if sources is None else sources
    if not isinstance(sources, list | tuple) or not all(
        isinstance(each, list | tuple) and 2 <= len(each) <= 4 for each in sources
    ):
        raise InputError("weak must be a list of sources, as in weak=[(X, y)].")
    known = (None,) * 3 if X is None else without_fold_columns(as_rows(X, preprocess), groups, time)
    found, silent = [], []
    for number, (rows, y, *given) in enumerate(sources):
        name = f"weak[{number}]"
        rows, places = _placed(name, as_rows(rows, preprocess), given, [groups, time], known)
        try:
            found.append(_source(name, rows, y, places, estimator.missing_label))
        except NoLabels:
            silent.append(f"{name} abstains on every row.")
    leave_out(silent, has_others=bool(found) or names is not None)
    return WeakLabels(tuple(found), () if names is None else _names(names))


def leave_out(silent: list[str], has_others: bool) -> None:
    """One rule of many may never fire. ``silent`` has a sentence on each such source."""
    for reason in silent:
        if not has_others:
            raise InputError(reason)
        warnings.warn(f"{reason} It is left out.", RayslWarning, stacklevel=3)


def _placed(
    name: str, X: Matrix, given: list[Any], asked: list[Any], known: tuple[Any, ...]
) -> tuple[Matrix, Places]:
    """A source's groups and times are its own values, or the columns that the fit names."""
    for at, (argument, own) in enumerate(
        zip(("groups", "time"), [*given, None, None], strict=False)
    ):
        if own is None and not isinstance(asked[at], str | None):
            raise InputError(
                f"With {argument}=, {name} needs them too, or held-out rows would be flattered. "
                "Give it as (X, y, groups, time), or name a column that all the rows have."
            )
        asked[at] = asked[at] if own is None else own
    X, groups, time = without_fold_columns(X, asked[0], asked[1], name)
    provenance, codes = Provenance.of(count_rows(X), groups, time), None
    _, known_groups, known_time = known
    if known_groups is not None:
        names = listed_values(known_groups)
        codes = codes_like(listed_values(groups), names, group_codes(names))
    if known_time is not None:
        kind = Provenance.of(count_rows(known[0]), time=known_time).time_kind
        require_one_clock({"X": kind, name: provenance.time_kind})
    return X, Places(codes, provenance.times)


def _source(name: str, X: Matrix, y: Any, places: Places, missing_label: Any) -> Source:
    given = split_labels(y, task="classification", missing_label=missing_label, training=False)
    if len(given.labeled) != count_rows(X):
        raise InputError(f"{name} has {count_rows(X)} rows and {len(given.labeled)} labels.")
    assert given.classes is not None
    kept = np.sort(keyed_rng("weak").permutation(len(given.y))[:MOST_ROWS])
    rows = np.flatnonzero(given.labeled)[kept]
    source = Source(name, take_rows(X, rows), given.classes[given.y[kept]], places.take(rows))
    return without_marks(source, missing_label)


def without_marks(source: Source, missing_label: Any) -> Source:
    """The mark of an abstention may come in quotes or with a stop, like any answer."""
    key, labels = answer_key(missing_label), source.labels.tolist()
    marks = {label for label in {*labels} if missing_label is not None and answer_key(label) == key}
    return (
        source.take(np.flatnonzero([label not in marks for label in labels])) if marks else source
    )


def _names(given: Any) -> Names:
    if isinstance(given, Mapping):
        listed = {k: [v] if isinstance(v, str) else v for k, v in given.items()}
        if all(isinstance(texts, Sequence) for texts in listed.values()):
            pairs = tuple((label, text) for label, texts in listed.items() for text in texts)
            if pairs and all(isinstance(text, str) for _, text in pairs):
                return pairs
    raise InputError('class_names must give texts for classes, as in {"billing": ["refunds"]}.')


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
    # Votes for one class alone teach nothing, and so must not shape the features either.
    answers = {label for source in weak.sources for label in source.labels.tolist()}
    named = [label for label, _ in weak.names]
    sources = () if len({*map(answer_key, answers)}) < 2 <= len({*named}) else weak.sources
    parts = [source.X for source in sources]
    labels = [label for source in sources for label in source.labels.tolist()]
    if named:
        parts.append(name_rows(weak.names, layout))
    warn_of_unnamed(weak, classes := classes_of(weak))
    spelled = {label: classes.get(answer_key(label)) for label in {*labels, *named}}
    y = np.array([spelled[label] for label in [*labels, *named]], object)
    order = keyed_rng("standing in").permutation(np.flatnonzero([c is not None for c in y]))
    kept = np.union1d(order[:2_000], order[np.unique(y[order].astype(str), return_index=True)[1]])
    return take_rows(stacked(parts, layout), kept), y[kept]


def pool_with(weak: WeakLabels, pool: Pool, layout: Layout) -> Pool:
    """Without another pool, the sources' rows are one, or failing those the names."""
    if (weak.sources or weak.names) and not pool.n_rows:
        parts = [source.X for source in weak.sources] or [name_rows(weak.names, layout)]
        rows = stacked(parts, layout)
        pool = open_pool(rows, layout, "the weak labels")
    return replace(pool, weak=weak)
