"""A script that removes what an embedded Ray leaves, however its driver ends.

    python janitor.py FOLDER DRIVER_PID

It waits until its standard input closes or the driver is gone, even by SIGKILL.
"""

from __future__ import annotations

import os
import select
import shutil
import signal
import sys
import time
from contextlib import suppress
from typing import Any


def _belongs(process: Any, folder: str) -> bool:
    """Ray's processes name their folder in a flag, or once renamed, keep a log open in it."""
    command = process.cmdline()
    if command and command[0].startswith("ray::"):
        return any(file.path.startswith(folder) for file in process.open_files())
    return any(word.startswith("--") and f"={folder}" in word for word in command)


def clean(folder: str) -> None:
    """Kill the processes of the Ray whose temporary folder this is, and delete the folder."""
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


def main(folder: str, driver: int) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # A forked child of the driver may hold the pipe open, so watch the parent too.
    while os.getppid() == driver and not select.select([0], [], [], 0.5)[0]:
        pass
    clean(folder)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
