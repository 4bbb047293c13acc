"""Confidence of each member's companion committee (thesis 9.2.2 and Algorithm 15)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from raysl.core.errors import noted
from raysl.core.members import Member
from raysl.core.rows import Floats, Ints, Matrix, count_rows, take_columns, take_rows
from raysl.jit.compile import kernel
from raysl.learners.neighbors.exact import nearest
from raysl.methods.committees.selection import Mask, RowScores

EPSILON = 1e-9  # of Eq. 9.3
OUTPUT_CELLS = 2**17  # members' outputs held at once, so that they stay in the processor's cache
MEMO_WIDTH = 3  # of a neighbour member's ``predict_since``


@dataclass(frozen=True, eq=False)
class Competence:
    """Eq. 9.2: the companions' accuracy on a row's nearest labeled neighbours."""

    X: Matrix
    y: Ints
    support: Floats  # (labeled rows, members): the companions' probability of the true class
    n_neighbors: int

    @staticmethod
    def of(members: tuple[Member, ...], X: Matrix, y: Ints, n_neighbors: int) -> Competence:
        support = np.stack([member.predict(X)[np.arange(len(y)), y] for member in members], axis=1)
        if len(members) > 1:
            support = (support.sum(axis=1, keepdims=True) - support) / (len(members) - 1)
        return Competence(X, y, support, min(n_neighbors, len(y)))

    def scores(self, X: Matrix, labels: Ints) -> Floats:
        """Local competence (rows, members) for the proposed ``labels`` (rows, members)."""
        index, distance = nearest(self.X, X, self.n_neighbors)
        scores = np.zeros(labels.shape)
        for neighbour, weight in zip(index.T, 1 / (distance.T + EPSILON), strict=True):
            agrees = self.y[neighbour, None] == labels
            scores += agrees * self.support[neighbour] * weight[:, None]
        scores[scores <= 0] = -np.inf
        return scores


@dataclass(frozen=True, eq=False)
class Companions:
    """A `raysl.methods.committees.selection.Scorer`. A committee of one is its own companion."""

    members: tuple[Member, ...]
    n_classes: int
    competence: Competence | None = None
    block_rows = 4096

    @property
    def memo_width(self) -> int:
        incremental = any(hasattr(m.predictor, "predict_since") for m in self.members)
        return MEMO_WIDTH * len(self.members) if incremental else 0

    def __call__(self, X: Matrix, seen: Mask | None, memo: Floats | None) -> RowScores:
        shape = count_rows(X), len(self.members)
        labels, scores = np.empty(shape, np.int64), np.empty(shape)
        memo = None if memo is None else memo.copy()
        size = max(OUTPUT_CELLS // (len(self.members) * self.n_classes), 1024)
        for start in range(0, shape[0], size):
            part = slice(start, start + size)
            rows = take_rows(X, part)
            outputs = self._outputs(rows, None if memo is None else memo[part])
            _without_each(outputs, labels[part], scores[part])
            if self.competence:
                scores[part] = self.competence.scores(rows, labels[part])
        return RowScores(labels, scores, memo)

    def _outputs(self, X: Matrix, memo: Floats | None) -> Floats:
        outputs = np.empty((len(self.members), count_rows(X), self.n_classes))
        for number, member in enumerate(self.members):
            with noted(f"while member {number} scored the pool"):
                since = getattr(member.predictor, "predict_since", None)
                if memo is None or since is None:
                    outputs[number] = member.predict(X)
                else:
                    member_memo = memo[:, MEMO_WIDTH * number : MEMO_WIDTH * (number + 1)]
                    outputs[number], member_memo[:] = since(
                        take_columns(X, member.columns), member_memo.copy()
                    )
        return outputs


@kernel(unroll=True)
def _without_each(outputs: Floats, labels: Ints, scores: Floats) -> None:
    """The top class and its mean probability, with each member left out in turn.

    Reads ``outputs`` (members, rows, classes); fills ``labels`` and ``scores`` (rows, members).
    """
    n_members, n_rows, n_classes = outputs.shape
    left_out_weight, share = (1.0, 1.0 / (n_members - 1)) if n_members > 1 else (0.0, 1.0)
    total = np.zeros((n_rows, n_classes))
    for member in range(n_members):
        for row in range(n_rows):
            for label in range(n_classes):
                total[row, label] += outputs[member, row, label]
    for member in range(n_members):
        for row in range(n_rows):
            best, top = 0, -np.inf
            for label in range(n_classes):
                value = total[row, label] - left_out_weight * outputs[member, row, label]
                best = label if value > top else best
                top = max(top, value)
            labels[row, member], scores[row, member] = best, top * share
