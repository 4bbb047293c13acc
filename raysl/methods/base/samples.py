"""For methods whose papers go through the whole pool each round. Here they go through a sample."""

from __future__ import annotations

from functools import partial
from typing import TypeVar

from raysl.core.members import Member
from raysl.core.method import Context, Step
from raysl.core.rows import Ints, Matrix, Rows
from raysl.learners.combine.votes import top_classes

S = TypeVar("S")


def fixed_sample(context: Context, size: int) -> Rows:
    """The same rows in every round, in random order."""
    return context.at(0).draw(size, "sample")


def votes_on(context: Context, members: tuple[Member, ...], X: Matrix) -> Ints:
    """Each member's vote on drawn rows, (rows, members)."""
    return context.predict(partial(top_classes, members), X)


def unchanged(state: S, context: Context, reason: str = "converged") -> Step[S]:
    """End the run in a round that changed nothing."""
    return Step(state, stop=reason if context.pool_rows else "pool_exhausted", idle=True)
