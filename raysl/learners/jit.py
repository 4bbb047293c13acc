"""The one decorator for compiled kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[F], F]:
    """Compile on first use, with one thread, and keep the machine code on disk."""

    def compile_lazily(function: F) -> F:
        return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))

    return compile_lazily
