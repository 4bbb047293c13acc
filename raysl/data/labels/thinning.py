"""A uniform sample of a labeled file that may be larger than memory."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from raysl.core.rows import Floats
from raysl.core.seeds import keyed_uniform
from raysl.io.formats.base import Opened
from raysl.schema.cells import MISSING, blank_missing


def thinned(opened: Opened, target: int | None, most: int) -> Opened:
    """A file of over ``most`` rows keeps at most so many, and only those with a label.

    Each row draws a priority from its position, so the sample does not depend on the batches.
    """

    def lowest(kept: list[tuple[pa.Table, Floats]]) -> list[tuple[pa.Table, Floats]]:
        drawn = np.sort(np.concatenate([priorities for _, priorities in kept]))
        cutoff = min(1.0, drawn[min(most, len(drawn)) - 1])
        left = [(table.filter(each <= cutoff), each[each <= cutoff]) for table, each in kept]
        return [pair for pair in left if len(pair[1])]

    def batches(numbers: Collection[int]) -> Iterator[pa.Table]:
        kept, seen = list[tuple[pa.Table, Floats]](), 0
        for table in filter(len, opened.batches(numbers)):
            priorities = keyed_uniform(seen + np.arange(len(table)))
            if target is not None:
                labels = table.column(target)
                is_text = pa.types.is_string(labels.type)
                labels = blank_missing(labels, MISSING) if is_text else labels
                priorities[labels.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)] = 2
            kept, seen = [*kept, (table, priorities)], seen + len(table)
            kept = lowest(kept) if seen > most else kept
        return (table for table, _ in kept)

    return replace(opened, batches=batches)
