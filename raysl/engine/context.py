"""What a method may do, carried out on a backend. See `raysl.core.method.Context`."""

from __future__ import annotations

import hashlib
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from raysl.core.backend import Backend, merged
from raysl.core.errors import InputError, OutOfTime, noted
from raysl.core.members import FitJob, Member
from raysl.core.method import Derived, Nested, Outcome
from raysl.core.pool import Pool
from raysl.core.rows import Ints, Matrix, Rows, count_rows, take_rows
from raysl.core.seeds import Key, keyed_rng, keyed_seed
from raysl.core.strands import Strand, Strands
from raysl.core.sums import add
from raysl.core.version import __version__
from raysl.data.pool.samples import uniform_ids
from raysl.engine.encoded_pool import SAMPLE_ROWS, DrawnShard, EncodedPool
from raysl.engine.loop import Meter, run
from raysl.storage import cache

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

PREDICT_ROWS = 8192
# Up to this many CPUs, the driver merges scan results itself. A tree of tasks would use more driver
# memory, since Ray retains the small arguments of every merging task.
DRIVER_MERGES_CPUS = 64
SUMS_A_CPU = 8  # tasks per CPU in a sum: few, since each result may be large
CACHED_ROWS = 5_000  # results for smaller pools are not cached on disk
GRACE_SECONDS = 2.0  # past a time limit, for work in this process to stop by itself
NO_ORACLE = (
    "This method asks for labels, so it needs an oracle: pass oracle= to fit, or study it with "
    "labeled_fraction in `raysl evaluate`. To label rows yourself, use `raysl query`."
)
_building: WeakKeyDictionary[Strands, set[str]] = WeakKeyDictionary()


@dataclass(eq=False)
class RunContext:
    X: Matrix
    y: NDArray[Any]
    n_classes: int
    pool: EncodedPool
    backend: Backend
    local: Callable[[], Backend]  # makes the backend of a run nested inside a task
    path: tuple[Key, ...]  # the seed, then one key a level of nesting
    barred: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ids removed from the pool
    oracle: Callable[[Ints, tuple[Any, ...]], tuple[NDArray[Any], tuple[Any, ...]]] | None = None
    round: int = 0
    scratch: dict[Hashable, Any] = field(default_factory=dict)
    meter: Meter = field(default_factory=Meter)

    @property
    def pool_rows(self) -> int:
        return self.pool.n_rows

    @property
    def cpus(self) -> int:
        return self.backend.cpus

    def rng(self, *key: Key) -> np.random.Generator:
        return keyed_rng(*self.path, "round", self.round, *key)

    def seed(self, *key: Key) -> int:
        return keyed_seed(*self.path, "round", self.round, *key)

    def at(self, round: int, *key: Key) -> RunContext:
        scratch = self.scratch.setdefault(("branch", *key), {}) if key else self.scratch
        return replace(self, round=round, path=(*self.path, *key), scratch=scratch)

    def fit(self, jobs: Sequence[FitJob]) -> list[Member]:
        self._poll()
        calls = [partial(_fit, job, number, self.round) for number, job in enumerate(jobs)]
        return self._in_time(lambda: self.backend.fit(calls, self._poll))

    def train(self, function: Callable[[S, T], R], held: S, items: Iterable[T]) -> list[R]:
        self._poll()
        with noted(f"in round {self.round}"):
            return self._in_time(lambda: self.backend.train(function, held, items, self._poll))

    def begin(self, key: Hashable, call: Callable[[], R]) -> Strand[R]:
        return self._begin(self.scratch.setdefault("begun", {}), key, call)

    def _begin(self, begun: dict[Hashable, Any], key: Hashable, call: Callable[[], R]) -> Strand[R]:
        if key not in begun or isinstance(begun[key].error, OutOfTime | CancelledError):
            begun[key] = self.backend.strands.begin(call)
        strand: Strand[R] = begun[key]
        return strand

    def result(self, strand: Strand[R]) -> R:
        return strand.result(self._poll)

    def abandon(self) -> None:
        """Cancel what was begun and has not ended."""
        for strand in [*self.scratch.get("begun", {}).values(), *self.pool.begun.values()]:
            strand.cancel()

    def draw(self, count: int, *key: Key, exclude: Ints | None = None) -> Rows:
        excluded = self._excluded(exclude)
        sample = self._raw_sample(count + len(excluded))
        size = min(count + len(excluded), len(sample))
        positions = self.rng("draw", *key).choice(len(sample), size, replace=False)
        if len(excluded):
            positions = _first_free(positions, sample, excluded, count)
        self.meter.rows += len(positions)
        # Scaling a few dense rows anew is quicker than waiting for the whole sample.
        is_quick = isinstance(self.X, np.ndarray) and self.pool.survey is not None
        if self.pool.warm or (is_quick and 3 * len(positions) < len(sample)):
            return Rows(ids := sample[positions], self._encoded(ids, self.pool.transform))
        return self.sample(count + len(excluded)).take(positions)

    def _once(self, key: Hashable, call: Callable[[], R]) -> R:
        """For this pool, in whichever branch of the run."""
        return self.result(self._begin(self.pool.begun, key, call))

    def _raw_sample(self, need: int) -> Ints:
        size = self.pool.sample_size(need)
        read = partial(self.pool.raw_sample, size, self.backend, self._poll)
        return self._once(("read", size), read).ids

    def sample(self, need: int = 0) -> Rows:
        """All of the sample that `draw` takes from."""
        ids = self._raw_sample(need)
        return self._once(len(ids), lambda: Rows(ids, self._encoded(ids, self.pool.transform)))

    def encoded(self, rows: Rows, transform: Callable[[Matrix], Matrix]) -> Matrix:
        return rows.X if transform == self.pool.transform else self._encoded(rows.ids, transform)

    def _encoded(self, ids: Ints, transform: Callable[[Matrix], Matrix]) -> Matrix:
        return self.pool.encoded(ids, transform, self.backend, self._poll)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        self._poll()
        with noted(f"in round {self.round}"):
            return self._in_time(lambda: list(self.backend.map(function, items, self._poll)))

    def predict(
        self, function: Callable[[Matrix], NDArray[Any]], X: Matrix, rows: int = PREDICT_ROWS
    ) -> NDArray[Any]:
        starts = range(0, max(count_rows(X), 1), rows)
        blocks = (take_rows(X, slice(start, start + rows)) for start in starts)
        return np.concatenate(self.map(function, blocks))

    def scan(
        self, score: Callable[[Rows], R], merge: Callable[[R, R], R], exclude: Ints | None = None
    ) -> R | None:
        excluded, groups = np.unique(self._excluded(exclude)), self.pool.groups(self.cpus)
        task = partial(_score_shard, score, merge, excluded)
        with noted(f"in round {self.round}"):
            if self.cpus > DRIVER_MERGES_CPUS:
                best = self._in_time(lambda: self.backend.reduce(task, merge, groups, self._poll))
            else:
                results = self.backend.scan(task, groups, self._poll)
                best = self._in_time(lambda: merged(merge, results))
        self.meter.rows += self.pool_rows - len(excluded)
        return best

    def sum(
        self,
        statistic: Callable[[Rows], R],
        merge: Callable[[R, R], R] = add,
        derived: Derived | None = None,
        include_barred: bool = False,
    ) -> R | None:
        excluded = self.barred[:0] if include_barred else np.unique(self.barred)
        task = partial(_score_shard, statistic, merge, excluded)
        groups = self.pool.groups(self.cpus, derived, SUMS_A_CPU)
        with noted(f"in round {self.round}"):
            total = self._in_time(lambda: self.backend.reduce(task, merge, groups, self._poll))
        self.meter.rows = max(self.meter.rows, self.pool_rows - len(excluded))
        return total

    def gather(
        self,
        select: Callable[[Rows], R],
        derived: Derived | None = None,
        include_barred: bool = True,
    ) -> list[R]:
        excluded = self.barred[:0] if include_barred else np.unique(self.barred)
        groups = self.pool.groups(self.cpus, derived, SUMS_A_CPU)
        with noted(f"in round {self.round}"):
            found = self.backend.scan(partial(_each_block, select, excluded), groups, self._poll)
            blocks = self._in_time(lambda: [block for group in found for block in group])
        self.meter.rows = max(self.meter.rows, self.pool_rows)
        return blocks

    def survey(self) -> Matrix:
        return self.X if self.pool.survey is None else self.pool.survey

    def limited(self, count: int) -> RunContext:
        if count >= self.pool_rows:
            return self
        if ("limited", count) not in self.scratch:
            X = self.at(0).draw(count, "limited").X
            starts = range(0, count_rows(X), PREDICT_ROWS)
            shards = tuple(DrawnShard(take_rows(X, slice(s, s + PREDICT_ROWS))) for s in starts)
            whole = self.pool
            digest = whole.digest and f"{whole.digest} {count} {whole.seed} {self.barred.tolist()}"
            pool = EncodedPool(Pool(shards), _identity, self.X, whole.seed, whole.survey, digest)
            self.scratch["limited", count] = pool
        return replace(self, pool=self.scratch["limited", count], barred=self.barred[:0])

    def part(self, count: int) -> RunContext:
        if count >= self.pool_rows or count <= SAMPLE_ROWS[0]:
            if count >= self.pool_rows and self.pool.warm:
                self.pool.warm(self.pool.pool, self.backend)
            return self.limited(count)
        ids = uniform_ids(self.pool_rows, count, keyed_rng("part"))
        ids = np.setdiff1d(ids, self.barred, assume_unique=True)
        pool = self.pool.part(ids, f"part {count} {self.barred.tolist()}")
        if pool.warm:
            pool.warm(pool.pool, self.backend)
        return replace(self, pool=pool, barred=self.barred[:0])

    def cached(self, settings: str, build: Callable[[], T]) -> T:
        if self.pool.digest is None or self.pool_rows < CACHED_ROWS:
            return build()
        key = hashlib.sha256(f"{__version__} {self.pool.digest} {settings}".encode()).hexdigest()
        # Waiting for the file's lock would stop the strand that holds it too.
        building = _building.setdefault(self.backend.strands, set())
        self.backend.strands.wait(lambda: key not in building, self._poll)
        building.add(key)
        try:
            return cache.cached(key[:32], build, self.meter.deadline)
        finally:
            building.discard(key)

    def run(self, runs: Sequence[Nested]) -> list[Outcome]:
        path = (*self.path, "nested", self.round)
        outcomes = self.map(partial(_run_nested, self.local, path), runs)
        # The caller's draws were counted already; what counts is the scoring done on them.
        scored = sum(record["rows_scored"] for o in outcomes for record in o.history)
        self.meter.rows = max(self.meter.rows, scored)
        return outcomes

    def ask(self, rows: Rows, found: tuple[Any, ...] = ()) -> tuple[NDArray[Any], tuple[Any, ...]]:
        if self.oracle is None:
            raise InputError(NO_ORACLE)
        return self.oracle(rows.ids, found)

    def with_labels(self, X: Matrix, y: NDArray[Any]) -> RunContext:
        return replace(self, X=X, y=y, scratch={})

    def with_classes(self, n_classes: int) -> RunContext:
        return replace(self, n_classes=n_classes)

    def _in_time(self, work: Callable[[], R]) -> R:
        """Run ``work`` under the time limit.

        In process it runs on a separate thread, so that a call that hangs can be abandoned. That
        thread ends at its next poll, or with the program.
        """
        if self.backend.name != "local" or self.meter.deadline == math.inf:
            return work()
        done: Future[R] = Future()

        def call() -> None:
            try:
                done.set_result(work())
            except BaseException as error:
                done.set_exception(error)

        thread = threading.Thread(target=copy_context().run, args=[call], daemon=True)
        thread.start()
        thread.join(max(self.meter.deadline - time.monotonic(), 0) + GRACE_SECONDS)
        if not done.done():
            raise OutOfTime("the time limit has passed")
        return done.result()

    def _excluded(self, exclude: Ints | None) -> Ints:
        return np.sort(self.barred if exclude is None else np.concatenate([self.barred, exclude]))

    def _poll(self) -> None:
        if time.monotonic() > self.meter.deadline:
            raise OutOfTime("the time limit has passed")


def _first_free(positions: Ints, ids: Ints, excluded: Ints, count: int) -> Ints:
    """The first ``count`` of ``positions`` whose id is not in sorted ``excluded``."""
    for reach in (2 * count, len(positions)):  # the first is enough unless half have gone
        drawn = ids[positions[:reach]]
        free = positions[:reach][excluded.take(excluded.searchsorted(drawn), mode="clip") != drawn]
        if len(free) >= count:
            break
    return free[:count]


def _identity(X: Matrix) -> Matrix:
    return X


def _fit(job: FitJob, number: int, round: int) -> Member:
    with noted(f"while fitting member {number} in round {round}"):
        return job()


def _without(excluded: Ints, blocks: Iterable[Rows]) -> Iterator[Rows]:
    for rows in blocks:
        start, end = np.searchsorted(excluded, [rows.ids[0], rows.ids[-1] + 1])
        if start < end:
            rows = rows.take(np.delete(np.arange(len(rows)), excluded[start:end] - rows.ids[0]))
        if len(rows):
            yield rows


def _score_shard(
    score: Callable[[Rows], R], merge: Callable[[R, R], R], excluded: Ints, blocks: Iterable[Rows]
) -> R | None:
    return merged(merge, map(score, _without(excluded, blocks)))


def _each_block(select: Callable[[Rows], R], excluded: Ints, blocks: Iterable[Rows]) -> list[R]:
    return list(map(select, _without(excluded, blocks)))


def _run_nested(local: Callable[[], Backend], path: tuple[Key, ...], nested: Nested) -> Outcome:
    path = (*path, *nested.key)
    pool = EncodedPool(Pool((DrawnShard(nested.pool.X),)), _identity, nested.X, keyed_seed(*path))
    context = RunContext(nested.X, nested.y, nested.n_classes, pool, local(), local, path)
    outcome = run(nested.method, context, context.meter)
    # Inside, rows were numbered by their position in the drawn rows.
    return replace(outcome, labels=outcome.labels | {"row": nested.pool.ids[outcome.labels["row"]]})
