"""From a user's ``backend`` setting to a backend."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from raysl.backends.local import LocalBackend
from raysl.backends.options import RayOptions
from raysl.backends.threads import one_thread, swap_environment, usable_cpus
from raysl.core.backend import Backend
from raysl.core.errors import InputError, suggest

CHOICES = ("auto", "local", "ray")
# What an embedded Ray must save: its start, with a wide margin since the estimates are rough.
START_SECONDS = 10.0


def _automatic(seconds: float) -> RayOptions | None:
    """The Ray that "auto" uses, or None to stay in process."""
    ray = sys.modules.get("ray")
    if ray is not None and ray.is_initialized():
        from raysl.backends.ray import session

        running = session.current()
        if session.in_worker() or (running and running.pid != os.getpid()):
            return None
        if running and (cpus := running.embedded_cpus):  # most of the start is paid for
            return RayOptions(cpus=cpus) if seconds * (1 - 1 / cpus) > START_SECONDS / 4 else None
        return RayOptions()
    attached = os.environ.get("RAY_ADDRESS", "local") not in ("", "local")
    if attached and "://" not in os.environ["RAY_ADDRESS"]:  # a URL is for submitting jobs
        return RayOptions()
    repaid = seconds * (1 - 1 / usable_cpus()) > START_SECONDS
    return RayOptions(address="local") if repaid else None


def means_cluster(choice: Any) -> bool:
    """Whether ``choice`` would use a Ray that raysl does not start itself. Starts nothing."""
    if choice in ("auto", "ray") or (isinstance(choice, RayOptions) and not choice.address):
        choice = _automatic(0.0)
    return isinstance(choice, RayOptions) and choice.address != "local"


def _choose(choice: Any, seconds: float) -> Backend:
    if hasattr(choice, "scan"):
        return choice
    if isinstance(choice, RayOptions):
        options: RayOptions | None = choice
    elif isinstance(choice, str) and choice in CHOICES:
        options = _automatic(seconds) if choice == "auto" else RayOptions()
    else:
        raise InputError(f"Unknown backend {choice!r}. {suggest(choice, CHOICES)}")
    if choice == "local" or options is None:
        return LocalBackend()
    # Importing Ray sets these.
    before = {name: os.environ.get(name) for name in ("RAY_CLIENT_MODE", "KMP_INIT_AT_FORK")}
    from raysl.backends.ray.backend import RayBackend

    swap_environment(before)
    return RayBackend(options)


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
