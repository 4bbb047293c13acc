"""The protocol through which the engine runs work, in process or on Ray."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from raysl.core.rows import Rows
from raysl.core.strands import Poll, Strands

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")
__all__ = ["Backend", "Poll", "Readable", "merged"]


def merged(merge: Callable[[R, R], R], results: Iterable[R | None]) -> R | None:
    """``results`` merged from the left. None stands for no rows."""
    total = None
    for result in results:
        if result is not None:
            total = result if total is None else merge(total, result)
    return total


class Readable(Protocol):
    """A shard with its preprocessing attached."""

    @property
    def key(self) -> str:
        """Identifies the decoded rows, so that a backend can cache them."""

    @property
    def n_bytes(self) -> int:
        """The size of the decoded rows."""

    def read(self) -> Iterable[Rows]: ...


class Backend(Protocol):
    """Runs pure, picklable functions with one thread each.

    Results come in the order asked, lost work is redone, and an exception raised by a
    function arrives as itself, with its notes.
    """

    @property
    def name(self) -> str: ...

    @property
    def cpus(self) -> int:
        """How many functions can run at once just now."""

    @property
    def strands(self) -> Strands:
        """Where the caller can begin work that uses this backend, to go on side by side."""

    def train(
        self, function: Callable[[S, T], R], held: S, items: Iterable[T], poll: Poll | None = None
    ) -> list[R]:
        """``function(held, item)`` for each item, in whichever long-lived actor is free.

        ``held`` is sent once and stays in the actors. It must be hashed by its identity.
        """

    def fit(self, jobs: Sequence[Callable[[], R]], poll: Poll | None = None) -> list[R]:
        """Train members. On Ray they run in long-lived actors."""

    def map(
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        poll: Poll | None = None,
        accelerated: float = 0.0,
    ) -> Generator[R, None, None]:
        """Run one task per item, sending ``function`` once and limiting the tasks in flight.

        ``accelerated`` is the share of a GPU for each task, if Ray has GPUs or should request them.
        """

    def scan(
        self,
        function: Callable[[Iterable[Rows]], R],
        shards: Iterable[Readable],
        poll: Poll | None = None,
    ) -> Generator[R, None, None]:
        """`map` over ``shard.read()``, keeping decoded shards near the workers while they fit."""

    def reduce(
        self,
        function: Callable[[Iterable[Rows]], R | None],
        merge: Callable[[R, R], R],
        shards: Iterable[Readable],
        poll: Poll | None = None,
    ) -> R | None:
        """`scan`, merged in order by a tree of tasks. Only the root comes back."""

    def on_each_node(self, function: Callable[[], R]) -> dict[str, R]:
        """Results by a name for the node."""

    def share(self, value: Any) -> Any:
        """Store ``value`` once. Passed to `submit`, the handle arrives as the value."""

    def submit(self, function: Callable[..., Any], *args: Any) -> Any:
        """Start one task and return its handle. In process it runs when it is waited for."""

    def wait(self, handles: Sequence[Any], poll: Poll | None = None) -> Any:
        """Block until one of the tasks has ended, and return its handle."""

    def result(self, handle: Any) -> Any: ...

    def cancel(self, handle: Any) -> None: ...

    def counts(self) -> dict[str, Any]:
        """Tasks, calls and bytes so far, as JSON values."""
