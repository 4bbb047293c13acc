"""What a backend did, for the run's summary and the cost model."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any


@dataclass
class WorkCounts:
    tasks: int = 0
    fits: int = 0
    actor_calls: int = 0  # one call may hold several fits
    bytes_to_driver: int = 0
    bytes_from_driver: int = 0
    shards_read: int = 0
    shards_reused: int = 0
    bytes_decoded: int = 0
    busy_seconds: float = 0.0  # inside the functions, summed over the workers
    task_pids: set[int] = field(default_factory=set)
    actor_pids: set[int] = field(default_factory=set)
    nodes: Counter[str] = field(default_factory=Counter)  # tasks and actor calls, by node id

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "task_pids": sorted(self.task_pids),
            "actor_pids": sorted(self.actor_pids),
            "nodes": dict(self.nodes),
        }
