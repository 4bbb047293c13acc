"""What Hugging Face's `datasets` declares about the columns of a Parquet or Arrow file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from raysl.core.errors import InputError
from raysl.schema.cells import first
from raysl.schema.layout import Layout
from raysl.schema.names import name_key

ClassNames = tuple[tuple[str, tuple[str, ...]], ...]  # columns, each with the names of its codes
Metadata = Mapping[bytes, bytes] | None


@lru_cache(8)
def _parsed(text: bytes) -> dict[str, dict[str, Any]]:
    with suppress(ValueError, KeyError, TypeError, AttributeError, IndexError):
        return dict(_leaves(json.loads(text)["info"]["features"], ""))
    return {}


def _leaves(features: dict[str, Any], prefix: str) -> list[tuple[str, dict[str, Any]]]:
    """Named as the flattened columns are. A list stands for its items."""
    found = []
    for name, feature in features.items():
        feature = feature[0] if isinstance(feature, list) else feature
        if "_type" in feature:
            found.append((prefix + name, feature.get("feature", feature)))
        else:
            found += _leaves(feature, f"{prefix}{name}.")
    return found


def _declared(metadata: Metadata, type: str) -> dict[str, dict[str, Any]]:
    features = _parsed((metadata or {}).get(b"huggingface", b""))
    return {k: v for k, v in features.items() if isinstance(v, dict) and v.get("_type") == type}


def image_columns(metadata: Metadata) -> list[str]:
    return list(_declared(metadata, "Image"))


def class_names(metadata: Metadata, layout: Layout | None) -> ClassNames:
    """The ``ClassLabel`` columns, but for those whose codes a model has learned as numbers."""
    declared = _declared(metadata, "ClassLabel")
    columns = layout.columns() if layout and declared else []
    coded = {name_key(name) for name, kind, _ in columns if kind in ("number", "vector")}
    return tuple(
        (name, tuple(map(str, feature["names"])))
        for name, feature in declared.items()
        if feature.get("names") and name_key(name) not in coded
    )


def with_names(table: pa.Table, declared: ClassNames, source: str) -> pa.Table:
    """Codes as their names. The code -1 is a missing value."""
    for name, names in declared:
        if (at := table.schema.get_field_index(name)) >= 0:
            try:
                column = _named(table.column(at).combine_chunks(), names)
            except IndexError as error:
                raise InputError(
                    f"{source}, column {name!r}: it holds the code {error}, but its ClassLabel "
                    f"has {len(names)} names."
                ) from None
            table = table.set_column(at, name, column)
    return table


def _named(codes: pa.Array, names: tuple[str, ...]) -> pa.Array:
    if pa.types.is_list(codes.type) or pa.types.is_large_list(codes.type):
        lists = pa.array(codes.to_pylist(), codes.type)  # without the offsets of a slice
        items = _named(lists.values, names)
        return type(lists).from_arrays(lists.offsets, items, mask=lists.is_null())
    if not pa.types.is_integer(codes.type):
        return codes
    codes = codes.cast(pa.int64())
    if (row := first(pc.or_(pc.less(codes, -1), pc.greater_equal(codes, len(names))))) >= 0:
        raise IndexError(codes[row].as_py())
    return pa.array([None, *names], pa.string()).take(pc.add(codes, 1))
