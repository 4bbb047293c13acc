"""A model's outputs, a block at a time. Those of a dataset are computed where its shards lie."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from raysl.backends.open import open_backend
from raysl.core.errors import InputError
from raysl.core.rows import Floats, Matrix, stack_rows
from raysl.data.features.encoder import Encoder
from raysl.data.features.surprises import Surprises
from raysl.data.features.unread import has_images, unread_among
from raysl.data.pool.open import open_pool

Output = Callable[[Matrix], Floats]


def outputs_of(
    output: Output, encoder: Encoder, blocks: Iterable[Matrix]
) -> tuple[Floats, Surprises]:
    """For blocks of preprocessed rows."""
    return _joined((output(X), Surprises.among(encoder, X, not n)) for n, X in enumerate(blocks))


def outputs_of_rows(output: Output, encoder: Encoder, rows: Any) -> tuple[Floats, Surprises]:
    """For rows before preprocessing. One whose image cannot be read gets NaN."""
    if not has_images(encoder.layout):
        return outputs_of(output, encoder, encoder.in_blocks(rows))
    outputs, surprises = outputs_of(output, encoder, [X := encoder.transform(rows)])
    outputs[list(unread_among(encoder, rows, X))] = np.nan
    return outputs, surprises


def over_dataset(
    output: Output, encoder: Encoder, X: Any, backend_choice: Any
) -> tuple[Floats, Surprises]:
    pool = open_pool(X, encoder.layout, "X")
    if not pool.n_rows:
        raise InputError("The dataset has no rows.")
    with open_backend(backend_choice, seconds=1e-5 * pool.n_rows) as backend:
        return _joined(backend.map(partial(_of_shard, output, encoder), pool.shards))


def _of_shard(output: Output, encoder: Encoder, shard: Any) -> tuple[Floats, Surprises]:
    return _joined(outputs_of_rows(output, encoder, rows) for rows in shard.blocks())


def _joined(parts: Iterable[tuple[Floats, Surprises]]) -> tuple[Floats, Surprises]:
    outputs, surprises = zip(*parts, strict=True)
    return stack_rows(outputs), sum(surprises, Surprises())


def values_and_spread(model: Any, X: Matrix) -> Floats:
    return np.column_stack(model.with_spread(X))
