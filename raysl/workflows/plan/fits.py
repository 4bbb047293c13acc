"""The cost of one fit: each stage of a small trial, grown to the rows that it will see."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from raysl.backends.local import CACHE_BYTES
from raysl.core.pool import Pool
from raysl.core.rows import count_bytes
from raysl.core.weak import MOST_ROWS, WeakLabels
from raysl.data.pool.shards import SPREAD
from raysl.engine.encoded_pool import SAMPLE_ROWS
from raysl.ensemble.validation import FOLDS
from raysl.methods import access
from raysl.methods.auto import growth
from raysl.methods.auto.candidates.whole_pool import FEWEST_ROWS, NODES
from raysl.methods.auto.method import HELD_OUT_ROWS, Auto
from raysl.methods.auto.weak.advice import MOST_APART
from raysl.methods.auto.weak.sources import Trust
from raysl.methods.setup import survey
from raysl.methods.setup.embedding_stage import embed_pool, is_costly
from raysl.workflows.plan.cost import STEP, Cost, Curve, Estimate, scratch_cache, stopwatch, timed
from raysl.workflows.plan.samples import EMBEDDED_ROWS
from raysl.workflows.plan.trial import Case, Trial

LABELS, POOL_ROWS = 400, FEWEST_ROWS  # of the first trial, which then has every stage
WARM_LABELS, WARM_ROWS, WEAK_ROWS = 20, 100, 500
PASS_SHARE = 0.25  # of a node's cost, for a row that only has to find its node
NODE_BYTES, CLASS_BYTES, COPIES = 1_500, 24, 4  # a node's edges and point; its values; of rows


def warm_up(case: Case) -> None:
    """Imports and kernels load once in a job, so they must not be in what is multiplied."""
    rows = case.labeled
    if case.dataset.task == "classification":
        y = case.dataset.y[rows]
        rows = rows[(y == y[0]) | (y == y[np.argmax(y != y[0])])]
    with suppress(ValueError):  # these rows may be too few for the method
        replace(case, labeled=rows).trial(
            WARM_LABELS, EMBEDDED_ROWS if case.dataset.layout.embed else WARM_ROWS, 0.0
        )


@dataclass(frozen=True, eq=False)
class FitPlan:
    case: Case
    seconds: float  # for the trials that follow the first, and for the rounds of each

    @cached_property
    def trial(self) -> Trial:
        is_auto = access.name(self.case.estimator) == "auto"
        return self.case.trial(LABELS, POOL_ROWS, np.inf if is_auto else self.seconds / 2)

    @cached_property
    def _whole(self) -> Any:
        """The trial's data with the real pool, from which the real sizes follow."""
        inside = self.trial.data.pool.shards[:1] if len(self.case.hidden) else ()
        hidden = Pool(tuple(_Counted(shard, len(self.case.hidden)) for shard in inside))
        return replace(self.trial.data, pool=hidden + self.case.sampled.pool)

    def estimate(self) -> Estimate:
        method = access.method(self.trial.estimator, self._whole)
        found = self._auto(method) if isinstance(method, Auto) else self._named(method)
        if (weak := self.case.sampled.pool.weak) and access.takes_weak_labels(self.trial.estimator):
            found = Estimate(more_bytes=found.more_bytes) if weak.stand_alone else found
            found += Estimate.of(self._advice(weak))
        return found + Estimate.of(self._setup() + self.trial.end)

    def _advice(self, weak: WeakLabels) -> Cost:
        """The models of every source, as if each were trusted."""
        tried, rows = self.trial.data.pool.n_rows, min(self.case.pool_rows, growth.WHOLE_ROWS)
        some = replace(weak, sources=tuple(each.take(slice(WEAK_ROWS)) for each in weak.sources))
        with (
            self.case.prepared(LABELS, tried, some) as (estimator, data, context),
            stopwatch() as lap,
        ):
            advisers: Any = getattr(access.method(estimator, data), "advisers", None)
            if not advisers:
                return Cost()
            trusts = [Trust(0.0, 1.0, 1.0)] * len(weak.sources)
            replace(advisers, on_pool=()).advice(context, trusts)
            cost = lap()

        def count(labels: WeakLabels, pool_rows: int) -> int:
            named = min(pool_rows, MOST_ROWS) // 2 if labels.names else 0
            return named + sum(len(each.labels) for each in labels.sources)

        cost = Curve([(max(count(some, tried), 1), cost)]).at(count(weak, rows))
        if advisers.on_pool:  # as one more fold each, and alone they also build the graph
            groups = min(len(weak.sources), MOST_APART) + bool(weak.names)
            share = (groups + weak.stand_alone) / (FOLDS + 1)
            cost += Curve([(tried, self.trial.rounds[-1])]).at(rows) * share
        places = (each.places for each in weak.sources)
        if not weak.stand_alone and any(
            p.groups is not None or p.times is not None for p in places
        ):
            cost *= FOLDS + 1  # each fold has models of its own
        return cost + self._embedding * rows * weak.stand_alone

    @cached_property
    def on_labels(self) -> Cost:
        """The start, with all the labels."""
        trial, count = self.trial, len(self.case.labeled)
        if count == (used := len(trial.data.y)):
            return trial.start
        fewer = self.case.without_pool().trial(used // STEP, 0, 0.0)
        cost = Curve([(len(fewer.data.y), fewer.start), (used, trial.start)]).at(count)
        return cost * self._fits_share

    @property
    def _fits_share(self) -> float:
        """With many labels, `auto` fits each candidate twice and not once for each fold."""
        is_auto = access.name(self.case.estimator) == "auto"
        return 2 / FOLDS if is_auto and len(self.case.labeled) > HELD_OUT_ROWS else 1.0

    def _grown(self, cost: Cost, rows: int) -> Cost:
        """A stage on the labels and a sample of so many ``rows``."""
        data = self.trial.data
        return Curve([(len(data.y) + data.pool.n_rows, cost)]).at(len(self.case.labeled) + rows)

    @property
    def _survey_rows(self) -> int:
        layout = self.case.dataset.layout
        width = 100 if layout.is_sparse else sum(layout.widths) or layout.n_columns
        size = min(int(np.clip(survey.CELLS // width, *survey.ROWS)), self.case.pool_rows)
        return size if self.trial.data.survey is not None else self.trial.data.pool.n_rows

    def _setup(self) -> Cost:
        """With the passes that draw the survey and the sample."""
        passes = 1 + (self.trial.data.survey is not None)
        embedded = self._embedding * self.trial.data.pool.n_rows
        return self._grown(self.trial.setup - embedded, self._survey_rows) + self._passes(passes)

    def _passes(self, count: float) -> Cost:
        sampled = self.case.sampled
        seconds = count * sampled.read_seconds * sampled.pool.n_rows
        return Cost(seconds, seconds / max(len(sampled.pool.shards), 1))

    @cached_property
    def _embedding(self) -> Cost:
        """Of a row, where it goes through a pretrained model or a decoder."""
        layout, pool = self.case.dataset.layout, self.case.sampled.part(EMBEDDED_ROWS)
        if not (is_costly(layout) and pool.n_rows):
            return Cost()
        with scratch_cache():
            seconds = timed(lambda: embed_pool(pool, layout, "local")).work / pool.n_rows
        return Cost(seconds, seconds / len(self.case.sampled.pool.shards))

    def _spread(self, cost: Cost) -> Cost:
        """Work on the whole pool splits further where it has more shards."""
        shards = max(len(self.case.sampled.pool.shards), SPREAD)
        return Cost(cost.work, cost.path / min(shards / len(self.trial.data.pool.shards), SPREAD))

    def _auto(self, method: Auto) -> Estimate:
        stages, sample = method.lineup.stages, min(method.pool_size, self.case.pool_rows)
        cost, whole = self.on_labels, None
        for (_, entries), lap in zip(stages, self.trial.rounds, strict=False):
            if entries[0].source == "pool":
                whole = lap
            else:
                cost |= self._grown(lap, sample) * self._fits_share
        if whole is None:
            return Estimate.of(cost + self._embedding * sample, self._bytes(sample, 0))
        return Estimate.of(cost) | self._on_whole_pool(method, whole)

    def _on_whole_pool(self, method: Auto, first: Cost) -> Estimate:
        most, tried = method.lineup.stages[-1][1][0].pool_rows, self.trial.data.pool.n_rows
        at_hand = min(most, tried if self._embedding.work else self.case.rows_at_hand)
        curve = Curve.climb(self._last_round, (tried, first), at_hand, self.seconds)

        def total(steps: list[int], nodes: int) -> Cost:
            cost = self._embedding * steps[-1]
            for rows in steps:
                cost += curve.at(min(rows, nodes) + PASS_SHARE * max(rows - nodes, 0))
            return self._spread(cost) + self._passes(2 * sum(n > SAMPLE_ROWS[0] for n in steps))

        if most <= growth.WHOLE_ROWS:
            return Estimate.of(total([most], most), self._bytes(most, most))
        steps = list(growth.FIRST_STEPS)
        while (rows := steps[-1]) < most:
            steps.append(growth.next_rows(rows, most))
        # Where the trial gains from the pool, the cheap steps are likely to be taken.
        helps = self.trial.estimator.history_[-1]["uses_pool"]
        likely = [n for n in steps if n <= (growth.CHEAP_ROWS if helps else growth.FIRST_STEPS[1])]
        note = f"auto uses more of the pool only while that helps: likely {likely[-1]:,} rows."
        if method.must_use_all and likely[-1] < most:
            likely.append(most)
        held = self._bytes(likely[-1], min(likely[-1], NODES))
        notes = () if method.must_use_all else (note,)
        return Estimate(total(likely, NODES), total(steps, most), held, notes)

    def _last_round(self, rows: int) -> Cost:
        with self.case.prepared(LABELS, rows) as (estimator, data, context), stopwatch() as lap:
            method: Any = access.method(estimator, data)
            bench = method.bench(context, method.folds(context))
            bench.trials(growth.Growth(bench, method.lineup.stages[-1][1]).first())
            return lap()

    def _named(self, method: Any) -> Estimate:
        case, trial = self.case, self.trial
        if not case.pool_rows:
            return Estimate.of(self.on_labels + sum(trial.rounds, Cost()), self._bytes(0, 0))
        size, scans = (
            getattr(trial.estimator, "pool_size", None),
            access.scans(trial.estimator, self._whole),
        )
        drawn = max((each["rows_scored"] for each in trial.estimator.history_), default=0)
        asked = getattr(method, "pool_size", size)
        rows = max(int(asked) if isinstance(asked, Integral) else 0, drawn, POOL_ROWS)
        rows = case.pool_rows if scans else min(rows, case.pool_rows)
        latest = [trial]

        def whole_run(each: Trial, to_the_end: bool = False) -> Cost:
            """A small pool runs out, and a trial is cut short, where the job would go on."""
            reason, done = each.estimator.termination_condition_, len(each.rounds)
            ran_out = reason == "pool_exhausted" and each.data.pool.n_rows < case.pool_rows
            left = max(method.max_iter - done, 0) * (
                to_the_end or ran_out or reason == "time_limit"
            )
            late = each.rounds[done // 2 :]
            rest = sum(late, Cost()) * (left / max(len(late), 1))
            return each.start + sum(each.rounds, rest)

        def measure(count: int) -> Cost:
            latest.append(case.trial(LABELS, count, self.seconds / 2))
            return whole_run(latest[-1])

        first, at_hand = (trial.data.pool.n_rows, whole_run(trial)), min(rows, case.rows_at_hand)
        curve = Curve.climb(measure, first, at_hand * (not self._embedding.work), self.seconds)
        nodes = min(rows, NODES) if access.name(trial.estimator) == "graph" else 0
        cost = curve.at(nodes + PASS_SHARE * (rows - nodes) if nodes else rows)
        if scans:
            cost = self._spread(cost) + (self.on_labels - trial.start) + self._passes(1)
        else:  # every round trains on the labels again
            cost *= self.on_labels.work / max(trial.start.work, 1e-9)
        longest = whole_run(latest[-1], True).work / max(whole_run(latest[-1]).work, 1e-9)
        embedded = self._embedding * rows
        return Estimate(cost + embedded, cost * longest + embedded, self._bytes(rows, nodes))

    def _bytes(self, rows: int, nodes: int) -> float:
        """What a fit on ``rows`` of the pool holds, beyond what its trials held."""
        data, case = self.trial.data, self.case
        encoded, tried = count_bytes(data.X) / len(data.y), data.pool.n_rows
        sample = self._whole.encoded_pool().sample_size(0) if case.pool_rows else 0
        in_full = len(case.labeled) - len(data.y) + max(self._survey_rows - tried, 0)
        return (
            max(sample - case.sampled.n_rows, 0) * case.sampled.row_bytes
            + in_full * encoded * COPIES
            + min(max(rows - tried, 0) * encoded, CACHE_BYTES)
            + max(nodes - tried, 0) * (NODE_BYTES + CLASS_BYTES * data.n_classes)
        )


@dataclass(frozen=True, eq=False)
class _Counted:
    """A shard that stands for more rows than it has, and is never read."""

    like: Any
    n_rows: int
    n_bytes = 0
    in_memory = True

    def blocks(self) -> Any:
        return self.like.blocks()
