"""Which of an encoder's outputs a user's view names."""

from __future__ import annotations

import fnmatch
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from raysl.core.errors import InputError, suggest
from raysl.core.rows import Ints
from raysl.data.features.encoder import Encoder
from raysl.schema.names import name_key


def output_columns(encoder: Encoder, view: Any) -> Ints:
    """The outputs of a view: column names, positions, slices or patterns such as ``pix_*``."""
    single = isinstance(view, str) or not isinstance(view, Iterable)
    items, named = [view] if single else list(view), encoder.views()
    kinds = [
        i
        for i in items
        if isinstance(i, str) and i in named.keys() - {*encoder.layout.column_names}
    ]
    if kinds:
        rest = [item for item in items if item not in kinds]
        return np.concatenate(
            [*map(named.__getitem__, kinds), *([output_columns(encoder, rest)] if rest else [])]
        )
    places = [j for item in items for j in _resolve(encoder, item)]
    sources = encoder.sources()
    rank = np.full(encoder.layout.n_features, len(places))
    rank[places[::-1]] = np.arange(len(places))[::-1]
    chosen = np.flatnonzero(rank[sources] < len(places))
    if not len(chosen):
        raise InputError(f"The view {view!r} has no usable column.")
    return chosen[np.argsort(rank[sources[chosen]], kind="stable")].astype(np.int64)


def _resolve(encoder: Encoder, item: Any) -> list[int]:
    n, names = encoder.layout.n_features, encoder.layout.names
    if isinstance(item, slice):
        return list(range(n)[item])
    if isinstance(item, numbers.Integral) and not isinstance(item, bool):
        if not -n <= int(item) < n:
            raise InputError(f"A view names column {item}, but they run from 0 to {n - 1}.")
        return [int(item) % n]
    if not isinstance(item, str):
        raise InputError(f"A view holds column names, positions or patterns, not {item!r}.")
    if names is None:
        raise InputError(f"A view names {item!r}, but X has no column names. Use positions.")
    if item in names:
        return [names.index(item)]
    keys, key = [name_key(name) for name in names], name_key(item)
    found = [j for j, k in enumerate(keys) if k == key or fnmatch.fnmatchcase(k, key)]
    if not found:
        raise InputError(
            f"No column matches {item!r} in a view. {suggest(item, [*names, *encoder.views()])}"
        )
    return found
