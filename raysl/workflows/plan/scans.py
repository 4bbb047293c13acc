"""The cost of `predict` and `embed`, which apply one task to every shard."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from raysl.backends.threads import one_thread
from raysl.core.errors import InputError
from raysl.core.pool import Pool
from raysl.runs.parts import Destination
from raysl.workflows.plan.cost import Cost, Curve, Estimate, scratch_cache, timed
from raysl.workflows.plan.samples import Head, Sampled
from raysl.workflows.predict.run import PredictShard, predict_files

if TYPE_CHECKING:
    from raysl.runs.job import Job

FIRST_ROWS, SECONDS = 16, 1.5
COPIES = 2  # of a part: its tables, and its bytes
KEPT_COPIES, KEPT_BYTES = 3, 2**27  # of the rows read, which allocators keep up to so many bytes


def checked_predict(
    model: str, sources: Sequence[str], out: str, settings: dict[str, Any]
) -> tuple[PredictShard, Pool]:
    found: list[tuple[PredictShard, Pool]] = []
    settings = settings | {"backend": "local", "instead": lambda *both: found.append(both)}
    predict_files(model, sources, out, **settings)
    return found[0]


def plan_predict(
    model: str, sources: Sequence[str], out: str, settings: dict[str, Any]
) -> Estimate:
    task, pool = checked_predict(model, sources, out, settings)
    _refuse_taken(
        Destination.of(out, settings["format"]), settings["resume"] or settings["overwrite"]
    )
    return _scan(lambda head: task((head, 0, None))[0], pool, task.id_type is not None)


def plan_embed(sources: Sequence[str], out: str, job: Job, may_exist: bool) -> Estimate:
    from raysl.workflows.embed import embedder_of

    task, pool, target = embedder_of(sources, out, job)
    _refuse_taken(target, may_exist)
    return _scan(task, pool, True)


def _refuse_taken(target: Destination, may_exist: bool) -> None:
    if not may_exist and target.visible() and not target.work.exists():
        what = "is not empty" if target.is_folder else "exists"
        raise InputError(f"{target.location} {what}. Pass --overwrite to replace it.")


def _scan(task: Callable[[Head], Any], pool: Pool, ids: bool) -> Estimate:
    if not pool.n_rows:
        return Estimate.of(Cost(time.process_time(), time.process_time()))
    sampled, sizes = Sampled.of(pool, ids, count=1), list[float]()
    head = max(sampled.heads, key=lambda each: each.n_rows)

    def measure(rows: int) -> Cost:
        some = head.first(rows)
        with scratch_cache(), one_thread():
            return timed(lambda: sizes.append(len(task(some)) / some.n_rows))

    measure(1)  # loads the model and the kernels
    start, first = time.process_time(), min(FIRST_ROWS, head.n_rows)
    curve = Curve.climb(measure, (first, measure(first)), head.n_rows, SECONDS)
    block = curve.at(head.n_rows).work
    seconds = pool.n_rows * (block / head.n_rows + sampled.read_seconds)
    largest = max(shard.n_rows for shard in pool.shards)
    cost = Cost(start + seconds, start + seconds * largest / pool.n_rows)
    kept = min(KEPT_COPIES * sampled.row_bytes * (pool.n_rows - head.n_rows), KEPT_BYTES)
    return Estimate.of(cost, kept + largest * sizes[-1] * COPIES)
