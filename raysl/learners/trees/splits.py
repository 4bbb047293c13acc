"""The compiled search for splits: by entropy for classes, by squared error for values."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import uint32, uint64

from raysl.jit.compile import kernel

FEW = 40  # below this many rows, insertion beats a radix sort
TIE = 1e-10  # a later split must win by this share of the node's weight, not by rounding


def sort_keys(X: Any) -> Any:
    """The columns of float32 ``X`` as rows of unsigned integers in the same order."""
    bits = np.add(X.T, np.float32(0), order="C").view(np.int32)  # adding zero turns -0 into 0
    return (bits ^ ((bits >> 31) | np.int32(-(2**31)))).view(np.uint32)


@kernel(inner=True, _nrt=False, forceinline=True)
def _random(state: Any) -> float:
    """SplitMix64, uniform in [0, 1)."""
    state[0] += uint64(0x9E3779B97F4A7C15)
    z = (state[0] ^ (state[0] >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> uint64(27))) * uint64(0x94D049BB133111EB)
    return ((z ^ (z >> uint64(31))) >> uint64(11)) / 2.0**53


@kernel(inner=True, _nrt=False, forceinline=True)
def _x_log_x(x: float, table: Any) -> float:
    if len(table):
        return table[uint32(x)]
    return x * np.log(x) if x > 0 else 0.0


@kernel(inner=True, _nrt=False)
def _sort(items: Any, spare: Any, count: int, varying: Any, bins: Any) -> None:
    """Sort by the upper half of each item, skipping the bytes in which no key varies."""
    if count < FEW:
        for i in range(1, count):
            item, at = items[i], i
            while at and items[uint32(at - 1)] > item:
                items[uint32(at)] = items[uint32(at - 1)]
                at -= 1
            items[uint32(at)] = item
        return
    source, target, swapped = items, spare, False
    for byte in range(4):
        shift = uint64(32 + 8 * byte)
        if not (varying >> shift) & uint64(255):
            continue
        for b in range(256):
            bins[b] = 0
        for i in range(count):
            bins[(source[i] >> shift) & uint64(255)] += 1
        total = 0
        for b in range(256):
            bins[b], total = total, total + bins[b]
        for i in range(count):
            digit = (source[i] >> shift) & uint64(255)
            target[bins[digit]] = source[i]
            bins[digit] += 1
        source, target, swapped = target, source, not swapped
    if swapped:
        for i in range(count):
            items[i] = spare[i]


@kernel(inner=True, _nrt=False)
def _best_cut(
    items: Any, least: int, most: int, data: Any, sums: Any, weight: float, work: Any
) -> tuple[float, int]:
    """The best gain from sending the first ``least`` to ``most`` items left, and how many."""
    labels, amounts, weights, table, regression = data
    whole = 0.0
    for c in range(len(sums)):
        work[0, c] = work[1, c] = 0.0  # the left side's sums, and what each class has gained
        if not regression:
            work[2, c] = _x_log_x(sums[c], table)
    if not regression:
        whole = _x_log_x(weight, table)
    best, best_count, left, gained = -np.inf, 0, 0.0, 0.0
    for i in range(most):
        row = uint32(items[i])
        c = uint32(labels[row])
        work[0, c] += amounts[row]
        left += weights[row]
        if not regression:
            mine = _x_log_x(work[0, c], table) + _x_log_x(sums[c] - work[0, c], table) - work[2, c]
            gained += mine - work[1, c]
            work[1, c] = mine
        if i + 1 < least or items[i] >> uint64(32) == items[i + 1] >> uint64(32):
            continue
        if regression:
            surplus = work[0, 0] - left * sums[0] / weight
            gain = surplus * surplus * weight / (left * (weight - left)) if left < weight else 0.0
        else:
            gain = gained + whole - _x_log_x(left, table) - _x_log_x(weight - left, table)
        if gain > best + TIE * weight:
            best, best_count = gain, i + 1
    return best, best_count


@kernel(inner=True, _nrt=False)
def _best_split(
    X: Any, keys: Any, rows: Any, data: Any, sums: Any, weight: float, rules: Any, space: Any
) -> tuple[int, float]:
    """Try features in random order until ``tries`` of them were not constant."""
    tries, min_leaf, random_cuts = rules
    order, items, spare, bins, work, state = space
    count, best, best_feature, best_threshold = len(rows), -np.inf, -1, 0.0
    for drawn in range(len(order)):
        pick = drawn + int(_random(state) * (len(order) - drawn))
        order[drawn], order[pick] = order[pick], order[drawn]
        feature, varying = order[drawn], uint64(0)
        low, high = uint64(2**64 - 1), uint64(0)
        for i in range(count):
            item = uint64(keys[feature, rows[i]]) << uint64(32) | uint64(rows[i])
            items[i] = item
            varying |= item ^ items[0]
            low, high = min(low, item), max(high, item)
        if not varying >> uint64(32):
            continue
        least, most, threshold = min_leaf, count - min_leaf, 0.0
        if random_cuts:
            bottom, top = np.float64(X[uint32(low), feature]), np.float64(X[uint32(high), feature])
            threshold, left = bottom + _random(state) * (top - bottom), 0
            for i in range(count):
                items[uint32(left)] = rows[i]
                left += X[rows[i], feature] <= threshold
            if left < count:
                items[left] = high  # any key that differs from the left side's
            least, most = max(least, left), min(most, left)
        else:
            _sort(items, spare, count, varying, bins)
        gain, left = _best_cut(items, least, most, data, sums, weight, work)
        if gain > best + TIE * weight:
            if not random_cuts:
                below, above = X[uint32(items[left - 1]), feature], X[uint32(items[left]), feature]
                threshold = (np.float64(below) + np.float64(above)) / 2
            best, best_feature, best_threshold = gain, feature, threshold
        tries -= 1
        if tries <= 0 and best_feature >= 0:
            break
    return best_feature, best_threshold


@kernel(_nrt=False)
def grow(
    X: Any, keys: Any, rows: Any, data: Any, rules: Any, max_depth: int, space: Any, tree: Any
) -> int:
    """Fill ``tree`` breadth first from ``rows``, and return the number of nodes.

    ``data`` holds each row's class (0 for regression), what it adds to that class's sum, its
    weight, a table of x log x if all weights are whole, and whether this is regression.
    """
    labels, amounts, weights, _, regression = data
    feature, threshold, children, sums, mass, spans = tree
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(rows), 0
    node, n_nodes = 0, 1
    while node < n_nodes:
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        node_rows, pure = rows[start:stop], True
        for row in node_rows:
            sums[node, labels[row]] += amounts[row]
            mass[node] += weights[row]
            if regression:
                gap = amounts[row] / weights[row] - amounts[node_rows[0]] / weights[node_rows[0]]
                pure &= abs(gap) < 1e-14
            else:
                pure &= labels[row] == labels[node_rows[0]]
        feature[node] = -1
        if not pure and len(node_rows) >= 2 * rules[1] and depth < max_depth:
            found = _best_split(X, keys, node_rows, data, sums[node], mass[node], rules, space)
            feature[node], threshold[node] = found
        if feature[node] >= 0:
            middle = 0
            for i in range(len(node_rows)):
                row = node_rows[i]
                node_rows[i], node_rows[middle] = node_rows[middle], row
                middle += X[row, feature[node]] <= threshold[node]
            for side in range(2):
                children[node, side] = n_nodes
                spans[n_nodes, 0] = start + middle if side else start
                spans[n_nodes, 1] = stop if side else start + middle
                spans[n_nodes, 2] = depth + 1
                n_nodes += 1
        node += 1
    return n_nodes
