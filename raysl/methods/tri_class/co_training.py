"""One-against-one co-training of tri-class SVMs (Abdel Hady 2010, Algorithms 19 and 20).

All pairs advance a round at a time, so the run has one history and can be resumed. A team is
the views of one pair that label rows together and share them: all of them in co-training, and
each on its own in self-training. Every team uses the pool as if it were alone.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from raysl.core.limits import check_limit
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Ints, Picks, Rows, stack_rows, take_columns
from raysl.core.stored import stored
from raysl.ensemble.quotas import class_quotas
from raysl.learners.kernel.expansion import Kernel
from raysl.learners.kernel.matrix import KernelRows
from raysl.learners.matrices import as_finite, row_blocks
from raysl.methods.committees.selection import PoolSize, best_entries
from raysl.methods.tri_class.smo import Solution
from raysl.methods.tri_class.svm import (
    Machines,
    OneAgainstOne,
    TriClassLearner,
    class_pairs,
    groups_of,
)

TASK_PAIRS = 24
SHARED_ROWS = 4096  # whose kernel matrix fits the solver's cache


@stored("tri-class-state")
@dataclass(frozen=True, eq=False)
class State:
    X: Any  # the labeled rows, then each pool row that any team picked
    ids: Ints  # the pool ids of the latter
    rows: tuple[Ints, ...]  # each team's training rows, as positions in X
    y: tuple[Ints, ...]
    kernels: tuple[Kernel, ...]  # by view
    solutions: tuple[Solution, ...]  # by view, then by pair


@dataclass(frozen=True, eq=False)
class TriClassCoTraining:
    learner: TriClassLearner
    views: tuple[Ints | None, ...]
    self_training: bool
    max_iter: int
    pool_size: PoolSize
    growth: int
    n_classes: int

    def start(self, context: Context) -> State:
        X, pairs = as_finite(context.X), len(class_pairs(self.n_classes))
        check_limit("pair_rows", len(context.y) * pairs)
        teams = pairs * (len(self.views) if self.self_training else 1)
        kernels = tuple(self.learner.function(take_columns(X, view)) for view in self.views)
        rows, y = (np.arange(len(context.y)),) * teams, (context.y,) * teams
        return self._fit(context, State(X, np.empty(0, np.int64), rows, y, kernels, ()))

    def step(self, state: State, context: Context) -> Step[State]:
        labeled, pairs = len(context.y), class_pairs(self.n_classes)
        taken = [state.ids[rows[labeled:] - labeled] for rows in state.rows]
        quotas = np.array([self._quotas(groups_of(context.y, pair)) for pair in pairs])
        quotas = np.tile(quotas, (len(taken) // len(pairs), 1))
        picks = self._pick(context, _TeamScorer(self.model(state), quotas, taken))
        if picks is None or not len(picks):
            left = min(map(len, taken)) < context.pool_rows
            return Step(state, stop="no_picks" if left else "pool_exhausted", idle=True)
        return Step(self._fit(context, _grown(state, picks)), picks)

    def model(self, state: State) -> OneAgainstOne:
        pairs, views = len(class_pairs(self.n_classes)), []
        fitted = [
            (state.rows[n % len(state.rows)], solution)
            for n, solution in enumerate(state.solutions)
        ]
        for number, (view, function) in enumerate(zip(self.views, state.kernels, strict=True)):
            view_solutions = fitted[number * pairs : (number + 1) * pairs]
            X = take_columns(state.X, view)
            views.append(Machines.of(function, X, view_solutions, self.n_classes, view))
        return OneAgainstOne(tuple(views))

    def _quotas(self, groups: Ints) -> Ints:
        if self.n_classes > 2:
            return class_quotas(groups, 3, self.growth)
        return np.insert(class_quotas(groups // 2, 2, self.growth), 1, 0)

    def _pick(self, context: Context, scorer: _TeamScorer) -> Picks | None:
        if self.pool_size == "all":
            return context.scan(scorer.shortlist, scorer.merge)
        # Teams share a draw, so that kernel values are computed once. Each sees the first
        # ``pool_size`` rows of it that it has not taken.
        drawn = context.draw(self.pool_size + max(map(len, scorer.taken)), "candidates")
        free = scorer.free(drawn.ids)
        seen = free & (free.cumsum(axis=0) <= self.pool_size)
        wanted = np.flatnonzero(seen.any(axis=1))
        wanted = wanted[np.argsort(drawn.ids[wanted])]
        blocks = [wanted[start : start + 1024] for start in range(0, len(wanted), 1024)]
        lists = context.map(scorer.shortlist_seen, [(drawn.take(b), seen[b]) for b in blocks])
        return scorer.merge(*lists) if lists else None

    def _fit(self, context: Context, state: State) -> State:
        """Solve for every view and pair, each from its last solution."""
        pairs, tasks = class_pairs(self.n_classes), []
        for number, (view, function) in enumerate(zip(self.views, state.kernels, strict=True)):
            jobs = []
            for machine, pair in enumerate(pairs, number * len(pairs)):
                team = machine % len(state.rows)
                start = state.solutions[machine].multipliers if state.solutions else None
                jobs.append((state.rows[team], groups_of(state.y[team], pair), start))
            steps = range(0, len(jobs), TASK_PAIRS)
            tasks += [(view, function, jobs[at : at + TASK_PAIRS]) for at in steps]
        solved = context.map(partial(_solve, self.learner, state.X), tasks)
        return replace(state, solutions=tuple(solution for task in solved for solution in task))


def _solve(
    learner: TriClassLearner,
    X: Any,
    task: tuple[Ints | None, Kernel, list[tuple[Ints, Ints, Floats | None]]],
) -> list[Solution]:
    view, function, jobs = task
    X, count, shared = take_columns(X, view), X.shape[0], None
    # If the pairs share most rows, one kernel matrix serves them all with identical results.
    if count <= SHARED_ROWS and 2 * count**2 < sum(len(rows) ** 2 for rows, _, _ in jobs):
        shared = KernelRows.of(function, X)
        shared.fetch(np.arange(count))
    solutions = []
    for rows, groups, start in jobs:
        matrix = shared.part(rows) if shared else KernelRows.of(function, X[rows])
        solutions.append(learner.solve(matrix, groups, start=start))
    return solutions


def _grown(state: State, picks: Picks) -> State:
    distinct, first = np.unique(picks.rows.ids, return_index=True)
    new = picks.rows.take(first[~np.isin(distinct, state.ids)])
    X = stack_rows([state.X, as_finite(new.X)])
    ids = np.concatenate([state.ids, new.ids])
    order = np.argsort(ids)
    positions = X.shape[0] - len(ids) + order[np.searchsorted(ids, picks.rows.ids, sorter=order)]
    rows, y = [], []
    for team, (old_rows, old_y) in enumerate(zip(state.rows, state.y, strict=True)):
        of_team = picks.members == team
        rows.append(np.concatenate([old_rows, positions[of_team]]))
        y.append(np.concatenate([old_y, picks.labels[of_team]]))
    return State(X, ids, tuple(rows), tuple(y), state.kernels, state.solutions)


@dataclass(frozen=True, eq=False)
class _TeamScorer:
    """Finds each team's most confident rows of each group (Eq. 12.2)."""

    model: OneAgainstOne
    quotas: Ints  # (teams, 3)
    taken: list[Ints]

    def free(self, ids: Ints) -> Any:
        """Mask (rows, teams) of the rows that each team has not picked yet."""
        return np.column_stack([~np.isin(ids, picked) for picked in self.taken])

    def shortlist(self, rows: Rows) -> Picks:
        blocks = [rows.take(block) for block in row_blocks(len(rows), 3 * len(self.taken))]
        return self.merge(*(self.shortlist_seen((b, self.free(b.ids))) for b in blocks))

    def shortlist_seen(self, block: tuple[Rows, Any]) -> Picks:
        rows, seen = block
        X, pairs, teams = as_finite(rows.X), class_pairs(self.model.n_classes), len(self.taken)
        by_view = [view.profile(X) for view in self.model.views]
        mean = np.mean(by_view, axis=0)
        profile = mean if teams == len(pairs) else np.concatenate(by_view, axis=1)
        groups, scores = (
            profile.argmax(axis=2).ravel(),
            np.where(seen, profile.max(axis=2), -np.inf),
        )
        best = best_entries(
            np.tile(np.arange(teams), len(rows)), groups, scores.ravel(), self.quotas
        )
        row, team = np.divmod(best, teams)
        first, second = pairs[team % len(pairs)].T
        # A row of neither class is recorded as the likeliest other one; its team ignores which.
        others = self.model.fuse(mean)[row]
        others[np.arange(len(row)), first] = others[np.arange(len(row)), second] = -1
        labels = np.choose(groups[best], [second, others.argmax(axis=1), first])
        return Picks(rows.take(row), team, labels, scores.ravel()[best])

    def merge(self, *lists: Picks) -> Picks:
        picks, pairs = Picks.stack(lists), class_pairs(self.model.n_classes)
        groups = groups_of(picks.labels, pairs[picks.members % len(pairs)].T)
        return picks.take(best_entries(picks.members, groups, picks.scores, self.quotas))
