"""Helpers for methods that work on a pool sample where their papers use the whole pool."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeVar

import numpy as np

from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Ints, Matrix, Picks, Rows
from raysl.ensemble.tags import given
from raysl.learners.combine.votes import top_classes

S = TypeVar("S")


SHOWN_ROWS = 5_000  # a method that learns from every row records the labels of this many
BLOCK_ROWS = 1_250


def labeled_by(model: Any, rows: Rows, context: Context) -> Picks:
    """Pseudo-label the sampled ``rows`` with ``model``."""
    outputs, everyone = context.predict(model.predict, rows.X, BLOCK_ROWS), np.full(len(rows), -1)
    if context.y.ndim == 2:
        at, tags = given(outputs).nonzero()
        return Picks(rows.take(at), everyone[at], tags.copy(), outputs[at, tags])
    if context.n_classes:
        return Picks(rows, everyone, outputs.argmax(axis=1), outputs.max(axis=1))
    return Picks(rows, everyone, outputs, -context.predict(model.spread, rows.X, BLOCK_ROWS))


def fixed_sample(context: Context, size: int) -> Rows:
    """The same rows in every round, in random order."""
    return context.at(0).draw(size, "sample")


def votes_on(context: Context, members: tuple[Member, ...], X: Matrix) -> Ints:
    """Each member's vote on drawn rows, (rows, members)."""
    return context.predict(partial(top_classes, members), X)


def unchanged(state: S, context: Context, reason: str = "converged") -> Step[S]:
    """End the run in a round that changed nothing."""
    return Step(state, stop=reason if context.pool_rows else "pool_exhausted", idle=True)
