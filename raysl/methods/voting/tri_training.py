"""Tri-Training (Zhou and Li 2005): where two members agree, they teach the third."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from raysl.core.method import Context
from raysl.core.rows import Picks
from raysl.learners.combine.votes import top_classes
from raysl.methods.committees.samples import votes_on
from raysl.methods.voting.relabeling import PseudoLabelSet, Relabeling, Taught, most_rows

TEACHERS = ((1, 2), (0, 2), (0, 1))


@dataclass(frozen=True)
class TriTraining(Relabeling):
    def lessons(self, state: Taught, context: Context) -> dict[int, PseudoLabelSet]:
        known, errors = top_classes(state.members, context.X), {}
        for member, (j, k) in enumerate(TEACHERS):
            wrong = (known[:, j] != context.y)[known[:, j] == known[:, k]]
            if len(wrong) and wrong.mean() < state.lessons[member].error:
                errors[member] = float(wrong.mean())
        if not errors:
            return {}

        rows = context.draw(self.pool_size, "candidates")
        votes, lessons = votes_on(context, state.members, rows.X), {}
        for member, error in errors.items():
            (j, k), last = TEACHERS[member], state.lessons[member]
            agreed = np.flatnonzero(votes[:, j] == votes[:, k])
            last_size = last.size or math.floor(error / (last.error - error) + 1)
            size = most_rows(last.error, last_size, error, len(agreed))
            if size > last_size:
                chosen = np.sort(context.rng("subsample", member).permutation(agreed)[:size])
                owner, scores = np.full(size, member), np.full(size, 1 - error)
                picks = Picks(rows.take(chosen), owner, votes[chosen, j], scores)
                lessons[member] = PseudoLabelSet(picks, error, size)
        return lessons
