"""Runs folds on a backend: each as one task, or on the driver with its scans as tasks."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from raysl import migrations
from raysl.core.backend import Backend
from raysl.core.errors import InputError, OutOfTime, RunError
from raysl.core.pool import Pool, Samples
from raysl.core.strands import Strand
from raysl.data.pool.shards import SpilledShard
from raysl.engine.encoded_pool import SAMPLE_ROWS
from raysl.io.locations import redact
from raysl.methods import access
from raysl.methods.setup.training import digest
from raysl.workflows.evaluate.candidates import Entrant
from raysl.workflows.evaluate.fold import Result, run_fold, training
from raysl.workflows.evaluate.fold_cache import FoldCache
from raysl.workflows.evaluate.problem import Problem
from raysl.workflows.evaluate.splitter import HIDDEN, UNLABELED, Fold

FAN_OUT_ROWS = 200_000  # a fold that scans a larger pool spreads its scans over the cluster
# Estimated CPU seconds: the overhead of any fold, and a whole fold of the baseline.
FOLD_SECONDS, BASELINE_SECONDS = 0.05, 1.5
QUEUED_PER_CPU, MOST_FANNED_OUT = 4, 32


@dataclass(frozen=True, eq=False)
class Work:
    problem: Problem
    candidate: Entrant
    fold: Fold

    @property
    def key(self) -> str:
        return f"{self.problem.name}:{self.candidate.key}:{self.fold.name}"

    def is_outdated(self, format: int) -> bool:
        """Whether a result that was stored in ``format`` no longer holds."""
        estimator = self.candidate.estimator
        methods = [] if estimator is None else [access.name(estimator)]
        return migrations.is_outdated(format, methods, not self.problem.is_plain_table)

    def check(self) -> float:
        """Refuse what can be refused before training, and guess the CPU seconds."""
        if self.candidate.estimator is None:
            return BASELINE_SECONDS
        if self.candidate.is_active and not len(self.fold.rows(HIDDEN)):
            raise InputError(
                f"{self.candidate.name} asks for labels, so it is studied on hidden ones: set "
                "labeled_fraction below 1."
            )
        estimator, data, _ = training(self.problem, self.candidate, self.fold)
        return FOLD_SECONDS + access.seconds(estimator, data)


def blame(is_of_settings: bool) -> type[Exception]:
    """The error class for a run in which every fold or trial failed in this way."""
    return InputError if is_of_settings else RunError


def failure(error: BaseException) -> Result:
    lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())]
    text = redact(" ".join(" ".join(lines).split()))[:1000]
    return {"failure": text, "is_of_settings": isinstance(error, ValueError)}


def _is_on_driver_only(problem: Problem) -> bool:
    """Whether the pool is too large to send, and was converted to a file on the driver."""
    pool = problem.pool
    return pool.n_rows > FAN_OUT_ROWS and any(isinstance(s, SpilledShard) for s in pool.shards)


class Runner:
    """`start` work, then take it from `finished`. What the fold cache holds is not run again."""

    def __init__(self, backend: Backend, fold_cache: FoldCache) -> None:
        self.backend, self.fold_cache = backend, fold_cache
        self.deadline = math.inf  # on the clock of time.monotonic
        self.folds_run, self.folds_fanned_out, self.fold_seconds = 0, 0, 0.0
        self._started: dict[Work, Strand[Result]] = {}
        self._fanning_out = 0
        self._cached: dict[Work, Result] = {}
        self._shared: dict[Any, Any] = {}
        self._samples: dict[Any, Samples] = {}  # of each distinct pool
        self._fold_samples: dict[Any, tuple[Any, Samples]] = {}
        self._scans_pool: dict[Any, bool] = {}

    def start(self, work: Work) -> None:
        if (result := self.fold_cache.get(work.key)) is not None:
            self._cached[work] = result
            return
        self._poll()
        key, samples, fans_out = None, None, False
        # A candidate that cannot be prepared fails again in its fold, where that is recorded.
        with suppress(ValueError, TypeError):
            key, samples = self._sample(work)
            fans_out = self._fans_out(work)
        candidate, fold, backend = work.candidate, work.fold, self.backend
        call: Callable[[], Result]
        if fans_out or backend.name == "local":
            arguments = work.problem, candidate, fold, samples, backend, self.deadline
            call = partial(self._fanned_out if fans_out else run_fold, *arguments)
        else:
            problem = work.problem
            if _is_on_driver_only(problem) and not self._reads_pool(work):
                problem = self._share((problem, "bare"), replace(problem, pool=Pool()))
            else:
                problem = self._share(problem, problem)
            call = partial(
                self._sent, problem, candidate, fold, samples and self._share(key, samples)
            )
        self._started[work] = backend.strands.begin(call)

    def _sent(self, *arguments: Any) -> Result:
        handle = self.backend.submit(run_fold, *arguments)
        try:
            result: Result = self.backend.result(handle)
            return result
        finally:
            self.backend.cancel(handle)

    def _fanned_out(self, problem: Problem, *arguments: Any) -> Result:
        """As many at once as fill the cluster. More would evict each other's decoded shards."""
        most = min(MOST_FANNED_OUT, 1 + 2 * self.backend.cpus // max(len(problem.pool.shards), 1))
        self.backend.strands.wait(lambda: self._fanning_out < most)
        self._fanning_out += 1
        self.folds_fanned_out += 1
        try:
            return run_fold(problem, *arguments)
        finally:
            self._fanning_out -= 1

    @property
    def has_room(self) -> bool:
        return len(self._started) + len(self._cached) < QUEUED_PER_CPU * self.backend.cpus

    def cancel(self, works: Iterable[Work]) -> None:
        for work in works:
            self._cached.pop(work, None)
            if work in self._started:
                self._started.pop(work).cancel()

    def finished(self) -> Iterator[tuple[Work, Result]]:
        """Results as they come, until no work is left. Raises `OutOfTime` at the deadline."""
        while self._cached or self._started:
            if self._cached:
                work = next(iter(self._cached))
                yield work, self._cached.pop(work)
            else:
                yield self._next()

    def run(self, works: Iterable[Work]) -> Iterator[tuple[Work, Result]]:
        """All of ``works`` that finish by the deadline."""
        works = sorted(works, key=lambda work: self.fold_cache.get(work.key) is None)
        try:
            with suppress(OutOfTime):
                for work in works:
                    self.start(work)
                    if self._cached or not self.has_room:
                        yield next(self.finished())
                yield from self.finished()
        finally:
            self.cancel(works)

    def facts(self) -> dict[str, Any]:
        """What this process has run, for the summary."""
        backend = self.backend
        folds = {"folds_run": self.folds_run, "folds_fanned_out": self.folds_fanned_out}
        return {"name": backend.name, "cpus": backend.cpus, **folds, **backend.counts()}

    def _next(self) -> tuple[Work, Result]:
        if not any(strand.is_done for strand in self._started.values()):
            self._poll()
        ended = self.backend.strands.first(list(self._started.values()), self._poll)
        work = next(work for work, strand in self._started.items() if strand is ended)
        try:
            result = self._started.pop(work).result()
        except OutOfTime:
            raise
        except Exception as error:
            return work, failure(error)  # kept out of the fold cache, so that a resume tries again
        self.fold_cache.put(work.key, result)
        self.folds_run += 1
        self.fold_seconds += result["seconds"]
        return work, result

    def _poll(self) -> None:
        if time.monotonic() > self.deadline:
            raise OutOfTime("the time limit has passed")

    def _share(self, key: Any, value: Any) -> Any:
        if key not in self._shared:
            self._shared[key] = self.backend.share(value)
        return self._shared[key]

    def _reads_pool(self, work: Work) -> bool:
        candidate = work.candidate
        return candidate.kind not in ("baseline", "labels_only") and not candidate.is_active

    def _sample(self, work: Work) -> tuple[Any, Samples | None]:
        """The sample that a fold draws from a large pool, read once for all folds and trials."""
        problem, fold = work.problem, work.fold
        if not self._reads_pool(work) or problem.pool.n_rows <= SAMPLE_ROWS[0]:
            return None, None
        estimator = work.candidate.estimator
        place = problem, fold.name, repr(estimator.preprocess), estimator.random_state
        if place not in self._fold_samples:
            _, data, _ = training(problem, work.candidate, fold)
            rows = problem, digest(fold.rows(HIDDEN, UNLABELED)), repr(estimator.preprocess)
            pool = replace(data.pool, samples=self._samples.setdefault(rows, {}))
            encoded = replace(data, pool=pool, survey=None).encoded_pool()
            key = data.seed, encoded.sample_size(0)
            encoded.raw_sample(key[1], self.backend, self._poll)
            self._fold_samples[place] = (rows, key), {key: pool.samples[key]}
        return self._fold_samples[place]

    def _fans_out(self, work: Work) -> bool:
        problem, candidate = work.problem, work.candidate
        if self.backend.name == "local" or not self._reads_pool(work):
            return False
        if problem.protocol.fan_out is not None:
            return problem.protocol.fan_out
        if _is_on_driver_only(problem):
            return True
        if problem.pool_rows(work.fold) <= FAN_OUT_ROWS:
            return False
        if (problem, candidate.key) not in self._scans_pool:
            estimator, data, _ = training(problem, candidate, work.fold)
            self._scans_pool[problem, candidate.key] = access.scans(estimator, data)
        return self._scans_pool[problem, candidate.key]
