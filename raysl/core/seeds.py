"""Keyed random numbers: a draw depends on its key alone, never on what ran before it."""

from __future__ import annotations

import hashlib
import json

import numpy as np

Key = int | str


def _digest(key: tuple[Key, ...]) -> int:
    text = json.dumps([part if isinstance(part, str) else int(part) for part in key])
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest(), "little")


def keyed_rng(*key: Key) -> np.random.Generator:
    return np.random.default_rng(_digest(key))


def keyed_seed(*key: Key) -> int:
    """A seed in the range that scikit-learn's ``random_state`` accepts."""
    return _digest(key) % 2**31
