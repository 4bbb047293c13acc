"""Which decoded shards to keep."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from raysl.core.backend import Readable

# A kept shard is whole in a worker's memory for a moment. Larger ones are always streamed.
MAX_SHARD_BYTES = 128 * 2**20


class ShardCache:
    """Keeps the first shards of a pool that fit, and drops those of earlier pools for them.

    Scans go round in a circle, so dropping the least recently used would never give a hit.
    """

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.n_bytes = 0
        self._entries: dict[str, tuple[Any, int]] = {}

    def get(self, key: str) -> Any:
        return self._entries.get(key, (None,))[0]

    def make_room(self, shard: Readable, current: Container[str]) -> bool:
        """Whether ``shard`` may be kept, after dropping shards that are not in ``current``."""
        if shard.n_bytes > min(self.capacity, MAX_SHARD_BYTES):
            return False
        if self.n_bytes + shard.n_bytes > self.capacity:
            for key in [key for key in self._entries if key not in current]:
                self.drop(key)
        return self.n_bytes + shard.n_bytes <= self.capacity

    def put(self, shard: Readable, value: Any) -> None:
        self.drop(shard.key)
        self._entries[shard.key] = (value, shard.n_bytes)
        self.n_bytes += shard.n_bytes

    def drop(self, key: str) -> None:
        self.n_bytes -= self._entries.pop(key, (None, 0))[1]
