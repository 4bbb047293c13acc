"""The rows of one labeled file, with their images found and their unreadable rows skipped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from raysl.core.errors import InputError
from raysl.core.rows import Floats, take_rows
from raysl.data.features.unread import has_images, unread_rows
from raysl.data.labels.image_paths import as_column, found_in_pool, lost_images
from raysl.data.labels.targets import Target
from raysl.data.pool.open import open_pool
from raysl.schema.cells import MISSING, blank_missing
from raysl.schema.layout import Layout


@dataclass
class FileRows:
    """One file's share of a data set."""

    X: pa.Table
    target: Target
    ids: pa.ChunkedArray | None
    groups: NDArray[Any]
    times: Floats
    time_kind: str | None
    strategies: list[Any] | None  # of a sheet that has kept its raysl_ columns
    notes: list[str]
    asks_for_tags: bool  # whether it is a sheet that was written for them
    skipped: tuple[int, ...] = ()  # the rows that had a label and cannot be read


def with_images(parts: list[FileRows], layout: Layout, pool: Sequence[Any]) -> list[FileRows]:
    """Images that are elsewhere come from the pool, and a row that stays unread is skipped."""
    if not has_images(layout):
        return parts
    for place, name in enumerate(layout.column_names):
        if layout.kinds[place] == "image":
            parts = [
                replace(part, X=part.X.set_column(place, name, _images(part, place, layout, pool)))
                for part in parts
            ]
    return [_without_unread(part, layout) for part in parts]


def _images(part: FileRows, place: int, layout: Layout, pool: Sequence[Any]) -> pa.Array:
    column = part.X.column(place)
    lost = lost_images(column, part.ids if part.strategies else None) if pool else {}
    found = found_in_pool(lost, open_pool(list(pool), layout), place) if lost else {}
    return as_column([found.get(row, cell) for row, cell in enumerate(column.to_pylist())])


def _without_unread(part: FileRows, layout: Layout) -> FileRows:
    target = part.target
    labeled = np.flatnonzero(blank_missing(target.column.cast(pa.string()), MISSING).is_valid())
    if not (unread := unread_rows(layout, take_rows(part.X, labeled))):
        return part
    named = [f"{target.locate(labeled[row])}: {reason}" for row, reason in unread.items()]
    if 2 * len(unread) > len(labeled):
        raise InputError(
            f"{target.source}: {len(unread):,} of its {len(labeled):,} labeled rows cannot be "
            f"read, such as {named[0]} Check the paths, or give their folder as --unlabeled."
        )
    is_read = ~np.isin(np.arange(len(part.X)), labeled[list(unread)])
    notes = [*part.notes, *(f"Skipped {target.source}, {line}" for line in named)]
    column = pc.if_else(is_read, target.column, None)
    skipped = tuple(np.flatnonzero(~is_read).tolist())
    return replace(part, target=replace(target, column=column), notes=notes, skipped=skipped)
