"""The protocols between an algorithm and the loop that drives it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from raysl.core.members import FitJob, Member, Predictor
from raysl.core.rows import Ints, Matrix, Picks, Rows
from raysl.core.seeds import Key
from raysl.core.strands import Strand
from raysl.core.sums import add

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Step(Generic[S]):
    """What one round produced."""

    state: S
    picks: Picks | None = None  # the pseudo-labels accepted
    replaces: bool = False  # whether ``picks`` replace all earlier pseudo-labels
    record: dict[str, Any] = field(default_factory=dict)  # JSON values for the history
    stop: str | None = None  # a reason to end after this round, such as "converged"
    idle: bool = False  # with ``stop``: nothing happened, so this does not count as a round


class Method(Protocol[S]):
    """An algorithm: a frozen dataclass of parameters and three operations.

    The state is plain data (see `raysl.core.stored`), is never changed in place, and is all
    that one round hands to the next. Members may be part of it.
    """

    @property
    def max_iter(self) -> int: ...

    def start(self, context: Context) -> S:
        """Train on the labels alone."""

    def step(self, state: S, context: Context) -> Step[S]: ...

    def model(self, state: S) -> Predictor: ...


@dataclass(frozen=True, eq=False)
class Derived:
    """Columns computed from each pool row independently.

    ``function`` maps (rows, features) to (rows, ...). Results are cached with their shard while
    memory allows, and recomputed if they are lost.
    """

    name: str  # unique among the run's derived columns
    function: Callable[[Matrix], NDArray[Any]]
    row_bytes: int


@dataclass(frozen=True, eq=False)
class Nested:
    """A complete run inside a round, with separate labeled rows and a sample of the pool."""

    method: Method[Any]
    X: Matrix
    y: NDArray[Any]
    n_classes: int
    pool: Rows
    key: tuple[Key, ...]  # separates its random stream from those of sibling runs


@dataclass(frozen=True, eq=False)
class Outcome:
    """A finished run."""

    state: Any
    model: Predictor
    history: list[dict[str, Any]]
    labels: dict[str, NDArray[Any]]  # the pseudo-labels: row, label, round, member, score
    reason: str
    initial: dict[str, Any]  # what the caller's watcher measured before the first round


class Context(Protocol):
    """The data and the operations available to a method."""

    X: Matrix  # (rows, features): the labeled rows, preprocessed
    y: NDArray[Any]  # (rows,): int64 class codes, or float64 values. Or booleans (rows, tags).
    n_classes: int  # 0 for regression
    round: int  # 0 in ``start``, then counted from 1
    # A cache shared by the rounds. It is lost on a resume, so no result may depend on it.
    scratch: dict[Hashable, Any]

    @property
    def pool_rows(self) -> int:
        """The size of the pool, picked rows included."""

    @property
    def cpus(self) -> int:
        """How many tasks can run at once. No result may depend on it."""

    def rng(self, *key: Key) -> np.random.Generator:
        """Random numbers keyed by the seed, the nesting, the round and ``key``."""

    def seed(self, *key: Key) -> int: ...

    def at(self, round: int, *key: Key) -> Context:
        """This context in another round. A ``key`` selects an independent random stream.

        ``at(0).draw(...)`` gives the same rows in every round, so a state need not hold them.
        """

    def fit(self, jobs: Sequence[FitJob]) -> list[Member]:
        """Train members in parallel."""

    def train(self, function: Callable[[S, T], R], held: S, items: Iterable[T]) -> list[R]:
        """``function(held, item)`` for each item, in the actors, which keep ``held``."""

    def begin(self, key: Hashable, call: Callable[[], R]) -> Strand[R]:
        """Start ``call`` beside the caller's own work, unless this run has begun ``key`` already.

        It may use the context. In process it runs only when its `result` is asked for.
        """

    def result(self, strand: Strand[R]) -> R: ...

    def draw(self, count: int, *key: Key, exclude: Ints | None = None) -> Rows:
        """Up to ``count`` distinct pool rows, uniformly and in random order."""

    def encoded(self, rows: Rows, transform: Callable[[Matrix], Matrix]) -> Matrix:
        """Rows from `draw`, preprocessed by ``transform`` instead."""

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Parallel tasks. ``function`` is a module's function, a partial or a dataclass."""

    def predict(
        self, function: Callable[[Matrix], NDArray[Any]], X: Matrix, rows: int = ...
    ) -> NDArray[Any]:
        """Apply ``function`` to blocks of ``X``, (rows, features), in parallel.

        The blocks have so many ``rows``, and their results are concatenated on the first axis.
        """

    def scan(
        self, score: Callable[[Rows], R], merge: Callable[[R, R], R], exclude: Ints | None = None
    ) -> R | None:
        """Apply ``score`` to every block of the pool on the workers, and merge in row order.

        Results must stay small, and ``merge`` be associative. None if no row is left.
        """

    def sum(
        self,
        statistic: Callable[[Rows], R],
        merge: Callable[[R, R], R] = add,
        derived: Derived | None = None,
        include_barred: bool = False,
    ) -> R | None:
        """A statistic of every pool row, or of its ``derived`` columns, merged by a tree of tasks.

        ``merge`` must be exactly associative, as `raysl.core.sums` is, since blocks and the tree
        follow the files and the cluster. Barred rows are those that have left the pool.
        """

    def gather(
        self,
        select: Callable[[Rows], R],
        derived: Derived | None = None,
        include_barred: bool = True,
    ) -> list[R]:
        """What ``select`` returns for each block of the whole pool, in row order.

        It all goes to the driver, so it must be bounded in total.
        """

    def survey(self) -> Matrix:
        """A pool sample, (rows, features), that does not depend on the seed or the labels."""

    def limited(self, count: int) -> Context:
        """This context with a pool of at most ``count`` rows, drawn uniformly."""

    def part(self, count: int) -> Context:
        """As `limited`, but many rows are left where they lie, and are the same for any seed."""

    def cached(self, settings: str, build: Callable[[], T]) -> T:
        """``build()``, kept on disk under the pool, its preprocessing and ``settings``."""

    def run(self, runs: Sequence[Nested]) -> list[Outcome]:
        """Nested runs, in parallel."""

    def ask(self, rows: Rows, found: tuple[Any, ...] = ()) -> tuple[NDArray[Any], tuple[Any, ...]]:
        """The oracle's labels, (rows,), coded like ``y``: -1 or NaN where it gave none.

        Classes that no labeled row has are coded after the others. ``found`` names those of
        earlier answers, and is returned with the new ones added.
        """

    def with_labels(self, X: Matrix, y: NDArray[Any]) -> Context:
        """This context with other labeled rows."""

    def with_classes(self, n_classes: int) -> Context:
        """This context with the number of classes raised to ``n_classes``."""
