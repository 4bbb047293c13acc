"""``raysl query``: the pool rows most worth a person's time, without near-duplicates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raysl.core.backend import Backend
from raysl.core.errors import InputError, suggest
from raysl.core.pool import Pool
from raysl.core.rows import Floats, Ints, Matrix, count_rows, take_rows
from raysl.core.seeds import keyed_uniform
from raysl.data.labels.known_rows import WIDTH, KnownRows, sketch
from raysl.ensemble.informativeness import (
    AMBIGUITY,
    CO_TESTING,
    COMMITTEE,
    RANDOM,
    informativeness,
)
from raysl.learners.combine.committee import Committee
from raysl.runs.listener import Listener
from raysl.storage.model import BLOCK_ROWS, Model

# Rows are near-duplicates within this share of the typical distance between labeled rows.
NEAR = 0.1
_SEARCHED = 256  # points whose neighbours are looked for at a time
_NEED_MEMBERS = ("vote-entropy", "jensen-shannon", *CO_TESTING)


@dataclass(frozen=True, eq=False)
class Shortlist:
    """Pool rows, best first, no two of them near each other."""

    rows: Ints  # (n_rows,) positions in the pool
    scores: Floats  # (n_rows,)
    sketches: Floats  # (n_rows, WIDTH)

    def joined(self, others: Sequence[Shortlist], radius: float, keep: int) -> Shortlist:
        rows, scores, sketches = (
            np.concatenate([getattr(each, name) for each in (self, *others)])
            for name in ("rows", "scores", "sketches")
        )
        order = np.lexsort((rows, -scores))
        best = order[spread_out(sketches[order], radius, keep)]
        return Shortlist(rows[best], scores[best], sketches[best])


@dataclass(eq=False)
class _Growing:
    """Joining costs the length of the list, so a long one waits for as many new rows."""

    best: Shortlist
    radius: float
    keep: int
    waiting: list[Shortlist] = field(default_factory=list)

    def add(self, new: Shortlist) -> None:
        self.waiting += [new] if len(new.rows) else []
        if len(self.best.rows) <= max(BLOCK_ROWS, sum(len(each.rows) for each in self.waiting)):
            self.joined()

    def joined(self) -> Shortlist:
        if self.waiting:
            self.best, self.waiting = self.best.joined(self.waiting, self.radius, self.keep), []
        return self.best


@dataclass(frozen=True, eq=False)
class Search:
    """Shipped to the tasks. Each reads one shard and returns its shortlist."""

    model: Model
    known: KnownRows
    strategy: str
    seed: int
    radius: float
    keep: int

    def empty(self) -> _Growing:
        none = Shortlist(np.empty(0, np.int64), np.empty(0), np.empty((0, WIDTH)))
        return _Growing(none, self.radius, self.keep)

    def __call__(self, item: tuple[Any, int]) -> Shortlist:
        shard, first = item
        found = self.empty()
        for block, ids in shard.blocks_with_ids():
            for start in range(0, count_rows(block), BLOCK_ROWS):
                part = slice(start, start + BLOCK_ROWS)
                X = self.model.encoder.transform(take_rows(block, part))
                rows = first + start + np.arange(count_rows(X))
                found.add(self._rivals(found.best, X, rows, None if ids is None else ids[part]))
            first += count_rows(block)
        return found.joined()

    def _rivals(self, best: Shortlist, X: Matrix, rows: Ints, ids: Any) -> Shortlist:
        scores = self._scores(X, keyed_uniform(rows, self.seed))
        floor = best.scores[-1] if len(best.rows) == self.keep else -np.inf
        good = np.flatnonzero(scores > floor)
        X = take_rows(X, good)
        X = X[:, : self.model.encoder.main.n_outputs] if self.model.encoder.labels_only else X
        fresh = self.known.find(X, None if ids is None else ids.take(good)) < 0
        return Shortlist(rows[good][fresh], scores[good][fresh], sketch(X)[fresh])

    def _scores(self, X: Matrix, tie_breaks: Floats) -> Floats:
        predictor: Any = self.model.predictor
        if self.strategy == AMBIGUITY:
            return predictor.spread(X) ** 2 * (1 + 1e-9 * tie_breaks)
        if self.strategy in _NEED_MEMBERS:
            return informativeness(self.strategy, predictor.outputs(X), tie_breaks)
        return informativeness(self.strategy, predictor.predict(X)[None], tie_breaks)


def choose_strategy(model: Model, strategy: str | None, on_graph: list[str]) -> str:
    """The strategies ``on_graph`` need preprocessed rows."""
    plain = AMBIGUITY if model.classes is None else RANDOM if model.tag_form else "margin"
    options = (
        [AMBIGUITY]
        if model.classes is None
        else []
        if model.tag_form
        else [*COMMITTEE, *CO_TESTING]
    )
    strategy = strategy or "auto"
    if model.encoder.raw:
        strategy = plain if strategy == "auto" else strategy
    else:
        options += on_graph
    if strategy not in [*options, RANDOM]:
        hint = suggest(strategy, [*options, RANDOM])
        raise InputError(f"This model cannot be queried by {strategy!r}. {hint}")
    predictor = model.predictor
    several = isinstance(predictor, Committee) and len(predictor.members) > 1
    if strategy in _NEED_MEMBERS and not several:
        raise InputError(
            f"--strategy {strategy} compares members, and this model has no two to compare. "
            "Use margin, entropy or least-confidence."
        )
    return strategy


def most_informative(
    search: Search, pool: Pool, count: int, backend: Backend, listener: Listener
) -> Shortlist:
    found = search.empty()
    shortlists = backend.map(search, list(pool.placed()))
    for done, shortlist in enumerate(shortlists, 1):
        found.add(shortlist)
        listener.advance("shard", done, len(pool.shards))
    best = found.joined()
    return Shortlist(best.rows[:count], best.scores[:count], best.sketches[:count])


def plan_search(model: Model, known: KnownRows, strategy: str, seed: int, count: int) -> Search:
    typical = float(np.sqrt(2 * known.sketches.var(axis=0).sum()))
    # With few columns, many rows cannot all be far apart: leave room for ``count`` of them.
    room = min(1.0, (4 / count) ** (1 / max(model.encoder.n_outputs - 1, 1)))
    # Twice the rows, since some will give way to a better neighbour from another shard.
    return Search(model, known, strategy, seed, NEAR * typical * room, 2 * count)


def spread_out(points: Floats, radius: float, keep: int) -> Ints:
    """The first ``keep`` points that lie further than ``radius`` from each one kept before."""
    from scipy.spatial import KDTree

    # A tree cannot split equal points, and only the first of them can be kept.
    whole = np.ascontiguousarray(points).view(f"V{points.itemsize * points.shape[1]}")
    firsts = np.sort(np.unique(whole, return_index=True)[1])
    points, reach = np.nan_to_num(points[firsts]), (radius * radius + 1e-12) ** 0.5
    tree, kept, count = KDTree(points), np.ones(len(points), bool), 0
    for start in range(0, len(points), _SEARCHED):
        some = start + np.flatnonzero(kept[start : start + _SEARCHED])
        gaps = tree.query(points[some], [2], distance_upper_bound=1.001 * reach)[0]
        for point in some[np.isfinite(gaps[:, 0])]:
            if kept[point]:
                kept[tree.query_ball_point(points[point], reach)] = False
                kept[point] = True
        if (count := count + int(kept[some].sum())) >= keep:
            break
    return firsts[kept][:keep]
