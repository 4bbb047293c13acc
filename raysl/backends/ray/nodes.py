"""The nodes of a Ray cluster that can take work, and the actors on them."""

from __future__ import annotations

import math
import time
import warnings
from typing import Any

import ray
from ray._private.state import state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raysl.backends.ray import worker
from raysl.backends.ray.session import Session
from raysl.core.backend import Poll
from raysl.core.errors import InputError, RayslWarning

STALE_SECONDS = 1.0
# How long missing CPUs are awaited: from an autoscaler, and from nodes started by hand.
AUTOSCALER_SECONDS = 1200.0
GRACE_SECONDS = 30.0

# An actor that held a CPU would starve the tasks, silently.
_trainer: Any = ray.remote(num_cpus=0)(worker.Trainer)


def on_node(node: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node, soft=False)


class Nodes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._live: dict[str, dict[str, Any]] = {}
        self._until = 0.0

    def live(self, fresh: bool = False) -> dict[str, dict[str, Any]]:
        """Ray's description of each live node that has a CPU, by id."""
        if fresh or not self._live or time.monotonic() > self._until:
            nodes = (node for node in ray.nodes() if node["Alive"])
            self._live = {n["NodeID"]: n for n in nodes if n["Resources"].get("CPU", 0) >= 1}
            stale = math.inf if self._session.embedded_cpus else STALE_SECONDS
            self._until = time.monotonic() + stale
        return self._live

    def total(self, resource: str) -> int:
        return sum(int(node["Resources"].get(resource, 0)) for node in self.live().values())

    def require(self, cpus: int, poll: Poll | None = None) -> None:
        """Return once work can start and the cluster has ``cpus``, or could grow to them."""
        if self.total("CPU") >= cpus:
            return
        most = int((state.get_max_resources_from_cluster_config() or {}).get("CPU", 0))
        if 0 < most < cpus:
            raise InputError(
                f"The job asks for {cpus} CPUs, and the autoscaler stops at {most}. "
                "Lower --cpus, or raise the cluster's limit."
            )
        needed, seconds = (1, AUTOSCALER_SECONDS) if most else (cpus, GRACE_SECONDS)
        if self.total("CPU") >= needed:
            return
        warnings.warn(f"Waiting up to {seconds:.0f} s for worker nodes to join.", RayslWarning, 1)
        demand = ray.remote(num_cpus=1)(lambda: None).remote()  # what an autoscaler reacts to
        deadline = time.monotonic() + seconds
        try:
            while (have := self.total("CPU")) < needed:
                if time.monotonic() > deadline:
                    raise InputError(
                        f"The job needs {needed} CPU{'s' * (needed > 1)}, and the cluster has "
                        f"{have}. Add worker nodes{', or lower --cpus' * (have > 0)}."
                    )
                if poll:
                    poll()
                time.sleep(0.2)
        finally:
            ray.cancel(demand)

    def actor(self, index: int) -> Any:
        """Actors take the first CPU of every node, then the second, and so on."""
        live, actors = self.live(), self._session.actors
        slots = sorted((i, n) for n in live for i in range(int(live[n]["Resources"]["CPU"])))
        slot, node = slots[index % len(slots)]
        if (node, slot) not in actors:
            actors[node, slot] = _trainer.options(scheduling_strategy=on_node(node)).remote()
        return actors[node, slot]

    def dismiss(self, actor: Any) -> None:
        actors = self._session.actors
        for slot in [slot for slot, other in actors.items() if other is actor]:
            del actors[slot]
        if self._session.alive:
            ray.kill(actor)
