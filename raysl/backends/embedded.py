"""A private Ray that listens on loopback only, contacts nobody and leaves nothing behind.

Ray has no public switch for most of this, so its version is bounded in pyproject.toml and
tests/backends/test_embedded.py inspects the processes and sockets that result.
"""

from __future__ import annotations

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from typing import Any

import psutil
import ray
from ray._private import node, ray_constants, utils, worker
from ray._raylet import AuthenticationTokenLoader

from raysl.backends import janitor
from raysl.backends.threads import ONE_THREAD, swap_environment

STORE_BYTES = 2 * 2**30

# Keep any Ray on this machine: no routable address, no usage report, no upload by `uv run`.
LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}

_SETTINGS = {
    "worker_niceness": 0,  # the work is in the workers, so they must not yield to other programs
    "idle_worker_killing_time_threshold_ms": 3_600_000,  # a new worker imports for seconds
    # Only the dashboard would read these.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "event_stats": False,
}


def replace(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    """Set an attribute until ``stack`` closes."""
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, value)


def short_temp_folder() -> str:
    """Ray adds 65 bytes to this path for its sockets, whose limit is 107."""
    base = os.path.realpath(tempfile.gettempdir())
    return tempfile.mkdtemp(prefix="raysl-", dir=base if len(base.encode()) < 27 else "/tmp")


def _store_bytes() -> int:
    size = min(STORE_BYTES, psutil.virtual_memory().total // 4)
    if os.path.isdir("/dev/shm"):
        # Ray moves a store that does not fit to disk, which beats a very small one.
        size = min(size, max(int(shutil.disk_usage("/dev/shm").free * 0.9), 256 * 2**20))
    return size


def start(cpus: int) -> None:
    """Start it. The caller restores the environment, and its thread must outlive Ray."""
    folder = os.path.realpath(short_temp_folder())
    watcher = subprocess.Popen(
        [sys.executable, "-P", janitor.__file__, folder, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    tokens = AuthenticationTokenLoader.instance()
    owner = os.getpid()

    def clean(**_: Any) -> None:
        if os.getpid() == owner:
            watcher.communicate(b"\n")
            tokens.reset_cache()

    def skip(*_: Any, **__: Any) -> None:
        pass

    swap_environment(
        LOOPBACK
        | ONE_THREAD
        | dict.fromkeys(("RAY_ADDRESS", "RAY_REDIS_ADDRESS", "RAY_AUTH_TOKEN_PATH"))
        | {"RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_TMPDIR": folder}
        | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    )
    tokens.reset_cache()
    with ExitStack() as stack:
        # Ray read these two from the environment when it was imported.
        replace(stack, ray_constants, "ENABLE_RAY_CLUSTER", False)
        replace(stack, ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
        # The dashboard process asks cloud metadata addresses, even when it is switched off.
        replace(stack, node.Node, "start_api_server", skip)
        # These serve only the autoscaler, metrics and forwarded logs, and cost seconds of CPU.
        replace(stack, node.Node, "start_monitor", skip)
        replace(stack, node.Node, "start_log_monitor", skip)
        replace(stack, utils, "get_dashboard_dependency_error", ImportError)
        replace(stack, worker, "listen_error_messages", skip)
        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                num_gpus=0,
                object_store_memory=_store_bytes(),
                include_dashboard=False,
                log_to_driver=False,
                logging_level="ERROR",
                _temp_dir=folder,
                _system_config=dict(_SETTINGS),
            )
        except BaseException:
            clean()
            raise

    head: Any = worker._global_node
    reap = head.kill_all_processes

    def stop(**_: Any) -> None:
        clean()
        reap(check_alive=False, wait=True)

    head.kill_all_processes = stop  # whoever calls ray.shutdown() cleans up too
