"""Merging the results of many tasks by further tasks, so that only the root reaches the driver."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")
FAN_IN = 8


def merge_tree(leaves: Iterable[T], merge: Callable[[list[T]], T]) -> T | None:
    """Merge neighbours as soon as enough are there, so that few results wait at any time."""
    levels: list[list[T]] = [[]]
    for leaf in leaves:
        levels[0].append(leaf)
        height = 0
        while len(levels[height]) == FAN_IN:
            if len(levels) == height + 1:
                levels.append([])
            levels[height + 1].append(merge(levels[height]))
            levels[height], height = [], height + 1
    rest = [node for level in reversed(levels) for node in level]
    return merge(rest) if rest else None
