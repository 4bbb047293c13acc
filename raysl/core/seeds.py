"""Keyed random numbers: a draw depends on its key alone, never on what ran before it."""

from __future__ import annotations

import hashlib
import json
from typing import Any

import numpy as np
from numpy.typing import NDArray

Key = int | str


def _digest(key: tuple[Key, ...]) -> int:
    text = json.dumps([part if isinstance(part, str) else int(part) for part in key])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest(), "little")


def keyed_rng(*key: Key) -> np.random.Generator:
    return np.random.default_rng(_digest(key))


def keyed_seed(*key: Key) -> int:
    """A seed in the range that scikit-learn's ``random_state`` accepts."""
    return _digest(key) % 2**31


def keyed_uniform(numbers: NDArray[Any], seed: int = 0) -> NDArray[np.float64]:
    """A value in [0, 1) for each whole number, whatever numbers stand beside it (SplitMix64)."""
    mixed = (numbers.astype(np.uint64) + np.uint64((seed << 32) + 1)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
