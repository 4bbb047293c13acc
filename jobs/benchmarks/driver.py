"""The driver's CPU time a task and a pass, with the tasks of many cores in flight.

    python jobs/benchmarks/driver.py --data FOLDER [--cores 100 1000] [--shards 4000]

The backend is told that it has the cores, and so queues their tasks on a real Ray. Its two workers
answer with empty work, or for "scan" with a result of the size that CoBC's scan returns.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import generate
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measured import cpu_seconds, print_table

import raysl
from raysl.backends.local import LocalBackend
from raysl.backends.ray.backend import RayBackend
from raysl.core.pool import Pool, in_tasks
from raysl.data.features.encoder import Encoder
from raysl.data.pool.open import open_pool
from raysl.engine.context import RunContext
from raysl.engine.encoded_pool import EncodedPool

RESULT_BYTES, SHARD_ROWS = 310_000, 250_000


class Simulated(RayBackend):
    cpus = 1


@dataclass(frozen=True)
class EmptyShard:
    """It travels with a real shard's description, and reads nothing."""

    shard: object
    n_rows = SHARD_ROWS
    n_bytes = 0
    in_memory = False

    def blocks(self):
        yield np.zeros((1, 20), np.float32)


def answer(size, _):
    return np.zeros(size, np.uint8)


def answer_with(*_):
    return None


def first(a, b):
    return a


def carried(_, rows):
    return rows


def passes(context, shards, encoder):
    return {
        "scan": lambda: context.scan(partial(answer, RESULT_BYTES), first),
        "sum": lambda: context.sum(partial(answer, 1000), first),
        "predict": lambda: list(
            context.backend.map(partial(answer_with, encoder), in_tasks(shards, context.cpus))
        ),
    }


def encoders(folder):
    """What a pass's tasks must be told, with rows as it encodes them: little, and a vocabulary."""
    table = pq.read_table(generate.labeled(folder)[0]).select(generate.FEATURES)
    words = np.random.default_rng(0).integers(20_000, size=(5_000, 30))
    texts = pa.table({"text": [" ".join(f"word{n}" for n in row) for row in words]})
    for name, rows in ("20 columns", table), ("20,000 words", texts):
        encoder = Encoder.fit(rows, "auto")
        yield name, encoder, encoder.transform(rows[:1000])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cores", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--shards", type=int, default=4000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    kinds = list(encoders(args.data))
    real = open_pool(generate.pool(args.data, 1_000_000), kinds[0][1].layout).shards[0]
    shards = tuple(EmptyShard(replace(real)) for _ in range(args.shards))
    backend, rows = Simulated(raysl.RayOptions(cpus=2)), []
    list(backend.map(partial(answer, 0), shards[:100]))  # starts the workers
    for backend.cpus, (kind, encoder, X) in product(args.cores, kinds):
        pool = EncodedPool(Pool(shards), partial(carried, encoder), X, 0)
        context = RunContext(X, np.zeros(1000), 0, pool, backend, LocalBackend, (0,))
        for name, run in passes(context, shards, encoder).items():
            tasks, spent = backend.counts()["tasks"], []
            for _ in range(args.repeats):
                spent.append(cpu_seconds(run))
            seconds, tasks = median(spent), (backend.counts()["tasks"] - tasks) // args.repeats
            costs = f"{seconds:.2f}", f"{1000 * seconds / tasks:.2f}"
            rows.append([name, kind, f"{backend.cpus:,}", f"{tasks:,}", *costs])
    print_table(["pass", "rows of", "cores", "tasks", "driver CPU s", "ms a task"], rows)


if __name__ == "__main__":
    main()
