"""One thread for native libraries, because the thread count changes floating-point results."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

# Read by each library as it loads, which covers those that a pinned function imports.
ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
    ),
    "1",
)


class _Arrow:
    """Arrow's CPU pool, in the shape of a threadpoolctl controller."""

    user_api = filepath = "arrow"

    def __init__(self, arrow: Any) -> None:
        self.get_num_threads, self.set_num_threads = arrow.cpu_count, arrow.set_cpu_count


class _Pins(threading.local):
    """OpenMP's limit belongs to a thread. The others, and the environment, to the process."""

    depth = 0


_thread = _Pins()
_lock = threading.Lock()
_found: tuple[int, list[Any]] = (0, [])
_holders = 0
_limits: dict[str, int] = {}
_environment: dict[str, str | None] = {}


def _libraries(openmp: bool) -> list[Any]:
    """Searching takes milliseconds, so it is repeated only after an import."""
    global _found
    if _found[0] != len(sys.modules):
        libraries: list[Any] = list(ThreadpoolController().lib_controllers)
        if hasattr(sys.modules.get("pyarrow"), "set_cpu_count"):
            libraries.append(_Arrow(sys.modules["pyarrow"]))
        _found = (len(sys.modules), libraries)
    return [library for library in _found[1] if (library.user_api == "openmp") == openmp]


def _pin(openmp: bool) -> dict[str, int]:
    before = {}
    for library in _libraries(openmp):
        before[library.filepath] = count = library.get_num_threads()
        if count != 1:
            library.set_num_threads(1)
    return before


def _release(openmp: bool, before: dict[str, int]) -> None:
    for library in _libraries(openmp):
        count = before.get(library.filepath) or _default_threads()
        if count != 1:
            library.set_num_threads(count)


def _default_threads() -> int:
    """What a library that was loaded while pinned would have chosen by itself."""
    asked = _environment.get("OMP_NUM_THREADS") or ""
    return int(asked) if asked.isdigit() and int(asked) else usable_cpus()


def usable_cpus() -> int:
    """The cores that this process may use, within a container's quota."""
    import joblib

    return int(joblib.cpu_count())


def swap_environment(values: dict[str, Any]) -> dict[str, str | None]:
    """Set variables (None removes one), and return what undoes that."""
    before = {name: os.environ.get(name) for name in values}
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return before


@contextmanager
def one_thread() -> Iterator[None]:
    """Pin BLAS, OpenMP and Arrow, and restore them afterwards. Nested use costs nothing."""
    global _holders, _limits, _environment
    if _thread.depth:
        yield
        return
    with _lock:
        mine = _pin(openmp=True)
        if not _holders:
            _limits, _environment = _pin(openmp=False), swap_environment(ONE_THREAD)
        _holders += 1
    _thread.depth = 1
    try:
        yield
    finally:
        _thread.depth = 0
        with _lock:
            _holders -= 1
            if not _holders:
                swap_environment(_environment)
                _release(False, _limits)
            _release(True, mine)


def in_threads(
    function: Callable[[Any], Any], items: Iterable[Any], count: int, poll: Callable[[], None]
) -> Iterator[Any]:
    """`map` on ``count`` pinned threads, which hold few results at a time."""

    def pinned(item: Any) -> Any:
        with one_thread():
            return function(item)

    threads, running = ThreadPoolExecutor(count), deque[Future[Any]]()
    try:
        for item in items:
            poll()
            running.append(threads.submit(pinned, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
