"""Checks of parameters, each with a message that names the parameter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from raysl.core.errors import InputError, suggest


def whole(name: str, value: Any, least: int = 1, words: Sequence[Any] = ()) -> Any:
    """A whole number from ``least`` up, or one of ``words``."""
    if isinstance(value, str | None) and value in words:
        return value
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        others = "".join(f", or {word!r}" for word in words)
        raise InputError(f"{name} must be a whole number, at least {least}{others}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    """A finite number from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}.")
    if not (math.isfinite(value) and low <= float(value) <= high):
        span = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}.")
    return float(value)


def positive(name: str, value: Any) -> float:
    if number(name, value) == 0:
        raise InputError(f"{name} must be above 0.")
    return float(value)


def choice(name: str, value: Any, options: Sequence[Any]) -> Any:
    if not any(isinstance(value, type(option)) and value == option for option in options):
        raise InputError(f"{name} cannot be {value!r}. {suggest(value, options)}")
    return value


def flag(name: str, value: Any, words: Sequence[str] = ()) -> Any:
    """True or False, or one of ``words``."""
    value = bool(value) if isinstance(value, np.bool_) else value
    return choice(name, value, [True, False, *words])
