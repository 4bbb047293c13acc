"""A real multi-node cluster on this machine's loopback, for practice and for tests."""

from __future__ import annotations

import os
import secrets
import sys
from contextlib import ExitStack, suppress
from typing import Any

import psutil
from ray._private import ray_constants, services, utils
from ray._private.node import Node
from ray._private.parameter import RayParams

from raysl.backends.options import CLUSTER_SETTINGS
from raysl.backends.ray import embedded, session
from raysl.backends.ray.janitor import Janitor
from raysl.backends.threads import swap_environment

# Notice a lost node in two seconds rather than fourteen.
_HEALTH = CLUSTER_SETTINGS | {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 4,
}


class PracticeCluster:
    """A head without CPUs, behind a token. With ``jobs_port`` (0 for any) it serves the Jobs API.

    The nodes end with this object's ``stop``, or else with the thread that started them.
    """

    def __init__(
        self,
        jobs_port: int | None = None,
        token: str | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.token = token or secrets.token_hex(32)
        self._janitor = Janitor()
        self.folder = self._janitor.folder  # holds the logs
        self._nodes: list[Node] = []
        try:
            head = self._start(
                {},
                num_cpus=0,
                include_dashboard=jobs_port is not None,
                dashboard_host="127.0.0.1",
                dashboard_port=jobs_port,
                _system_config=embedded.SETTINGS | (_HEALTH if settings is None else settings),
            )
        except BaseException:
            self.stop()
            raise
        self.address: str = head.gcs_address
        self.head_id = str(head.node_id)
        # Without this file a job would join whichever Ray it finds on the machine.
        utils.write_ray_address(self.address, self.folder)
        self.url = None if jobs_port is None else f"http://{head.webui_url}"

    def add_worker(
        self, cpus: int = 1, environment: dict[str, str] | None = None, gpus: int = 0
    ) -> str:
        """Start a node and return its id."""
        node = self._start(
            environment or {}, num_cpus=cpus, num_gpus=gpus, gcs_address=self.address
        )
        return str(node.node_id)

    def kill_worker(self, node_id: str) -> None:
        """End a node and its workers at once, as a preemption does."""
        (node,) = (node for node in self._nodes if node.node_id == node_id)
        raylet = psutil.Process(
            node.all_processes[ray_constants.PROCESS_TYPE_RAYLET][0].process.pid
        )
        for process in (raylet, *raylet.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def stop(self) -> None:
        self._janitor.clean()
        while self._nodes:
            self._nodes.pop().kill_all_processes(check_alive=False, wait=True)
        session.reread_token()

    def _start(self, environment: dict[str, str], **options: Any) -> Node:
        start, jobs = services.start_ray_process, bool(options.get("include_dashboard"))

        def jobs_only(command: list[str], kind: str, *args: Any, **kwargs: Any) -> Any:
            # Among the dashboard's other modules is one that asks cloud metadata addresses.
            if kind == ray_constants.PROCESS_TYPE_DASHBOARD:
                command = [*command, "--modules-to-load=JobHead,NodeHead"]
            return start(command, kind, *args, **kwargs)

        with ExitStack() as stack:
            private = embedded.private_environment(self.folder, self.token)
            # A job's command is plain `python`, which must be this one.
            private["PATH"] = os.pathsep.join(
                [os.path.dirname(sys.executable), *os.get_exec_path()]
            )
            stack.callback(session.reread_token)
            stack.callback(swap_environment, swap_environment(private | environment))
            session.reread_token()
            embedded.trim(stack, jobs=jobs)
            if jobs:
                embedded.replace(stack, services, "start_ray_process", jobs_only)
            parameters = RayParams(
                object_store_memory=512 * 2**20,
                temp_dir=self.folder,
                min_worker_port=0,
                max_worker_port=0,
                node_manager_port=0,
                dashboard_agent_listen_port=0,
                **{"num_gpus": 0} | options,
            )
            self._nodes.append(Node(parameters, head=not self._nodes, shutdown_at_exit=False))
        return self._nodes[-1]
