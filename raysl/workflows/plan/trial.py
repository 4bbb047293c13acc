"""One real fit on a few of a job's rows, timed stage by stage."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raysl.backends.open import open_backend
from raysl.core.rows import Ints, take_rows
from raysl.core.seeds import keyed_rng
from raysl.core.weak import WeakLabels
from raysl.data.dataset import Dataset
from raysl.engine.context import RunContext
from raysl.engine.loop import Control
from raysl.methods import access
from raysl.methods.base.estimator import context_of, takes_oracle
from raysl.methods.setup.training import Training, prepare
from raysl.workflows.plan.cost import Cost, scratch_cache, stopwatch
from raysl.workflows.plan.samples import Sampled

FEWEST_OF_A_CLASS = 2


@dataclass(frozen=True, eq=False)
class Trial:
    estimator: Any  # fitted
    data: Training
    setup: Cost  # the survey and the preprocessing
    start: Cost  # on the labels alone
    rounds: list[Cost]
    end: Cost


@dataclass(frozen=True, eq=False)
class Case:
    """A fit that is to be planned."""

    estimator: Any
    dataset: Dataset
    labeled: Ints  # the rows of ``dataset`` that it trains on
    hidden: Ints  # those that are in its pool, without their labels
    sampled: Sampled  # the rest of its pool

    @property
    def pool_rows(self) -> int:
        return len(self.hidden) + self.sampled.pool.n_rows

    @property
    def rows_at_hand(self) -> int:
        return len(self.hidden) + self.sampled.n_rows

    def without_pool(self) -> Case:
        return replace(self, hidden=self.hidden[:0], sampled=Sampled())

    def some_labeled(self, count: int) -> Ints:
        """About ``count`` of the labeled rows, with every class."""
        rows = keyed_rng("plan").permutation(self.labeled)
        kept = np.arange(len(rows)) < count
        if self.dataset.task == "classification" and not kept.all():
            y = self.dataset.y[rows]
            for label in set(y.tolist()):
                kept[np.flatnonzero(y == label)[:FEWEST_OF_A_CLASS]] = True
        return np.sort(rows[kept])

    @contextmanager
    def prepared(
        self, labels: int, pool_rows: int, weak: WeakLabels | None = None
    ) -> Iterator[tuple[Any, Training, RunContext]]:
        """A fresh estimator, its data and its context, for so many of the rows."""
        labeled = self.some_labeled(labels)
        hidden = self.hidden[: math.ceil(pool_rows * len(self.hidden) / max(self.rows_at_hand, 1))]
        table = self.dataset.take(np.r_[labeled, hidden])
        y = table.y
        if len(hidden):
            y = y.astype(float if table.task == "regression" else object)
            y[len(labeled) :] = None if y.dtype == object else np.nan
        estimator = copy(self.estimator).set_params(backend="local")
        with scratch_cache(), open_backend("local") as backend:
            pool = self.sampled.part(pool_rows - len(hidden))
            data = prepare(estimator, table.X, y, pool, table.provenance, table.layout, weak=weak)
            yield estimator, data, context_of(data, backend)

    def trial(self, labels: int, pool_rows: int, seconds: float = math.inf) -> Trial:
        """No round begins after ``seconds`` of rounds."""
        laps: list[Cost] = []
        with stopwatch() as lap, self.prepared(labels, pool_rows) as (estimator, data, context):
            setup, truth = lap(), self.dataset.y[np.r_[self.some_labeled(labels), self.hidden]]

            def report(*_: Any) -> None:
                laps.append(lap())
                if len(laps) > 2 and sum(each.work for each in laps[1:]) > seconds:
                    context.meter.deadline = -math.inf

            oracle = (lambda at: take_rows(truth, at)) if takes_oracle(estimator) else None
            options = {"oracle": oracle, "warn": False, "context": context}
            access.train(estimator, data, Control(report=report), **options)
            return Trial(estimator, data, setup, laps[0], laps[1:], lap())
