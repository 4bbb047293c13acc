"""A model's outputs for a dataset, computed where its shards lie."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from raysl.backends.open import open_backend
from raysl.core.errors import InputError, RayslWarning
from raysl.core.rows import Floats, Matrix, count_rows
from raysl.data.features.encoder import Encoder
from raysl.data.features.surprises import warnings_of
from raysl.data.pool.open import open_pool


def over_dataset(output: Callable[[Matrix], Floats], encoder: Encoder, X: Any, choice: Any) -> Any:
    pool = open_pool(X, encoder.layout, "X")
    if not pool.n_rows:
        raise InputError("The dataset has no rows.")
    with open_backend(choice, seconds=1e-5 * pool.n_rows) as backend:
        outputs, counts = zip(
            *backend.map(partial(_of_shard, output, encoder), pool.shards), strict=True
        )
    odd: Any = sum(counts)
    if np.ndim(odd):
        for message in warnings_of(encoder, odd / pool.n_rows, pool.n_rows):
            warnings.warn(message, RayslWarning, stacklevel=4)
    return np.concatenate(outputs)


def _of_shard(output: Callable[[Matrix], Floats], encoder: Encoder, shard: Any) -> tuple[Any, Any]:
    outputs, odd = [], []
    for X in map(encoder.transform, shard.blocks()):
        outputs.append(output(X))
        if (found := encoder.surprises(X)) is not None:
            odd.append(found * count_rows(X))
    return np.concatenate(outputs), sum(odd)


def values_and_spread(model: Any, X: Matrix) -> Floats:
    return np.column_stack(model.with_spread(X))
