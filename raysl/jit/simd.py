"""Loops that the compiler turns into vector instructions, which it cannot do with libm's calls.

Points are laid out one feature a row, so every inner loop runs along contiguous memory.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raysl.core.rows import Floats
from raysl.jit.aligned import CACHE_LINE
from raysl.jit.compile import kernel
from raysl.jit.lanes import LANES

# Without numba's runtime a kernel cannot allocate, and taking a row costs no reference count.
tight = kernel(unroll=True, _nrt=False, fastmath={"contract"})
inner = kernel(inner=True, unroll=True, _nrt=False, fastmath={"contract"})
_inlined = kernel(inner=True, unroll=True, _nrt=False, fastmath={"contract"}, forceinline=True)

_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUND = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_ROUND_BITS = int(np.float64(_ROUND).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(n) for n in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))


def padded(length: int) -> int:
    """The next length that vector loops cover with no remainder."""
    return -(-length // LANES) * LANES


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Zeros that start on a cache line. Half of NumPy's arrays would be a tenth slower to read."""
    size = math.prod(shape)
    spare = np.zeros(size + CACHE_LINE, dtype)
    first = -spare.ctypes.data % CACHE_LINE // spare.itemsize
    return spare[first : first + size].reshape(shape)


@_inlined
def exp(x: float) -> float:
    shifted = x * (1 / math.log(2)) + _ROUND
    twos = shifted - _ROUND
    rest = x - twos * _LN2_HIGH - twos * _LN2_LOW
    total = 0.0
    for term in _EXP_SERIES:
        total = total * rest + term
    bits = np.float64(total).view(np.int64) + (np.float64(shifted).view(np.int64) << 52)
    return np.int64(bits).view(np.float64) if x > -700 else 0.0


@_inlined
def log(x: float) -> float:
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = 0.0
    for term in _ATANH_SERIES:
        total = total * (ratio * ratio) + term
    twos = np.int64(exponent + _ROUND_BITS).view(np.float64) - _ROUND
    return twos * math.log(2) + ratio * total


@inner
def powered_distances(points: Floats, center: Floats, p: float, out: Floats) -> None:
    """Each point's Minkowski distance to ``center``, to the power ``p``."""
    count = len(out)
    for i in range(count):
        out[i] = 0.0
    for feature in range(len(center)):
        values, at = points[feature], center[feature]
        if p == 2:
            for i in range(count):
                gap = values[i] - at
                out[i] += gap * gap
        elif p == 3:
            for i in range(count):
                gap = abs(values[i] - at)
                out[i] += gap * gap * gap
        elif p == 4:
            for i in range(count):
                gap = values[i] - at
                out[i] += (gap * gap) * (gap * gap)
        elif p == 5:
            for i in range(count):
                gap = abs(values[i] - at)
                out[i] += (gap * gap) * (gap * gap) * gap
        else:
            for i in range(count):
                out[i] += abs(values[i] - at) ** p


@tight
def squared_distances(powered: Floats, p: float, out: Floats) -> None:
    """Turn distances to the power ``p`` into their squares. ``out`` is another array."""
    if p == 2:
        for i in range(len(out)):
            out[i] = powered[i]
    elif p == 4:
        for i in range(len(out)):
            out[i] = math.sqrt(powered[i])
    else:
        # Two short loops keep more iterations in flight than one long one.
        for i in range(len(out)):
            out[i] = log(powered[i]) * (2 / p)
        for i in range(len(out)):
            square = exp(out[i] if out[i] < 700 else 700.0)
            out[i] = square if powered[i] > 0 else 0.0


@tight
def gaussians(squared: Floats, gamma: float, scale: Floats, out: Floats) -> None:
    """``scale * exp(-gamma * squared)``."""
    for i in range(len(out)):
        out[i] = scale[i] * exp(-gamma * squared[i])


@_inlined
def add_multiple(factor: float, values: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] += factor * values[i]


@kernel(inner=True, unroll=True, _nrt=False, fastmath={"contract", "reassoc"}, forceinline=True)
def dot(left: Floats, right: Floats, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += left[i] * right[i]
    return total
