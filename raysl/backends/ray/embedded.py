"""A private Ray that listens on loopback only, contacts nobody and leaves nothing behind.

Ray has no public switch for most of this. tests/backends/ray/test_embedded.py inspects the
processes and sockets that result, on the oldest and the newest Ray.
"""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from contextlib import ExitStack
from typing import Any

import psutil
import ray
from ray import _raylet
from ray._private import node, ray_constants, worker

from raysl.backends.ray.janitor import Janitor
from raysl.backends.threads import ONE_THREAD, swap_environment

HAS_TOKENS = hasattr(_raylet, "AuthenticationTokenLoader")  # since Ray 2.52
STORE_BYTES = 2 * 2**30
INLINE_BYTES = 2**19  # a trip through the object store adds milliseconds to a task

SETTINGS = {
    "worker_niceness": 0,  # the work is in the workers, so they must not yield to other programs
    "idle_worker_killing_time_threshold_ms": 3_600_000,  # a new worker imports for seconds
    # Only the dashboard would read these.
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "event_stats": False,
}
# These timers serve an autoscaler or other nodes, and cost a lone node 1% of a core.
_LONE_NODE = {
    "gcs_pull_resource_loads_period_milliseconds": 3_600_000,
    "raylet_liveness_self_check_interval_ms": 3_600_000,
    "raylet_report_resources_period_milliseconds": 1000,
    "raylet_check_gc_period_milliseconds": 5000,
    "object_manager_timer_freq_ms": 1000,
    "local_fs_monitor_interval_ms": 5000,
    "kill_idle_workers_interval_ms": 5000,
    "debug_dump_period_milliseconds": 0,
    "max_direct_call_object_size": INLINE_BYTES,
}


def replace(stack: ExitStack, owner: Any, name: str, value: Any) -> None:
    """Set an attribute until ``stack`` closes."""
    stack.callback(setattr, owner, name, getattr(owner, name, None))
    setattr(owner, name, value)


def skip(*_: Any, **__: Any) -> None:
    pass


def private_environment(folder: str, token: str) -> dict[str, str | None]:
    """Keeps a Ray on this machine and to itself. None removes a variable."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system this means loopback only
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_TOKEN": token,  # or Ray writes one into the home folder
        "RAY_TMPDIR": folder,
        "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",  # as in newer Rays; older ones warn without it
        **dict.fromkeys(("RAY_ADDRESS", "RAY_REDIS_ADDRESS", "RAY_AUTH_TOKEN_PATH")),
    }


def forget_token() -> None:
    """Ray reads its token once a process."""
    if HAS_TOKENS:
        _raylet.AuthenticationTokenLoader.instance().reset_cache()


def has_token() -> bool:
    return HAS_TOKENS and _raylet.AuthenticationTokenLoader.instance().has_token(
        ignore_auth_mode=True
    )


def stay_on_loopback(stack: ExitStack) -> None:
    replace(stack, ray_constants, "ENABLE_RAY_CLUSTER", False)  # read when Ray was imported


def trim(stack: ExitStack, *, jobs: bool = False) -> None:
    """Until ``stack`` closes, nodes start on loopback and without needless services."""
    stay_on_loopback(stack)
    # These serve the autoscaler and forwarded logs, and cost seconds of CPU.
    replace(stack, node.Node, "start_monitor", skip)
    replace(stack, node.Node, "start_log_monitor", skip)
    if not jobs:
        # The dashboard process asks cloud metadata addresses, even when it is switched off.
        replace(stack, node.Node, "start_api_server", skip)


def _store_bytes() -> int:
    size = min(STORE_BYTES, psutil.virtual_memory().total // 4)
    if os.path.isdir("/dev/shm"):
        # Ray moves a store that does not fit to disk, which beats a very small one.
        size = min(size, max(int(shutil.disk_usage("/dev/shm").free * 0.9), 256 * 2**20))
    return size


def count_gpus() -> int:
    """NVIDIA's alone: Ray's search for other accelerators may ask a cloud's metadata address."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as nvidia

    count = nvidia.get_current_node_num_accelerators()
    visible = nvidia.get_current_process_visible_accelerator_ids()
    return int(count if visible is None else min(count, len(set(visible) - {"-1"})))


def start(stack: ExitStack, cpus: int) -> None:
    """Start it. The caller restores the environment, and its thread must outlive Ray."""
    janitor = Janitor()
    swap_environment(private_environment(janitor.folder, secrets.token_hex(32)))
    swap_environment(ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))})
    forget_token()

    def clean() -> None:
        janitor.clean()
        forget_token()

    trim(stack)
    replace(stack, worker, "listen_error_messages", skip)
    replace(stack, ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True)
    replace(stack, ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)
    try:
        ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=count_gpus(),
            object_store_memory=_store_bytes(),
            include_dashboard=False,
            log_to_driver=False,
            logging_level="ERROR",
            _temp_dir=janitor.folder,
            _system_config=SETTINGS | _LONE_NODE,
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
