"""Exceptions that reach the driver as themselves, even those that pickle cannot rebuild."""

from __future__ import annotations

import traceback
from contextlib import suppress
from typing import NamedTuple

from tblib import pickling_support

from raysl.backends.ray.packing import Packed, pack


class WorkerTraceback(Exception):
    """The cause of an exception from a worker, which shows where it was raised."""


class Failure(NamedTuple):
    packed: Packed | None
    trace: str

    def rebuild(self) -> BaseException:
        error: BaseException = RuntimeError(self.trace)
        with suppress(Exception):  # only the worker may be able to import its class
            error = self.packed.open() if self.packed else error
        error.__cause__ = WorkerTraceback(f"\n{self.trace}")
        return error


def _portable(value: object) -> object:
    with suppress(Exception):
        return pack(value, copy=True).open()
    return repr(value)


def capture(error: BaseException) -> Failure:
    trace, packed = "".join(traceback.format_exception(error)), None
    error.__traceback__ = error.__cause__ = error.__context__ = None
    error.args = tuple(map(_portable, error.args))
    vars(error).update({name: _portable(value) for name, value in vars(error).items()})
    with suppress(Exception):
        pickling_support.install(error)  # Ray loses one whose constructor takes two arguments
        packed = pack(error, copy=True)
    return Failure(packed, trace)
