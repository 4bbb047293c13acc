"""Exceptions that reach the driver as themselves, even those that pickle cannot rebuild."""

from __future__ import annotations

import traceback
from contextlib import suppress
from typing import Any, NamedTuple

from raysl.backends.ray.packing import Packed, pack


class WorkerTraceback(Exception):
    """The cause of an exception from a worker, which shows where it was raised."""


class Failure(NamedTuple):
    forms: list[Packed]  # ways to rebuild the exception, the most faithful first
    trace: str

    def rebuild(self) -> BaseException:
        error: BaseException = RuntimeError(self.trace)
        for form in self.forms:
            with suppress(Exception):
                error = form.open()
                break
        error.__cause__ = WorkerTraceback(f"\n{self.trace}")
        return error


def _without_init(cls: Any, args: tuple[Any, ...], state: dict[str, Any]) -> BaseException:
    error = cls.__new__(cls)
    error.args = args
    vars(error).update(state)
    return error


class _Bare:
    """Pickles as the exception without calling its constructor, whatever that takes."""

    def __init__(self, cls: type, args: tuple[Any, ...], state: dict[str, Any]) -> None:
        self.parts = (cls, args, state)

    def __reduce__(self) -> tuple[Any, ...]:
        return _without_init, self.parts


def _portable(value: Any) -> Any:
    try:
        pack(value, copy=True).open()
    except Exception:
        return repr(value)
    return value


def capture(error: BaseException) -> Failure:
    cls, notes = type(error), list(getattr(error, "__notes__", ()))
    state = {name: _portable(value) for name, value in vars(error).items()}
    forms = []
    with suppress(Exception):
        whole = pack(error, copy=True)
        copy = whole.open()
        if (type(copy), str(copy), getattr(copy, "__notes__", [])) == (cls, str(error), notes):
            forms.append(whole)
    with suppress(Exception):
        forms.append(pack(_Bare(cls, tuple(map(_portable, error.args)), state), copy=True))
    # For a class that only the worker can import.
    builtin = next(base for base in cls.__mro__ if base.__module__ == "builtins")
    forms.append(pack(_Bare(builtin, (f"{cls.__name__}: {error}",), {"__notes__": notes})))
    return Failure(forms, "".join(traceback.format_exception(error)))
