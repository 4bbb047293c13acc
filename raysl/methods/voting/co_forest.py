"""Co-Forest (Li and Zhou 2007): each tree is taught by its concomitant ensemble, all the others."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from raysl.core.members import FitJob
from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Picks, Rows
from raysl.learners.combine.votes import tally, top_classes
from raysl.methods.committees.samples import votes_on
from raysl.methods.voting.relabeling import PseudoLabelSet, Relabeling, Taught, most_rows


def concomitant(votes: Ints, counted: Floats, totals: Floats, member: int) -> tuple[Ints, Floats]:
    """The class with most ``counted`` votes, leaving ``member`` out, and its share of them.

    ``votes`` is (rows, members), ``counted`` broadcasts to it, and ``totals`` is (rows, classes).
    """
    totals = totals.copy()
    totals[np.arange(len(votes)), votes[:, member]] -= counted[..., member]
    return totals.argmax(axis=1), totals.max(axis=1) / np.maximum(totals.sum(axis=1), 1)


@dataclass(frozen=True)
class CoForest(Relabeling):
    threshold: float

    def lessons(self, state: Taught, context: Context) -> dict[int, PseudoLabelSet]:
        # A member without pseudo-labels is assumed to have a few, at chance-level error.
        assumed = 1 - 1 / context.n_classes, min(context.pool_rows / 10, 100)
        plans = {}
        for member, error in self.errors(state, context).items():
            last = state.lessons[member]
            last_error, last_size = (last.error, last.size) if last.size else assumed
            if error < last_error:
                plans[member] = error, most_rows(last_error, last_size, error, self.pool_size)
        draws = {m: context.draw(count, "candidates", m) for m, (_, count) in plans.items()}
        if not sum(map(len, draws.values())):
            return {}

        # Members draw for themselves, but a row that several drew is put to the vote once.
        drawn = Rows.stack(list(draws.values()))
        ids, first = np.unique(drawn.ids, return_index=True)
        votes = votes_on(context, state.members, drawn.take(first).X)
        totals, everyone = tally(votes, context.n_classes), np.ones(len(self.committee))
        lessons = {}
        for member, (error, _) in plans.items():
            positions = np.searchsorted(ids, draws[member].ids)
            labels, shares = concomitant(votes[positions], everyone, totals[positions], member)
            picks = Picks(draws[member], np.full(len(positions), member), labels, shares)
            picks = picks.take(shares > self.threshold)
            # The size of the draw has already kept error * weight below its last value.
            if (weight := float(picks.scores.sum())) > state.lessons[member].size:
                lessons[member] = PseudoLabelSet(picks, error, weight)
        return lessons

    def errors(self, state: Taught, context: Context) -> dict[int, float]:
        """Each concomitant ensemble's out-of-bag error on the labeled rows that it is sure of."""
        votes = top_classes(state.members, context.X)
        out_of_bag = np.ones(votes.shape)
        for member in range(len(self.committee)):
            out_of_bag[self.committee.bag(context, member), member] = 0
        totals, errors = tally(votes, context.n_classes, out_of_bag), {}
        for member in range(len(self.committee)):
            labels, shares = concomitant(votes, out_of_bag, totals, member)
            if (sure := shares > self.threshold).any():
                errors[member] = float(np.mean(labels[sure] != context.y[sure]))
        return errors

    def job(self, context: Context, member: int, picks: Picks) -> FitJob:
        job = super().job(context, member, picks)
        if not getattr(job.learner, "takes_weights", True):
            return job  # resampling would cost it labeled rows, for weights that are all near 1
        return replace(job, weights=np.concatenate([np.ones(len(context.y)), picks.scores]))
