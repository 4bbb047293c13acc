"""The nodes of a Ray cluster that can take work, and the actors on them."""

from __future__ import annotations

import math
import time
import warnings
from collections import Counter
from typing import Any

import ray
from ray.util import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raysl.backends.ray import worker
from raysl.backends.ray.session import Session
from raysl.core.backend import Poll
from raysl.core.errors import RayslWarning, RunError

STALE_SECONDS = 1.0
BACKLOG_SECONDS = 10.0  # a shorter backlog would be gone before a new node is up

# An actor that held a CPU would starve the tasks, silently.
_trainer: Any = ray.remote(num_cpus=0)(worker.Trainer)


def on_node(node: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=False)


class ClusterNodes:
    def __init__(self, session: Session, wait_seconds: float) -> None:
        self._session, self._wait_seconds = session, wait_seconds
        self._live: dict[str, dict[str, Any]] = {}
        self._totals: Counter[str] = Counter()
        self._until = 0.0
        self._backlog_since, self._backlog_nodes = math.inf, 0
        self._demand: Any = None

    def live(self, fresh: bool = False) -> dict[str, dict[str, Any]]:
        """Ray's description of each node that has a CPU and takes work, by id."""
        if fresh or not self._live or time.monotonic() > self._until:
            self._live = {
                node["NodeID"]: node
                for node in ray.nodes()
                if node["Alive"] and node["Resources"].get("CPU", 0) >= 1
                if node["NodeID"] not in self._session.draining
            }
            self._totals = Counter()
            for node in self._live.values():
                self._totals.update({name: int(n) for name, n in node["Resources"].items()})
            stale = math.inf if self._session.embedded_cpus else STALE_SECONDS
            self._until = time.monotonic() + stale
        return self._live

    def total(self, resource: str) -> int:
        self.live()
        return self._totals[resource]

    def require(self, poll: Poll | None = None, resource: str = "CPU") -> None:
        """Return once a node can take work. Ray does not say whether a cluster can grow."""
        if self.total(resource):
            return
        lacking, seconds = "worker" if resource == "CPU" else resource, self._wait_seconds
        message = f"The cluster has no {lacking}. Waiting up to {seconds:.0f} s for one."
        warnings.warn(message, RayslWarning, stacklevel=1)
        # A waiting task is what an autoscaler reacts to.
        demand = ray.remote(num_cpus=1, num_gpus=int(resource == "GPU"))(lambda: None).remote()
        deadline = time.monotonic() + seconds
        try:
            while not self.total(resource):
                if time.monotonic() > deadline:
                    raise RunError(
                        f"No node with a {resource} joined the cluster in {seconds:.0f} s. "
                        "Add one, or see the autoscaler's log, and then resume."
                    )
                if poll:
                    poll()
                time.sleep(0.2)
        finally:
            ray.cancel(demand)

    def note_backlog(self, has_backlog: bool) -> None:
        """Ask an autoscaler for one more node while calls keep waiting for actors.

        Actors hold no CPU, so it sees no demand by itself. A placement group that needs one node
        more than there are reserves nothing while it waits, and is removed when that node comes.
        Unlike ``request_resources``, it ends with the job.
        """
        nodes = len(self.live()) if has_backlog else 0
        if nodes != self._backlog_nodes:
            if self._demand and self._session.alive:
                remove_placement_group(self._demand)
            self._demand, self._backlog_nodes = None, nodes
            self._backlog_since = time.monotonic()
        elif (
            nodes and not self._demand and time.monotonic() > self._backlog_since + BACKLOG_SECONDS
        ):
            self._demand = placement_group([{"CPU": 0.001}] * (nodes + 1), "STRICT_SPREAD")

    def actor(self, index: int) -> tuple[str, Any]:
        """A node and its actor. Actors take the first CPU of every node, then the second..."""
        live, actors = self.live(), self._session.actors
        slots = sorted((i, n) for n in live for i in range(int(live[n]["Resources"]["CPU"])))
        slot, node = slots[index % len(slots)]
        if (actor := actors.get((node, slot))) is None:
            actor = actors[node, slot] = _trainer.options(
                scheduling_strategy=on_node(node)
            ).remote()
        return node, actor

    def avoid(self, node: str) -> bool:
        """Stop using a draining node, which stays alive for a while but refuses actors."""
        if self._session.embedded_cpus:
            return False
        self._session.draining.add(node)
        return True

    def dismiss(self, actor: Any) -> None:
        actors = self._session.actors
        for slot, other in list(actors.items()):
            if other is actor:
                actors.pop(slot, None)
        if self._session.alive:
            ray.kill(actor)
