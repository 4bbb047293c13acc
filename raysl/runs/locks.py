"""One writer a folder: a lock on a local disk, an expiring lease on an object store."""

from __future__ import annotations

import errno
import json
import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock
import psutil

from raysl.core.errors import InputError, RunError
from raysl.io.locations import Location

LEASE_SECONDS = 30.0
# A store has no "write unless present", so claimants write, wait this long, and see who stayed.
SETTLE_SECONDS = 0.5


def _in_use(file: Location, holder: dict[str, Any]) -> InputError:
    who = f" (process {holder['pid']} on {holder.get('host')})" if "pid" in holder else ""
    return InputError(
        f"{file.parent} is in use by another run{who}. Wait for it, or choose another --out."
    )


def _parse(data: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(holder := json.loads(data), dict):
            return holder
    return {}


def _this_process() -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": os.getpid()}


def _process_table() -> str | None:
    """Identifies the process id namespace: ids are comparable only where this is equal."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return boot.read().strip() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return None


class Lock:
    """The kernel's lock on a file, which ends with its process however that ends."""

    def __init__(self, file: Location) -> None:
        self.file = file
        self._lock = filelock.FileLock(file.path, thread_local=False, fallback_to_soft=False)
        with file.writing_errors():
            try:
                self._lock.acquire(blocking=False)
            except filelock.Timeout:
                raise _in_use(file, _parse(file.read_bytes())) from None
        # Only used in another run's error message, so a full disk is tolerated.
        with suppress(OSError):
            Path(file.path).write_text(json.dumps(_this_process()))

    def check(self) -> None:
        """A lock cannot be lost."""

    def release(self) -> None:
        with suppress(OSError):
            os.unlink(self.file.path)
        self._lock.release()


class Lease:
    """A file that its holder keeps renewing. One that is no longer renewed may be taken."""

    def __init__(self, file: Location) -> None:
        self.file = file
        self._owner = secrets.token_hex(8)
        self._lost = False
        self._wait_until_free()
        self._write()
        time.sleep(SETTLE_SECONDS)
        if (holder := self._read()).get("owner") != self._owner:
            raise _in_use(file, holder)
        self._renewing = threading.Lock()
        self._released = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="raysl-lease", daemon=True)
        self._thread.start()

    def _read(self) -> dict[str, Any]:
        return _parse(self.file.read_bytes()) if self.file.exists() else {}

    def _write(self) -> None:
        expires = time.time() + LEASE_SECONDS
        lease = {"owner": self._owner, "expires": expires, "table": _process_table()}
        self.file.write_bytes(json.dumps(lease | _this_process()).encode())
        self._expires = expires

    def _wait_until_free(self) -> None:
        holder = self._read()
        pid, expires = holder.get("pid"), holder.get("expires")
        if not (isinstance(pid, int) and isinstance(expires, float)):
            return
        if holder.get("table") == (_process_table() or "unknown") and not _is_running(pid):
            return
        # Capped, so that a holder whose clock ran ahead cannot block the folder for longer.
        end = time.monotonic() + min(expires - time.time(), LEASE_SECONDS)
        while time.monotonic() < end:
            time.sleep(LEASE_SECONDS / 60)
            if not (now := self._read()):
                return
            if now != holder:
                raise _in_use(self.file, now)

    def _renew(self) -> None:
        with self._renewing:
            self._lost = self._lost or self._read().get("owner") != self._owner
            if not self._lost:
                self._write()

    def _keep(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6):
            with suppress(InputError, RunError):  # the store may be back by the next turn
                self._renew()

    def check(self) -> None:
        """Raise if another run has taken the folder, as it may while this one is stalled."""
        if time.time() > self._expires - LEASE_SECONDS / 2:
            self._renew()
        if self._lost:
            raise RunError(f"Another run has taken over {self.file.parent}, so this one stops.")

    def release(self) -> None:
        self._released.set()
        self._thread.join()
        with suppress(InputError, RunError):  # it expires anyway
            if self._read().get("owner") == self._owner:
                self.file.delete()


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except (psutil.NoSuchProcess, ValueError):
        return False


def hold(file: Location) -> Lock | Lease:
    """Become the only writer of the folder that holds ``file``."""
    if not file.is_local:
        return Lease(file)
    try:
        return Lock(file)
    except RunError as error:
        if getattr(error.__context__, "errno", None) in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP):
            return Lease(file)  # a network mount without locks
        raise
