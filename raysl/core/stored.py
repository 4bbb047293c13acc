"""The closed registry of the types that model files and checkpoints may hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from raysl.core.errors import InputError

T = TypeVar("T", bound=type)

TYPES: dict[str, type] = {}
TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[T], T]:
    """Let a dataclass be saved under ``tag``. The tag and field names are part of the format.

    Fields may hold None, numbers, strings, NumPy arrays (numeric or text), SciPy sparse
    matrices, other stored types, and lists, tuples and dicts of these.

    Loading calls the class's ``check()``, if it has one, after its fields' own. Compiled
    kernels trust their arguments, so ``check`` must `require` every dtype, shape and index
    that one relies on.
    """

    def register(cls: T) -> T:
        if tag in TYPES and TYPES[tag].__qualname__ != cls.__qualname__:
            raise TypeError(f"the tag {tag!r} is taken by {TYPES[tag]}")
        TYPES[tag], TAGS[cls] = cls, tag
        return cls

    return register


def require(condition: Any, what: str) -> None:
    """Refuse a stored value. ``what`` says what should have held."""
    if not condition:
        raise InputError(f"expected {what}")


def require_array(
    array: Any, name: str, dtype: Any, shape: tuple[int | None, ...], below: int | None = None
) -> None:
    """Require a dtype, a shape (None is any length) and, with ``below``, indices in range."""
    require(
        isinstance(array, np.ndarray)
        and np.issubdtype(array.dtype, dtype)
        and array.ndim == len(shape)
        and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)),
        f"{name} to be an array of {dtype.__name__} with shape {shape}",
    )
    if below is not None and array.size:
        require(array.min() >= 0 and array.max() < below, f"{name} to lie in [0, {below})")
