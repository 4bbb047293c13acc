"""Co-Training on the two-class problems of an output code (thesis 4.4, 4.5 and 8.6.2)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from raysl.core.limits import check_limit
from raysl.core.members import Predictor
from raysl.core.method import Context, Nested, Step
from raysl.core.rows import Floats, Ints, Matrix, Rows, take_rows
from raysl.core.stored import require, require_array, stored
from raysl.ensemble.shares import normalised
from raysl.learners.matrices import row_blocks
from raysl.methods.committees.samples import fixed_sample, labeled_by
from raysl.methods.views.co_training import CoTraining

CODES = ("dense", "sparse", "ddag")
DRAWS, SAMPLE_ROWS = 200, 20_000


def make_code(kind: str, n_classes: int, rng: np.random.Generator) -> Ints:
    """A row of -1, 0 and 1 for each class. A class with 0 stays out of that column's problem."""
    eye = np.eye(n_classes, dtype=np.int64)
    if kind == "ddag":
        check_limit("members", math.comb(n_classes, 2), "codes")
        return np.array([eye[b] - eye[a] for a, b in combinations(range(n_classes), 2)]).T
    values, length = ([-1, 1], 10) if kind == "dense" else ([-1, 0, 0, 1], 15)

    def draw() -> Ints:
        code = rng.choice(values, (n_classes, math.ceil(length * math.log2(n_classes))))
        code = code[:, (code.min(axis=0) < 0) & (code.max(axis=0) > 0)]
        first = code[(code != 0).argmax(axis=0), np.arange(code.shape[1])]
        return np.unique(code * first, axis=1)  # without repeated or complementary columns

    def least_distance(code: Ints) -> float:
        signs = code.astype(np.float32)  # exact, and NumPy multiplies whole numbers slowly
        return float((code.shape[1] - signs @ signs.T)[eye == 0].min())

    return max((draw() for _ in range(DRAWS)), key=least_distance)


@stored("coded")
@dataclass(frozen=True, eq=False)
class Coded:
    code: Ints
    machines: tuple[Predictor, ...]
    is_dag: bool

    def predict(self, X: Matrix) -> Floats:
        margins = np.column_stack([2 * machine.predict(X)[:, 1] - 1 for machine in self.machines])
        distances = np.empty((len(margins), len(self.code)))
        for block in row_blocks(len(margins), self.code.size):
            distances[block] = np.square(margins[block, None, :] - self.code).sum(axis=2)
        near = normalised(np.exp((distances.min(axis=1, keepdims=True) - distances) / 2))
        if not self.is_dag:
            return near
        count, rows = len(self.code), np.arange(len(margins))
        column = np.zeros((count, count), np.int64)
        column[np.triu_indices(count, 1)] = np.arange(margins.shape[1])
        first, last = np.zeros_like(rows), np.full_like(rows, count - 1)
        for _ in range(count - 1):
            last_wins = margins[rows, column[first, last]] > 0
            first, last = first + last_wins, last - ~last_wins
        return (np.eye(count)[first] + near) / 2  # the survivor leads, and the distances rank

    def check(self) -> None:
        require_array(self.code, "code", np.integer, (None, len(self.machines)))
        require(
            all(hasattr(machine, "predict") for machine in self.machines), "a predictor a column"
        )


@dataclass(frozen=True)
class CodedCoTraining:
    inner: CoTraining
    kind: str

    @property
    def max_iter(self) -> int:
        return min(self.inner.max_iter, 1)

    def start(self, context: Context) -> Coded:
        code = make_code(self.kind, context.n_classes, context.rng("code"))
        none = Rows(np.empty(0, np.int64), take_rows(context.X, slice(0, 0)))
        return self._trained(code, replace(self.inner, max_iter=0), none, context)

    def step(self, state: Coded, context: Context) -> Step[Coded]:
        if not len(rows := fixed_sample(context, SAMPLE_ROWS)):
            return Step(state, stop="pool_exhausted", idle=True)
        model = self._trained(state.code, self.inner, rows, context, state)
        return Step(model, labeled_by(model, rows, context))

    def model(self, state: Coded) -> Coded:
        return state

    def _trained(
        self, code: Ints, method: CoTraining, rows: Rows, context: Context, old: Coded | None = None
    ) -> Coded:
        """A problem's pool is the rows that the ``old`` model puts in one of its classes."""
        likely = context.predict(old.predict, rows.X).argmax(axis=1) if old else context.y[:0]
        runs = []
        for number, column in enumerate(code.T):
            included = np.flatnonzero(column[context.y])
            X, y = (
                take_rows(context.X, included),
                (column[context.y[included]] > 0).astype(np.int64),
            )
            runs.append(Nested(method, X, y, 2, rows.take(column[likely] != 0), ("column", number)))
        return Coded(
            code, tuple(outcome.model for outcome in context.run(runs)), self.kind == "ddag"
        )
