"""Each member's best pool rows by a scorer's scores, from a sample or from the whole pool.

In the thesis members pick one after another, and a picked row leaves the pool. Here all are
scored at once, each with enough spare rows to cover the earlier members' picks, and clashes are
then resolved in member order. Ties go to the lower row id.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from raysl.core.method import Context
from raysl.core.rows import Floats, Ints, Matrix, Picks, Rows
from raysl.jit.compile import frozen, kernel

PoolSize = int | Literal["all"]
Mask = NDArray[np.bool_]
MEMO_CELLS = 2**22  # in a larger pool a row is seldom drawn twice, so a memo saves nothing


@dataclass(frozen=True, eq=False)
class RowScores:
    labels: NDArray[Any]  # (rows, members)
    scores: Floats  # (rows, members); higher is better, and -inf or NaN is never picked
    memo: Floats | None = None


class Scorer(Protocol):
    """Labels and scores rows for every member. It is shipped to the tasks."""

    @property
    def block_rows(self) -> int:
        """Sampled rows to a call: some tens of milliseconds of work."""

    @property
    def memo_width(self) -> int:
        """Numbers cached for each row between rounds; usually 0."""

    def __call__(self, X: Matrix, seen: Mask | None, memo: Floats | None) -> RowScores:
        """``seen`` (rows, members) marks the entries that will be read; None means all.

        ``memo`` (rows, memo_width) is the cache from the last call: zeros for new rows, or None.
        """


def select(
    context: Context, scorer: Scorer, quotas: Ints, pool_size: PoolSize, taken: Ints
) -> Picks:
    """Pick rows that are not ``taken``, each member from ``pool_size`` candidates of its own.

    ``quotas`` is (members, classes), or (members, 1) to pick regardless of the label.
    """
    if pool_size == "all":
        picks = _from_whole_pool(context, scorer, quotas, taken)
    else:
        picks = _from_samples(context, scorer, quotas, pool_size, taken)
    return Picks.stack(picks) if picks else Picks.none(context.X, context.y)


def _from_samples(
    context: Context, scorer: Scorer, quotas: Ints, pool_size: int, taken: Ints
) -> list[Picks]:
    spares = np.cumsum(quotas.sum(axis=1)) - quotas.sum(axis=1)
    draws = [
        context.draw(pool_size + int(spare), "candidates", member, exclude=taken)
        for member, spare in enumerate(spares)
    ]
    if not len(draws[0]):
        return []
    drawn = Rows.stack(draws)
    distinct, inverse = np.unique(drawn.ids, return_inverse=True)
    copy = np.empty(len(distinct), np.int64)  # any duplicate works, and avoids a stable sort
    copy[inverse] = np.arange(len(drawn))
    rows = drawn.take(copy)
    places = np.split(inverse, np.cumsum([len(draw) for draw in draws])[:-1])
    seen = np.zeros((len(rows), len(draws)), bool)
    for member, place in enumerate(places):
        seen[place, member] = True
    scored = _score_in_tasks(context, scorer, rows, seen)

    picks, free = [], np.ones(len(rows), bool)
    for member, place in enumerate(places):
        place = np.sort(place[free[place]][:pool_size])
        labels, scores = scored.labels[place, member], scored.scores[place, member]
        best = best_entries(np.full(len(place), member), labels, scores, quotas)
        free[place[best]] = False
        owner = np.full(len(best), member)
        picks.append(Picks(rows.take(place[best]), owner, labels[best], scores[best]))
    return picks


def _score_in_tasks(context: Context, scorer: Scorer, rows: Rows, seen: Mask) -> RowScores:
    memo = None
    if 0 < context.pool_rows * scorer.memo_width <= MEMO_CELLS:
        if "memo" not in context.scratch:
            context.scratch["memo"] = np.zeros((context.pool_rows, scorer.memo_width))
        memo = context.scratch["memo"]
    # The blocks depend on the data alone. How many go to a task depends on the CPUs: a few long
    # tasks of equal size leave none idle at the end of a round.
    count = min(2 ** ((len(rows) - 1) // scorer.block_rows).bit_length(), len(rows))
    blocks = [
        (rows.take(part).X, seen[part], None if memo is None else memo[rows.ids[part]])
        for part in _even_slices(len(rows), count)
    ]
    tasks = min(count, context.cpus * -(-count // (8 * context.cpus)))
    groups = (blocks[part] for part in _even_slices(count, tasks))
    block_scores = list(chain.from_iterable(context.map(partial(_score_blocks, scorer), groups)))
    if memo is not None:
        memo[rows.ids] = np.concatenate([scored.memo for scored in block_scores])
    labels, scores = np.empty(seen.shape, block_scores[0].labels.dtype), np.empty(seen.shape)
    entries = np.flatnonzero(seen)
    labels.ravel()[entries] = np.concatenate([scored.labels for scored in block_scores])
    scores.ravel()[entries] = np.concatenate([scored.scores for scored in block_scores])
    return RowScores(labels, scores)


def _even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]


def _score_blocks(
    scorer: Scorer, blocks: list[tuple[Matrix, Mask, Floats | None]]
) -> list[RowScores]:
    """Score the blocks. Returns only the ``seen`` entries, flattened, to reduce transfer."""
    block_scores = []
    for X, seen, memo in blocks:
        whole, entries = scorer(X, seen, memo), np.flatnonzero(seen)
        block_scores.append(
            RowScores(whole.labels.take(entries), whole.scores.take(entries), whole.memo)
        )
    return block_scores


def _from_whole_pool(context: Context, scorer: Scorer, quotas: Ints, taken: Ints) -> list[Picks]:
    keep = np.cumsum(quotas, axis=0)
    shortlist = context.scan(partial(_shortlist, scorer, keep), partial(merge_best, keep), taken)
    if shortlist is None:
        return []
    picks, free = [], np.ones(len(shortlist), bool)
    for member in range(len(quotas)):
        available = shortlist.take(free & (shortlist.members == member))
        picks.append(
            available.take(
                best_entries(available.members, available.labels, available.scores, quotas)
            )
        )
        free &= ~np.isin(shortlist.rows.ids, picks[-1].rows.ids)
    return picks


def _shortlist(scorer: Scorer, keep: Ints, rows: Rows) -> Picks:
    scored = scorer(rows.X, None, None)
    labels, scores = scored.labels.ravel(), scored.scores.ravel()
    members = np.tile(np.arange(len(keep)), len(rows))
    best = best_entries(members, labels, scores, keep)
    return Picks(rows.take(best // len(keep)), members[best], labels[best], scores[best])


def merge_best(keep: Ints, earlier: Picks, later: Picks) -> Picks:
    both = Picks.stack([earlier, later])
    return both.take(best_entries(both.members, both.labels, both.scores, keep))


def best_entries(members: Ints, labels: NDArray[Any], scores: Floats, quotas: Ints) -> Ints:
    """Indices of the top entries for each member and class. The earlier entry wins a tie.

    ``members``, ``labels`` and ``scores`` are (entries,); ``quotas`` is as in `select`.
    """
    groups = members if quotas.shape[1] == 1 else members * quotas.shape[1] + labels
    room = np.minimum(quotas.ravel(), len(scores))
    return _top_of_groups(frozen(groups, np.int64), frozen(scores, np.float64), room)


@kernel()
def _top_of_groups(groups: Ints, scores: Floats, room: Ints) -> Ints:
    # A min-heap a group finds the lowest score that gets in; a second pass collects.
    starts = np.zeros(len(room) + 1, np.int64)
    for group in range(len(room)):
        starts[group + 1] = starts[group] + room[group]
    heaps = np.full(starts[-1] + 1, -np.inf)
    floors = np.empty(len(room))
    for group in range(len(room)):
        floors[group] = -np.inf if room[group] else np.inf
    for entry in range(len(scores)):
        group, score = groups[entry], scores[entry]
        if score > floors[group]:
            base, size, at = starts[group], room[group], 0
            while 2 * at + 1 < size:
                child = 2 * at + 1
                if child + 1 < size and heaps[base + child + 1] < heaps[base + child]:
                    child += 1
                if heaps[base + child] >= score:
                    break
                heaps[base + at] = heaps[base + child]
                at = child
            heaps[base + at] = score
            floors[group] = heaps[base]
    ties = np.zeros(len(room), np.int64)
    for group in range(len(room)):
        for at in range(starts[group], starts[group + 1]):
            ties[group] += heaps[at] == floors[group] and heaps[at] > -np.inf
    best, count = np.empty(starts[-1], np.int64), 0
    for entry in range(len(scores)):
        group, score = groups[entry], scores[entry]
        if score > floors[group] or (score == floors[group] and ties[group] > 0):
            ties[group] -= score == floors[group]
            best[count] = entry
            count += 1
    return best[:count]
