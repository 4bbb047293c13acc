"""The memory that reading a file may take, so that a small file cannot ask for gigabytes."""

from __future__ import annotations

import math
from dataclasses import dataclass

from raysl.core.errors import InputError

FREE_BYTES, BYTES_A_BYTE = 2**27, 250  # real models take under 20 bytes for each of the file's
TEXT_COST = 9  # the bytes, and two copies as text of the widest characters


class Refused(InputError):
    """An intact file that may not be used. Other errors while reading mean damage."""


@dataclass
class Allowance:
    source: object
    left: float = math.inf

    @staticmethod
    def of(source: object, file_bytes: int) -> Allowance:
        return Allowance(source, FREE_BYTES + BYTES_A_BYTE * file_bytes)

    def spend(self, cost: int) -> None:
        self.left -= cost
        if self.left < 0:
            raise Refused(
                f"{self.source} would take far more memory than a file of its size should. If you "
                "trust whoever made it, pass trust=True (--trust)."
            )


def bytes_to_allow(cost: int) -> int:
    """The smallest size of a file whose reading may take ``cost``."""
    return -((FREE_BYTES - cost) // BYTES_A_BYTE)


def nodes_cost(text: bytes) -> int:
    """Bounds the objects that JSON is parsed into, and the values that are made of them."""
    return 250 * (text.count(b"[") + text.count(b"{")) + 80 * text.count(b",")


def array_cost(shape: tuple[int, ...], itemsize: int) -> int:
    """An empty array counts too, since its other lengths size what is computed from it."""
    return math.prod(max(length, 1) for length in shape) * max(itemsize, 1)
