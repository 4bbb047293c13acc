"""Watch the memory of a driver and its Ray, or confine them to some cores. Needs Linux."""

import multiprocessing
import os
import re
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import psutil

SAMPLE_SECONDS = 0.02
LISTING_SAMPLES = 25  # looking for new processes costs far more than reading their memory


def private_bytes(pid):
    """Resident memory that belongs to the process alone: no mapped files, nothing shared."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def store_bytes(raylet):
    """The pages of Ray's object store that have ever been used."""
    links = Path(f"/proc/{raylet}/fd").iterdir()
    return sum(512 * link.stat().st_blocks for link in links if "plasma" in os.readlink(link))


def confine(process, cores):
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error, OSError):
                for thread in member.threads():
                    os.sched_setaffinity(thread.id, cores)


def _roles(driver):
    roles = {driver: "driver"}
    for process in psutil.Process(driver).children(recursive=True):
        with suppress(psutil.Error):
            if (name := process.name()).startswith("ray::") or name == "raylet":
                roles[process.pid] = "store" if name == "raylet" else "worker"
    return roles


def watched(function, *arguments):
    """The function's dict, with the peak bytes of the driver, the largest worker and the store."""
    peaks = dict.fromkeys(["driver", "worker", "store"], 0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        driver = executor.submit(os.getpid).result()
        call, turn = executor.submit(function, *arguments), 0
        while wait([call], SAMPLE_SECONDS).not_done:
            if turn % LISTING_SAMPLES == 0:
                roles = _roles(driver)
            turn += 1
            for pid, role in roles.items():
                with suppress(OSError):
                    used = store_bytes(pid) if role == "store" else private_bytes(pid)
                    peaks[role] = max(peaks[role], used)
    return call.result() | peaks
