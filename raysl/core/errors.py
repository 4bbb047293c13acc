"""Errors and warnings. Each takes one message, so that it crosses Ray unchanged."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The user's data, file or setting is wrong. The command line exits with status 2."""


class NoSuchColumn(InputError):
    """A flag names a column that the file lacks."""


class RunError(RuntimeError):
    """A run cannot go on for a reason outside its input, such as a full disk."""


class Interrupted(KeyboardInterrupt):
    """SIGTERM arrived. It unwinds exactly as Ctrl-C does."""


class OutOfTime(Exception):
    """The time limit passed inside a round, which the loop then discards."""


class RayslWarning(UserWarning):
    """Something the user should know about the data or the run."""


def suggest(name: object, known: Iterable[object], opening: str = "Choose from") -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = {str(item).casefold(): str(item) for item in known}
    near = difflib.get_close_matches(str(name).casefold(), names, n=1)
    if near:
        return f"Did you mean {names[near[0]]!r}?"
    shown = list(names.values())
    return f"{opening}: {', '.join(shown[:30])}{', ...' if len(shown) > 30 else ''}."


@contextmanager
def noted(where: str) -> Iterator[None]:
    """Let an exception pass as itself, with a note of where it arose."""
    try:
        yield
    except Exception as error:
        error.add_note(where)
        raise
