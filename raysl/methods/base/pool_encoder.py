"""Preprocessing for the methods that learn from the whole pool.

It is fitted on the pool alone where that loses nothing, so that a graph serves any labels.
"""

from __future__ import annotations

from dataclasses import replace

from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.core.rows import Matrix, is_arrow, stack_rows
from raysl.data.features.encoder import Encoder
from raysl.data.features.shared_scale import rescaled
from raysl.methods.base.survey import survey_of

ALONE_ROWS = 5_000  # a smaller pool is joined by the labeled rows


def fit_on_pool(own: Encoder, labeled: Matrix, pool: Pool) -> tuple[Encoder, list[Matrix]]:
    """The encoder and the rows that it saw, from the one that was fitted on the labeled rows."""
    layout = own.layout
    parts = [layout.conform(part, "the pool") for part in survey_of(pool, layout)]
    both = [layout.conform(labeled, "X"), *parts]
    for chosen in [parts] * (pool.n_rows >= ALONE_ROWS) + [both]:
        if own.raw:
            return own, chosen
        mixed = any(map(is_arrow, chosen))
        rows = stack_rows([layout.as_table(part) for part in chosen] if mixed else chosen)
        try:
            encoder = rescaled(Encoder.fit(rows, "auto", replace(layout, optional=()), False), rows)
        except InputError:  # the pool has nothing in any column
            if chosen is both:
                raise
            continue
        encoder = replace(encoder, layout=replace(encoder.layout, optional=layout.optional))
        if chosen is both or _covers(encoder, own):
            notes = tuple(note for note in own.notes if not note.startswith("Constant"))
            return replace(encoder.used_to(labeled), notes=notes), [rows]
    raise AssertionError("the last choice returns")


def _covers(encoder: Encoder, own: Encoder) -> bool:
    """Whether every column and common category of the labeled rows is still there."""
    if encoder.layout.kinds != own.layout.kinds or (own.scale > 0)[encoder.scale == 0].any():
        return False
    worded = {block.place for block in encoder.blocks if "words" in block.features.views()}
    if any(kind == "text" and at not in worded for at, kind in enumerate(own.layout.kinds)):
        return False
    pairs = zip(encoder.categories, own.categories, strict=True)
    return all(2 * len({*pooled} & {*seen}) > len(seen) for pooled, seen in pairs)
