"""This process's one connection to Ray: found, attached or embedded."""

from __future__ import annotations

import atexit
import faulthandler
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakSet

import ray

from raysl.backends.options import RayOptions
from raysl.backends.ray import embedded
from raysl.backends.threads import swap_environment, usable_cpus
from raysl.core.errors import InputError

PACKAGE = Path(__file__).resolve().parents[2]
AuthenticationError: Any = getattr(ray.exceptions, "AuthenticationError", ())  # since Ray 2.52
TOKEN_HINT = (
    "Set RAY_AUTH_TOKEN to the cluster's token, or RAY_AUTH_TOKEN_PATH to its file. "
    "For a cluster without a token, set RAY_AUTH_MODE=disabled."
)


@dataclass(eq=False)
class Session:
    identity: Any
    embedded_cpus: int | None = None  # None on a Ray that somebody else started
    address: str | None = None
    pid: int = field(default_factory=os.getpid)
    actors: dict[tuple[str, int], Any] = field(default_factory=dict)  # by node and slot

    draining: set[str] = field(default_factory=set)
    users: WeakSet[Any] = field(default_factory=WeakSet)  # the open backends
    _release: threading.Timer | None = None

    @property
    def alive(self) -> bool:
        return bool(self.identity == _identity())

    def leave(self, user: Any, idle_seconds: float) -> None:
        """On a cluster, end the actors unless another fit follows soon: each keeps its node up."""

        def release() -> None:
            with _lock:
                while self.actors and not self.users and self.alive:
                    ray.kill(self.actors.popitem()[1])

        self.users.discard(user)
        if self._release:
            self._release.cancel()
        if self.actors and not self.embedded_cpus:
            self._release = threading.Timer(idle_seconds, release)
            self._release.daemon = True
            self._release.start()

    @property
    def inline_bytes(self) -> int:
        """Ray sends smaller values through the driver, not the object store."""
        return embedded.INLINE_BYTES if self.embedded_cpus else 100 * 1024


_lock = threading.RLock()
_session: Session | None = None


def _identity() -> Any:
    """Differs after every ``ray.init``."""
    if not ray.is_initialized():
        return None
    context = ray.get_runtime_context()
    return context.get_node_id(), context.get_worker_id()


def current() -> Session | None:
    return _session if _session and _session.alive else None


def in_worker() -> bool:
    return ray.is_initialized() and ray.get_runtime_context().worker.mode == ray.WORKER_MODE


def in_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def connect(options: RayOptions) -> Session:
    """The session that ``options`` ask for, reused where possible."""
    global _session
    with _lock:
        session = current()
        address = options.address or os.environ.get("RAY_ADDRESS") or "local"
        cpus = int(options.cpus or usable_cpus())
        if session:
            if session.embedded_cpus:
                suits = (address, cpus) == ("local", session.embedded_cpus)
            else:  # a Ray that the program started is never left
                suits = not session.address or options.address in (None, "auto", session.address)
            if suits:
                return session
            disconnect()
        if ray.is_initialized():
            if ray.util.client.ray.is_connected():
                _check_address("ray://")
            _session = Session(_identity())
        elif address == "local":
            _undisturbed(lambda stack: embedded.start(stack, cpus))
            _session = Session(_identity(), embedded_cpus=cpus)
        else:
            _check_address(address)
            _undisturbed(lambda stack: _attach(stack, address))
            _session = Session(_identity(), address=address)
        return _session


@atexit.register  # ahead of Ray's own hook, which sleeps first
def disconnect() -> None:
    """Stop an embedded Ray, or leave a cluster that raysl attached to."""
    session = current()
    if session and session.pid == os.getpid() and (session.embedded_cpus or session.address):
        ray.shutdown()


def reread_token() -> None:
    """Reload the token before contacting another cluster.

    A process has one token, and Ray aborts the process if an embedded Ray's token goes missing. The
    embedded Ray is therefore stopped first, and the next fit restarts it.
    """
    if (session := current()) and session.embedded_cpus:
        disconnect()
    embedded.forget_token()


def _check_address(address: str) -> None:
    """Fail fast on an unreachable address, which Ray would retry for minutes."""
    if "://" in address:
        raise InputError(
            "raysl runs on a node of the cluster, not through Ray Client or the dashboard. "
            "From elsewhere use `raysl submit --address http://HEAD:8265 -- ...`. "
            "On a node give the address 'auto' or 'HEAD:6379', and check RAY_ADDRESS."
        )
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"No Ray cluster answers at {address!r} ({error}). Give the head's HOST:PORT, "
            "usually port 6379, or 'auto' on a node of the cluster."
        ) from None


def _attach(stack: ExitStack, address: str) -> None:
    embedded.forget_token()
    if address.startswith(("127.", "localhost:")):  # which Ray would turn into a routable address
        embedded.stay_on_loopback(stack)
    # A job brings its own code. Otherwise the other nodes get this very copy of raysl.
    shipped = {"py_modules": [str(PACKAGE)], "excludes": ["__pycache__"]}
    try:
        ray.init(
            address=address,
            runtime_env=None if in_job() else shipped,
            log_to_driver=False,
            logging_level="ERROR",
        )
    except AuthenticationError:
        raise InputError(f"The cluster at {address!r} needs its token. {TOKEN_HINT}") from None
    except (ConnectionError, RuntimeError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address!r}: {error}") from None


def _undisturbed(init: Callable[[ExitStack], None]) -> None:
    """Run ``ray.init``, leaving the program's environment, logging and signals as they were.

    It runs on a thread of its own, where Ray cannot replace the SIGTERM handler. The thread
    then stays, because Linux kills Ray's processes when the thread that started them ends.
    """
    done: Future[None] = Future()

    def run() -> None:
        environment, logger = dict(os.environ), logging.getLogger("ray")
        try:
            with ExitStack() as stack:
                stack.callback(lambda: swap_environment(dict.fromkeys(os.environ) | environment))
                stack.callback(logger.setLevel, logger.level)
                if not faulthandler.is_enabled():
                    stack.callback(faulthandler.disable)
                init(stack)
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)
            threading.Event().wait()

    threading.Thread(target=run, name="raysl-ray", daemon=True).start()
    try:
        done.result()
    except KeyboardInterrupt:
        wait([done], timeout=30)  # a half-started Ray cannot be shut down
        ray.shutdown()
        raise
    # Ray's native code may have put its own handlers beneath Python's.
    if threading.current_thread() is threading.main_thread():
        for number in signal.SIGTERM, signal.SIGTRAP:
            if (handler := signal.getsignal(number)) is not None:
                signal.signal(number, handler)
