"""A committee's members and their training rows (the thesis's EnsembleLearn)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import FitJob, Learner, Member
from raysl.core.method import Context
from raysl.core.rows import Ints, Matrix, Picks, count_columns, stack_rows, take_rows
from raysl.learners.neighbors.exact import sharing_rows


@dataclass(frozen=True, eq=False)
class CommitteeSpec:
    """One learner per member. Columns and bags derive from the seed, so they are not stored."""

    learners: tuple[Learner, ...]
    n_features: int | None = None  # the size of each random subspace; None for all columns
    bootstrap: bool = False
    views: tuple[Ints, ...] | None = None  # each member's columns, in place of random ones

    def __len__(self) -> int:
        return len(self.learners)

    def columns(self, context: Context, member: int) -> Ints | None:
        if self.views is not None:
            return self.views[member]
        if self.n_features is None:
            return None
        rng = context.at(0).rng("columns", member)
        return np.sort(rng.choice(count_columns(context.X), self.n_features, replace=False))

    def bag(self, context: Context, member: int) -> Ints:
        """The member's labeled rows, with repeats under ``bootstrap``."""
        count = len(context.y)
        if not self.bootstrap:
            return np.arange(count)
        return np.sort(context.at(0).rng("bag", member).integers(count, size=count))

    def job(self, context: Context, member: int, picks: Picks | None = None) -> FitJob:
        """The job that fits a member on its bag, followed by ``picks``."""
        bag = self.bag(context, member)
        X, y = take_rows(context.X, bag), context.y[bag]
        if picks is not None:
            X, y = stack_rows([X, picks.rows.X]), np.concatenate([y, picks.labels])
        return self._job_on(X, y, context, member)

    def _job_on(self, X: Matrix, y: NDArray[Any], context: Context, member: int) -> FitJob:
        seed, columns = context.at(0).seed("member", member), self.columns(context, member)
        return FitJob(self.learners[member], X, y, context.n_classes, seed, columns)

    def redrawn(self, context: Context, picks: Picks) -> tuple[Member, ...]:
        """A new committee, whose bags and subspaces are drawn afresh, with ``picks`` as labels."""
        X, y = stack_rows([context.X, picks.rows.X]), np.concatenate([context.y, picks.labels])
        fresh, jobs = context.at(0, "redrawn", context.round), []
        for member in range(len(self)):
            bag = fresh.rng("bag", member).integers(len(y), size=len(y))
            bag = np.sort(bag) if self.bootstrap else np.arange(len(y))
            jobs.append(self._job_on(take_rows(X, bag), y[bag], fresh, member))
        return tuple(context.fit(jobs))

    def fit(self, context: Context, picks: Picks | None = None) -> tuple[Member, ...]:
        """Fit all members. With bagging, sharing picks would remove their diversity
        (thesis 9.2), so each member then gets only its own and those for the whole committee."""
        members = range(len(self))
        if not self.bootstrap and (self.n_features or self.views):
            # Members select their columns from one shared copy of the rows, which is sent once.
            first = self.job(context, 0, picks)
            fitted = context.fit([self._job_on(first.X, first.y, context, m) for m in members])
            return tuple(sharing_rows(fitted, first.X))

        def share(member: int) -> Picks | None:
            if picks is None or not self.bootstrap:
                return picks
            return picks.take((picks.members == member) | (picks.members < 0))

        return tuple(context.fit([self.job(context, m, share(m)) for m in members]))
