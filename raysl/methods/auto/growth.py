"""Grows the share of the pool that graphs and EM learn from, for as long as more rows pay.

What it decides depends on the data and the seed, and never on time or on the cluster.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from raysl.core.rows import Floats
from raysl.ensemble.metrics import mistakes
from raysl.ensemble.tags import given
from raysl.methods.auto.bench import Bench, Entry
from raysl.methods.auto.candidates.whole_em import ByEM
from raysl.methods.auto.candidates.whole_pool import NODES, CurvePoint, OnGraph
from raysl.methods.auto.selection import Evidence, Selection, Trial, has_less_error, select

WHOLE_ROWS = 100_000  # a pool of up to this many rows is used at once: steps would only delay it
FIRST_STEPS, FACTOR = (5_000, 20_000), 4
CHEAP_ROWS = 200_000
COSTLY_EVIDENCE = 0.5  # standard errors by which a kind must help, for a step past those rows
FEWEST_ROWS, COMPARED_ROWS = 200, 2_000
LEAST_CHANGE = 0.004  # a candidate's weight times the share of the pool that a step changed


Size = tuple[int, int]  # rows of the pool, and for a graph the most nodes


def next_rows(rows: int, most: int) -> int:
    return most if most <= max(CHEAP_ROWS, (FACTOR + 1) * rows) else FACTOR * rows


def size_of(entry: Entry) -> Size:
    return entry.pool_rows, getattr(entry.candidate, "nodes", 0)


def resized(entry: Entry, size: Size) -> Entry:
    if isinstance(entry.candidate, OnGraph):
        entry = replace(entry, candidate=replace(entry.candidate, nodes=size[1]))
    return replace(entry, pool_rows=size[0])


@dataclass(frozen=True, eq=False)
class Grown:
    entries: list[Entry]  # each with the most rows that it was given
    curve: tuple[CurvePoint, ...]


@dataclass(frozen=True, eq=False)
class Growth:
    bench: Bench
    entries: Sequence[Entry]  # with all the rows that they may use
    must_use_all: bool = False

    @property
    def _most(self) -> int:
        return self.entries[0].pool_rows

    @property
    def _plotted(self) -> Entry:
        """The curve of a small pool is begun before any result, so it shows the likeliest."""
        of_words = (
            e for e in self.entries if isinstance(e.candidate, ByEM) and not e.candidate.geometry
        )
        return next(of_words, self.entries[0])

    def first(self) -> list[Entry]:
        """Those that are tried whatever the results."""
        if self._most > WHOLE_ROWS:
            return [replace(e, pool_rows=rows) for rows in FIRST_STEPS for e in self.entries]
        sizes = (
            min(self._most // FACTOR**2, FIRST_STEPS[0]),
            min(self._most // FACTOR, FIRST_STEPS[1]),
        )
        smaller = [replace(self._plotted, pool_rows=rows) for rows in sizes if rows >= FEWEST_ROWS]
        return [*self.entries, *smaller]

    def run(self, others: tuple[Trial, ...], evidence: Evidence) -> Grown:
        """``others`` are the trials of the earlier rounds."""
        bench, tried = self.bench, self.first()
        plain = [trial for trial in others if not trial.uses_pool]

        def blend(trials: Sequence[Trial]) -> Selection:
            return select(trials, evidence, bench.encodings)

        if self._most <= WHOLE_ROWS:
            return Grown(list(self.entries), self._curve(tried, self._plotted, plain, blend))
        count, rows = len(self.entries), FIRST_STEPS[1]
        before, now, growing = tried[:count], tried[count:], list(range(count))
        while True:
            trials = bench.trials(now)
            together = blend((*others, *trials))
            weights = together.pool_weights[len(others) :]
            if rows == self._most:
                break
            rows = next_rows(rows, self._most)
            needs = {}
            old: Floats | None
            for at in growing:
                if rows <= CHEAP_ROWS:  # a cheap step is for any that adds to the labels
                    alone = blend((*plain, trials[at]))
                    weight, new, old = alone.pool_weights[-1], alone.with_pool, alone.without_pool
                else:  # and a costly one for a kind that adds to all the others
                    rest = [trial for trial in trials if trial.family != trials[at].family]
                    weight, new, old = (
                        weights[at],
                        together.with_pool,
                        blend((*others, *rest)).with_pool,
                    )
                assert new is not None and old is not None
                least = COSTLY_EVIDENCE * (rows > CHEAP_ROWS)
                if weight and has_less_error(new, old, evidence, least) and self._has_room(now[at]):
                    needs[at] = weight * self._change(before[at], now[at])
            growing = [at for at, need in needs.items() if need >= LEAST_CHANGE]
            if not growing:
                break
            before, now = (
                now,
                [replace(e, pool_rows=rows) if at in growing else e for at, e in enumerate(now)],
            )
            tried += [now[at] for at in growing]
        final = [self._on_all(entry) if self.must_use_all else entry for entry in now]
        tried += final
        return Grown(final, self._curve(tried, final[weights.argmax()], plain, blend))

    def _on_all(self, entry: Entry) -> Entry:
        """Every row then counts, in no more nodes than paid."""
        if entry.pool_rows == self._most:
            return entry
        return resized(entry, (self._most, max(NODES, entry.pool_rows)))

    def _has_room(self, entry: Entry) -> bool:
        candidate = entry.candidate
        return not isinstance(candidate, OnGraph) or entry.pool_rows < candidate.budget(
            self.bench.context
        )

    def _change(self, before: Entry, now: Entry) -> float:
        """The share of pool rows whose class differs, or for values a squared gap in variances."""
        context, X = self.bench.context, self.bench.sample().X[:COMPARED_ROWS]
        old, new = (
            context.predict(t.predictor.predict, X) for t in self.bench.trials([before, now])
        )
        if context.y.ndim == 2:
            return float(np.mean(mistakes(given(old), new)))
        if context.n_classes:
            return float(np.mean(old.argmax(axis=1) != new.argmax(axis=1)))
        return float(np.mean(np.square(old - new)) / (context.y.var() or 1.0))

    def _curve(
        self,
        tried: list[Entry],
        plotted: Entry,
        plain: list[Trial],
        blend: Callable[[Sequence[Trial]], Selection],
    ) -> tuple[CurvePoint, ...]:
        """The labels-only candidates with one of these, on growing parts of the pool."""
        steps = sorted({e.pool_rows: e for e in tried if e.name == plotted.name}.items())
        trials = self.bench.trials([entry for _, entry in steps])
        outputs: list[Floats | None] = [blend((*plain, trial)).with_pool for trial in trials]
        pairs = zip(steps, outputs, strict=True)
        return tuple(CurvePoint(rows, found) for (rows, _), found in pairs if found is not None)
