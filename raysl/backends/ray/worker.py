"""What runs in Ray's workers. Every call is answered from its arguments alone."""

from __future__ import annotations

import os
import pickle
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import ray

from raysl.backends.heap import keep_freed_memory
from raysl.backends.ray.failures import Failure, capture
from raysl.backends.ray.packing import Packed, pack
from raysl.backends.threads import ONE_THREAD, one_thread, swap_environment
from raysl.core import devices
from raysl.core.backend import merged

RETRIES = 4  # after the loss of a worker or node; a function's own exception is never retried
HELD_VALUES = 12
# Names the variables that a cluster's workers get from the driver. They travel with each call,
# since Ray puts those of a runtime environment on its workers' command lines.
FORWARDED = "RAYSL_FORWARD_ENV"


class Environment(NamedTuple):
    """What a function would find in the driver. An embedded Ray's workers follow all of it."""

    folder: str | None
    path: list[str]
    variables: dict[str, str]

    @staticmethod
    def here(whole: bool) -> Environment:
        if whole:
            return Environment(os.getcwd(), list(sys.path), _program_environment())
        names = [*os.environ.get(FORWARDED, "").split(","), "RAYSL_CACHE", "RAYSL_CACHE_GB"]
        return Environment(None, [], {n: os.environ[n] for n in names if n in os.environ})


class Code(NamedTuple):
    """A function, shipped once for many tasks."""

    key: int
    function: Packed  # and the values that are common to its items
    environment: bytes  # pickled once, and not with every task


class Reply(NamedTuple):
    value: Packed | None
    failure: Failure | None
    warnings: list[Failure]
    seconds: float
    cpu_seconds: float
    pid: int
    node: str


_followed = b""
_opened: tuple[int, Any, list[Any]] = (0, None, [])
_pinned = one_thread()


def _program_environment() -> dict[str, str]:
    kept = {*ONE_THREAD, "CUDA_VISIBLE_DEVICES"}  # by which Ray gives a worker its card
    return {k: v for k, v in os.environ.items() if k not in kept and k[:4] != "RAY_"}


def _follow(pickled: bytes) -> None:
    global _followed
    if pickled == _followed:
        return
    environment: Environment = pickle.loads(pickled)
    if environment.folder:
        with suppress(OSError):
            os.chdir(environment.folder)
        sys.path[:] = dict.fromkeys(environment.path + sys.path)
        swap_environment(dict.fromkeys(_program_environment().keys() - environment.variables))
    os.environ.update(environment.variables)
    _followed = pickled


@cache
def _settle() -> str:
    """Pin this worker's threads for good, and name its node."""
    _pinned.__enter__()
    devices.may_use_gpu = False
    keep_freed_memory()
    # Ray cancels a task as Ctrl-C would, which a program started in the background ignores.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        with suppress(ValueError):  # only the main thread may, and only it is interrupted
            signal.signal(signal.SIGINT, signal.default_int_handler)
    return str(ray.get_runtime_context().get_node_id())


def _left_damage(cancelled: BaseException) -> bool:
    """Ray cancels a task by interrupting it, which an import or a compilation cannot survive."""
    frames = traceback.extract_tb(cancelled.__traceback__)
    return any(f.name == "<module>" or f"{os.sep}numba{os.sep}" in f.filename for f in frames)


def _answer(code: Code, use: Callable[[Any], Any]) -> Reply:
    global _opened
    start, node, value, failure = time.perf_counter(), _settle(), None, None
    cpu_start = time.process_time()
    with warnings.catch_warnings(record=True) as caught:
        try:
            _follow(code.environment)
            if _opened[0] != code.key:
                function, common = code.function.open()
                _opened = (code.key, function, common)
            value = pack(use(_opened[1]), copy=True)
        except (Exception, SystemExit) as error:
            failure = capture(error)
        except KeyboardInterrupt as cancelled:
            if _left_damage(cancelled):
                os._exit(1)
            raise
    distinct = list({str(item.message): item.message for item in caught}.values())[:10]
    notes = [capture(message) for message in distinct if isinstance(message, Warning)]
    seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return Reply(value, failure, notes, *seconds, os.getpid(), node)


def _item(packed: Packed) -> Any:
    return packed.open(_opened[2])


def call(code: Code, *args: Packed) -> Reply:
    return _answer(code, lambda function: function(*map(_item, args)))


def call_on_gpu(code: Code, *args: Packed) -> Reply:
    _settle()
    devices.may_use_gpu = True
    try:
        return call(code, *args)
    finally:
        devices.may_use_gpu = False


def scan(code: Code, shard: Packed) -> Reply:
    return _answer(code, lambda function: function(iter(_item(shard).read())))


def scan_and_keep(code: Code, shard: Packed) -> tuple[Reply, list[Any]]:
    """The second result stays in this node's object store, and outlives the worker."""
    blocks: list[Any] = []

    def use(function: Any) -> Any:
        blocks.extend(_item(shard).read())
        return function(iter(blocks))

    return _answer(code, use), blocks


def scan_kept(code: Code, blocks: list[Any]) -> Reply:
    return _answer(code, lambda function: function(iter(blocks)))


def _apart(reply: Reply) -> tuple[Reply, Packed | None]:
    """The value as a second result, which goes to a merging task and never to the driver."""
    return reply._replace(value=pack(None)), reply.value


def leaf(code: Code, shard: Packed | list[Any], keep: bool) -> tuple[Reply, Any, list[Any]]:
    """One of the three scans, as a leaf of a tree of merges."""
    if keep and isinstance(shard, Packed):
        reply, blocks = scan_and_keep(code, shard)
        return *_apart(reply), blocks
    return *_apart(scan(code, shard) if isinstance(shard, Packed) else scan_kept(code, shard)), []


def branch(code: Code, *values: Packed) -> tuple[Reply, Any]:
    return _apart(_answer(code, lambda merge: merged(merge, (value.open() for value in values))))


class Trainer:
    """The actor that fits members. It keeps its imports, its kernels and the rows it trains on.

    Those rows come with every call, by reference, so a new actor can take over at any time.
    """

    def __init__(self) -> None:
        self._held: dict[int, Any] = {}  # the most recently used is last

    def fit(self, jobs: Code) -> Reply:
        return _answer(jobs, lambda opened: [job() for job in opened])

    def train(self, code: Code, key: int, held: Packed, item: Packed) -> Reply:
        def use(function: Any) -> Any:
            self._held[key] = self._held.pop(key) if key in self._held else held.open()
            if len(self._held) > HELD_VALUES:
                del self._held[next(iter(self._held))]
            return function(self._held[key], item.open())

        return _answer(code, use)

    def forget(self) -> None:
        self._held.clear()
