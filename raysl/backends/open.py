"""From a user's ``backend`` setting to a backend."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from raysl.backends.local import LocalBackend
from raysl.backends.options import RayOptions
from raysl.backends.threads import one_thread, usable_cpus
from raysl.core.backend import Backend
from raysl.core.errors import InputError, suggest

CHOICES = ("auto", "local", "ray")
# What an embedded Ray costs before it helps: its start, and its workers' imports.
START_SECONDS = 10.0


def _wants_ray(seconds: float) -> bool:
    ray = sys.modules.get("ray")
    if ray is not None and ray.is_initialized():
        from raysl.backends import session

        if session.in_worker():
            return False
        if not session.is_embedded():
            return True
        return seconds > 1 and usable_cpus() > 1  # the start is already paid for
    if os.environ.get("RAY_ADDRESS", "") not in ("", "local"):
        return True
    return seconds * (1 - 1 / usable_cpus()) > START_SECONDS


def _choose(choice: Any, seconds: float) -> Backend:
    if hasattr(choice, "scan"):
        return choice
    if not isinstance(choice, RayOptions):
        if not isinstance(choice, str) or choice not in CHOICES:
            raise InputError(f"Unknown backend {choice!r}. {suggest(choice, CHOICES)}")
        if choice == "local" or (choice == "auto" and not _wants_ray(seconds)):
            return LocalBackend()
        choice = RayOptions()
    from raysl.backends.on_ray import RayBackend

    return RayBackend(choice)


@contextmanager
def open_backend(choice: Any = "auto", *, seconds: float = 0.0) -> Iterator[Backend]:
    """Open "auto", "local", "ray" or `RayOptions`; an open backend is passed through.

    ``seconds`` estimates the CPU time of the work, for "auto". The caller's own threads are
    pinned inside the block too, so that what it computes is the same on every machine.
    """
    backend = _choose(choice, seconds)
    try:
        with one_thread():
            yield backend
    finally:
        if backend is not choice and hasattr(backend, "close"):
            backend.close()
