"""Sequential minimal optimisation for the tri-class SVM (thesis 12.3.3).

Rows fall in the groups 0, 1 and 2, which two parallel planes ``f = b`` separate in that order.
A row has a signed multiplier ``c`` for each plane that borders its group: from -C to 0 below the
plane (s = -1), from 0 to C above it (s = 1). With ``f = K @ c.sum(axis=0)`` the dual is

    maximise  sum |c| - f @ c.sum(axis=0) / 2   where  -sum c[0] = sum c[1] = eta >= 0.

A step raises one multiplier and lowers another by as much, which gains while ``f - s`` is lower
at the first. A step across the planes changes ``eta``, and while that is positive they touch.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raysl.core.rows import Floats, Ints
from raysl.core.stored import stored
from raysl.jit.compile import kernel
from raysl.jit.lanes import (
    LANES,
    filled,
    if_less,
    load,
    minus,
    multiply_add,
    over,
    plus,
    store,
    times,
)
from raysl.learners.kernel.matrix import KernelRows

BURST = 2000  # steps between attempts to shrink the problem
FLAT = 1e-12  # stands in for the curvature along a direction that has none
SIGNS = np.array([[-1.0, 1.0, 0.0], [0.0, -1.0, 1.0]])  # by plane and group
OPTIMAL, PAUSED = -1, -2


@stored("tri-class-solution")
@dataclass(frozen=True, eq=False)
class Solution:
    multipliers: Floats  # (2, rows)
    thresholds: Floats  # b1 <= b2; infinite where an outer group is empty
    objective: float
    steps: int
    converged: bool


class _State(NamedTuple):
    """By plane and row, with rows padded to whole lanes."""

    c: Floats
    signs: Floats
    lower: Floats
    upper: Floats
    rise: Floats  # -s where the multiplier may rise, else infinity
    fall: Floats  # -s where it may fall, else minus infinity
    f: Floats
    eta: Floats
    limits: Floats  # for each plane, the least f + rise and the greatest f + fall

    def violations(self) -> Floats:
        """For each row, the widest gap that a step involving it could close."""
        (up1, low1), (up2, low2) = self.limits
        across = self.eta[0] > 0
        lows = np.array([[max(low1, low2) if across else low1], [max(low1, low2)]])
        ups = np.array([[min(up1, up2)], [min(up1, up2) if across else up2]])
        return np.maximum(lows - (self.f + self.rise), self.f + self.fall - ups).max(axis=0)


@kernel(inline="always")
def _least_lane(least: Any, index: Any, scratch: Any) -> tuple[float, int]:
    """The least value and its position, from each lane's least and where its block began."""
    store(scratch, 0, least)
    store(scratch, LANES, index)
    best = 0
    for lane in range(1, LANES):
        if scratch[lane] < scratch[best]:
            best = lane
    return scratch[best], int(scratch[LANES + best]) + best


@kernel(unroll=True)
def _extremes(f: Any, rise: Any, fall: Any, scratch: Any) -> tuple[float, int, float]:
    """The least ``f - s`` that may rise, its row, and the greatest that may fall."""
    least, index, most = filled(f, np.inf), filled(f, 0), filled(f, -np.inf)
    for at in range(0, len(f), LANES):
        up, down = plus(load(f, at), load(rise, at)), plus(load(f, at), load(fall, at))
        index, least = if_less(up, least, filled(f, at), index), if_less(up, least, up, least)
        most = if_less(most, down, down, most)
    value, row = _least_lane(least, index, scratch)
    return value, row, -_least_lane(minus(filled(f, 0), most), index, scratch)[0]


@kernel(unroll=True)
def _partner(
    f: Any, fall: Any, level: float, first_diagonal: float, values: Any, diagonal: Any, scratch: Any
) -> tuple[float, int]:
    """The falling multiplier that gains most by Fan, Chen and Lin's second-order rule."""
    zero, flat = filled(f, 0), filled(f, FLAT)
    least, index = zero, zero
    for at in range(0, len(f), LANES):
        gap = minus(plus(load(f, at), load(fall, at)), filled(f, level))
        gap = if_less(zero, gap, gap, zero)
        both = plus(load(diagonal, at), filled(f, first_diagonal))
        curve = multiply_add(filled(f, -2), load(values, at), both)
        loss = over(times(minus(zero, gap), gap), if_less(flat, curve, curve, flat))
        index, least = if_less(loss, least, filled(f, at), index), if_less(loss, least, loss, least)
    return _least_lane(least, index, scratch)


@kernel(unroll=True)
def _optimise(state: Any, cache: Any, tol: float, until: int) -> int:
    """Take steps until OPTIMAL, PAUSED at time ``until``, or short of the row returned."""
    c, signs, lower, upper, rise, fall, f, eta, limits = state
    values, diagonal, slots, used, clock = cache
    scratch = np.empty(2 * LANES)
    while True:
        limits[0, 0], row0, limits[0, 1] = _extremes(f, rise[0], fall[0], scratch)
        limits[1, 0], row1, limits[1, 1] = _extremes(f, rise[1], fall[1], scratch)
        highest = max(limits[0, 1], limits[1, 1])
        # Raising on the first plane and lowering on the second spends eta, so it needs some.
        gap0 = (highest if eta[0] > 0 else limits[0, 1]) - limits[0, 0]
        gap1 = highest - limits[1, 0]
        if not max(gap0, gap1) > tol:
            return OPTIMAL
        if clock[0] >= until:
            return PAUSED
        p, i = (0, row0) if gap0 >= gap1 else (1, row1)
        if slots[i] < 0:
            return i
        used[slots[i]] = clock[0] + 1
        first, level = values[slots[i]], limits[p, 0]
        q, j, best = p, 0, np.inf
        for plane in (p, 1 - p):
            if plane <= p or eta[0] > 0:
                loss, row = _partner(f, fall[plane], level, diagonal[i], first, diagonal, scratch)
                if loss < best:
                    q, j, best = plane, row, loss
        if slots[j] < 0:
            return j
        clock[0] += 1
        used[slots[j]] = clock[0]
        second = values[slots[j]]
        step = (f[j] - signs[q, j] - level) / max(diagonal[i] + diagonal[j] - 2 * first[j], FLAT)
        above, below = upper[p, i] - c[p, i], c[q, j] - lower[q, j]
        step = min(step, above, below, eta[0] if p < q else np.inf)
        eta[0] += (p - q) * step
        c[p, i] = upper[p, i] if step == above else c[p, i] + step
        c[q, j] = lower[q, j] if step == below else c[q, j] - step
        for plane, row in ((p, i), (q, j)):
            rise[plane, row] = -signs[plane, row] if c[plane, row] < upper[plane, row] else np.inf
            fall[plane, row] = -signs[plane, row] if c[plane, row] > lower[plane, row] else -np.inf
        for at in range(0, len(f), LANES):
            change = minus(load(first, at), load(second, at))
            store(f, at, multiply_add(filled(f, step), change, load(f, at)))


def solve(
    rows: KernelRows, groups: Ints, bounds: Floats, tol: float, start: Floats | None = None
) -> Solution:
    """``bounds`` is each row's C. ``start`` holds multipliers for the first rows, from an
    earlier solution; it is ignored if it breaks this problem's constraints."""
    count = len(groups)
    signs, c, caps = *np.zeros((2, 2, rows.width)), np.zeros(rows.width)
    signs[:, :count], caps[:count] = SIGNS[:, groups], bounds
    lower, upper = np.minimum(signs, 0) * caps, np.maximum(signs, 0) * caps
    rounding = 1e-10 * caps.max()
    if start is not None and start.shape[1] <= count:
        c[:, : start.shape[1]] = start
        if (c < lower).any() or (c > upper).any() or max(abs(c.sum()), c[0].sum()) > rounding:
            c[:] = 0
    f, limits = rows.times(c.sum(axis=0)), np.empty((2, 2))
    eta = np.array([c[1].sum() if c[1].sum() > rounding else 0.0])
    rise, fall = np.where(c < upper, -signs, np.inf), np.where(c > lower, -signs, -np.inf)
    budget = max(10**7, 100 * count)
    steps = _descend(rows, _State(c, signs, lower, upper, rise, fall, f, eta, limits), tol, budget)
    objective = float(np.abs(c).sum() - (f * c.sum(axis=0)).sum() / 2)
    thresholds = _thresholds(limits, touching=eta[0] > rounding)
    return Solution(c[:, :count].copy(), thresholds, objective, steps, steps < budget)


def _descend(rows: KernelRows, state: _State, tol: float, budget: int) -> int:
    """Improve ``state`` to within ``tol``, or for ``budget`` steps. Returns the steps taken."""
    cache, steps = (rows.values, rows.diagonal, rows.slots, rows.used, rows.clock), 0
    while True:
        began = int(rows.clock[0])
        until = began + min(BURST, budget - steps)
        while (need := _optimise(tuple(state), cache, tol, until)) >= 0:
            rows.fetch(_likely_next(need, state, rows.slots))
        steps += int(rows.clock[0]) - began
        if need == OPTIMAL or steps >= budget:
            return steps
        steps += _descend_shrunk(rows, state, tol, budget - steps)


def _descend_shrunk(rows: KernelRows, state: _State, tol: float, budget: int) -> int:
    """Once most multipliers have settled at a bound, work for a while on the others alone."""
    violations = state.violations()
    size = (int((violations > -tol).sum()) // LANES + 2) * LANES
    if 2 * size > rows.width:
        return 0
    active = np.sort(np.argsort(-violations, kind="stable")[:size])
    part = _State._make([*(array.take(active, axis=-1) for array in state[:-2]), *state[-2:]])
    coarse = max(tol, violations.max() / 8)
    steps = _descend(rows.part(active), part, coarse, budget)
    change = np.zeros(rows.width)
    change[active] = (part.c - state.c[:, active]).sum(axis=0)
    state.c[:, active], state.rise[:, active], state.fall[:, active] = part.c, part.rise, part.fall
    state.f[:] += rows.times(change)
    return steps


def _likely_next(need: int, state: _State, slots: Ints) -> Ints:
    """The row needed now and the worst violators, since sixteen rows cost as much as one."""
    missing = np.flatnonzero(slots < 0)
    if len(missing) <= 3 * LANES:
        return missing
    violations = state.violations()
    violations[need] = np.inf
    return missing[np.argpartition(-violations[missing], LANES)[:LANES]]


def _thresholds(limits: Floats, touching: bool) -> Floats:
    """The middle of the range that the optimum leaves each threshold (Eq. 12.44)."""
    (up1, low1), (up2, low2) = limits.tolist()
    low, up = max(low1, low2), min(up1, up2)
    return np.array([low + up] * 2 if touching else [low1 + up, low + up2]) / 2
