"""Co-Training by Committee for regression (Abdel Hady 2010, Algorithms 17 and 18)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.errors import noted
from raysl.core.members import FitJob, Member
from raysl.core.method import Context, Step
from raysl.core.rows import Floats, Matrix, Picks, count_rows, stack_rows, take_columns, take_rows
from raysl.methods.committees.selection import Mask, RowScores, select
from raysl.methods.growing import Growing, Grown, nothing_picked

MIN_GAIN = 1e-9  # of the error, or of the targets' size; anything less is rounding


@dataclass(frozen=True, eq=False)
class MemberUnderTest:
    """A member, the job that refits it, and the labeled rows that it has never seen."""

    member: Member
    job: FitJob
    X: Matrix
    y: Floats

    def error(self, member: Member) -> float:
        return float(np.sqrt(np.mean((member.predict(self.X) - self.y) ** 2)))

    def adding(self, X: Matrix, y: Floats) -> FitJob:
        return replace(self.job, X=stack_rows([self.job.X, X]), y=np.concatenate([self.job.y, y]))

    def gains(self, X: Matrix, y: Floats) -> Floats:
        """Algorithm 18's relative fall in the error with each row; -inf where there is none."""
        before, job = self.error(self.member), self.job
        if before <= MIN_GAIN * np.abs(self.y).max():
            return np.full(len(y), -np.inf)
        errors = np.full(len(y), np.nan)
        if hasattr(job.learner, "errors_with_each"):
            sets = [(job.X, job.y), (self.X, self.y), (X, y)]
            sets = [(take_columns(rows, job.columns), targets) for rows, targets in sets]
            errors = job.learner.errors_with_each(self.member.predictor, *sets)
        for row in np.flatnonzero(np.isnan(errors)):
            one = slice(row, row + 1)
            errors[row] = self.error(self.adding(take_rows(X, one), y[one])())
        gains = (before - errors) / before
        return np.where(gains > MIN_GAIN, gains, -np.inf)


@dataclass(frozen=True, eq=False)
class Relevance:
    """A `raysl.methods.committees.selection.Scorer`. A committee of one labels rows for itself."""

    trials: tuple[MemberUnderTest, ...]
    memo_width = 0

    @property
    def block_rows(self) -> int:
        if all(hasattr(trial.job.learner, "errors_with_each") for trial in self.trials):
            return max(2**20 // len(self.trials[0].job.y), 64)
        return 16

    def __call__(self, X: Matrix, seen: Mask | None, memo: Floats | None) -> RowScores:
        outputs = np.stack([trial.member.predict(X) for trial in self.trials], axis=1)
        labels = outputs
        if len(self.trials) > 1:
            labels = (outputs.sum(axis=1, keepdims=True) - outputs) / (len(self.trials) - 1)
        scores = np.full(labels.shape, -np.inf)
        for number, trial in enumerate(self.trials):
            rows = np.arange(count_rows(X)) if seen is None else np.flatnonzero(seen[:, number])
            if len(rows):
                with noted(f"while member {number} validated its candidates"):
                    scores[rows, number] = trial.gains(take_rows(X, rows), labels[rows, number])
        return RowScores(labels, scores)


@dataclass(frozen=True)
class CoBCReg(Growing):
    def step(self, state: Grown, context: Context) -> Step[Grown]:
        trials = tuple(self._trial(state, context, number) for number in range(len(self.committee)))
        quotas = np.full((len(trials), 1), self.growth)
        new = select(context, Relevance(trials), quotas, self.pool_size, state.picks.rows.ids)
        if not len(new):
            left = context.pool_rows - len(state.picks)
            if self.pool_size != "all" and left > self.pool_size:
                return Step(state, new)  # the next round draws other candidates
            return nothing_picked(state, context)
        shares = {int(number): new.take(new.members == number) for number in np.unique(new.members)}
        jobs = [
            trials[number].adding(picks.rows.X, picks.labels) for number, picks in shares.items()
        ]
        refitted = dict(zip(shares, context.fit(jobs), strict=True))
        members = tuple(refitted.get(number, old) for number, old in enumerate(state.members))
        return Step(Grown(members, Picks.stack([state.picks, new])), new)

    def _trial(self, state: Grown, context: Context, number: int) -> MemberUnderTest:
        if ("unseen", number) not in context.scratch:
            unseen = np.setdiff1d(np.arange(len(context.y)), self.committee.bag(context, number))
            # A bag that holds every labeled row leaves only those to validate on.
            unseen = unseen if len(unseen) else np.arange(len(context.y))
            held = take_rows(context.X, unseen), context.y[unseen]
            context.scratch["unseen", number] = self.committee.job(context, number), *held
        job, X, y = context.scratch["unseen", number]
        member, picks = state.members[number], state.picks.take(state.picks.members == number)
        trial = MemberUnderTest(member, replace(job, previous=member), X, y)
        return replace(trial, job=trial.adding(picks.rows.X, picks.labels))
