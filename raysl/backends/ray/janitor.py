"""A temporary folder for Ray, watched by a process that clears up however the program ends.

That process is this file run as a script, so it imports nothing from raysl.
"""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any


class Janitor:
    def __init__(self) -> None:
        # Ray adds 65 bytes to this path for its sockets, whose limit is 107.
        base = os.path.realpath(tempfile.gettempdir())
        short = base if len(base.encode()) < 27 else os.path.realpath("/tmp")
        self.folder = tempfile.mkdtemp(prefix="raysl-", dir=short)
        self._owner = os.getpid()
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__, self.folder, str(self._owner)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def clean(self) -> None:
        """Kill the Ray processes that use the folder, and delete it."""
        if os.getpid() == self._owner and self._process.returncode is None:
            self._process.communicate(b"\n")


def _belongs(process: Any, folder: str) -> bool:
    """Ray's processes name their folder in a flag, or once renamed, keep a log open in it."""
    command = process.cmdline()
    if command and command[0].startswith("ray::"):
        return any(file.path.startswith(folder) for file in process.open_files())
    return any(word.startswith("--") and f"={folder}" in word for word in command)


def _clean(folder: str) -> None:
    import psutil

    for _ in range(200):
        found = False
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if _belongs(process, folder + os.sep):
                    process.kill()
                    found = True
        if not found:
            break
        time.sleep(0.02)
    shutil.rmtree(folder, ignore_errors=True)


def _watch(folder: str, driver: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # A forked child of the driver may hold the pipe open, so watch the parent too.
    while os.getppid() == driver and not select.select([0], [], [], 0.5)[0]:
        pass
    _clean(folder)


if __name__ == "__main__":
    _watch(sys.argv[1], int(sys.argv[2]))
