"""Time and memory of `graph` on Ray as the pool grows, and whether it keeps a rare cluster.

    python jobs/benchmarks/whole_pool_scale.py --data FOLDER [--rows 2000000 20000000]

The pool has ten columns, four overlapping classes, and a separate cluster of one row in 20,000.
Three of the 103 labels are from that cluster.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from footprint import watched
from measured import print_table

CENTRES = np.r_[np.random.default_rng(0).normal(0, 1.2, (4, 10)), [np.full(10, 4.0)]]
FILE_ROWS = 1_000_000


def rows(y, seed):
    X = np.random.default_rng(seed).standard_normal((len(y), 10), np.float32) + CENTRES[y]
    return pd.DataFrame(X.astype(np.float32)).add_prefix("x")


def pool(folder, count):
    path = folder / f"rare-{count}"
    path.mkdir(parents=True, exist_ok=True)
    y = np.where(np.arange(FILE_ROWS) % 20_000, np.arange(FILE_ROWS) % 4, 4)
    for number in range(count // FILE_ROWS):
        if not (file := path / f"{number:04}.parquet").exists():
            rows(y, (1, number)).to_parquet(file, row_group_size=125_000, use_dictionary=False)
    return path


def fit(path):
    import raysl

    y, truth = np.r_[np.arange(100) % 4, 4, 4, 4], np.arange(10_000) % 5
    with tempfile.TemporaryDirectory() as os.environ["RAYSL_CACHE"]:
        began = time.monotonic()
        model = raysl.GraphClassifier(backend="ray", random_state=0).fit(rows(y, 2), y, path)
    everyone = [psutil.Process(), *psutil.Process().children(recursive=True)]
    times = {
        "seconds": time.monotonic() - began,
        "cpu": sum(sum(p.cpu_times()[:2]) for p in everyone),
    }
    wrong = model.predict(rows(truth, 3)) != truth
    return times | {"error": wrong[truth < 4].mean(), "rare": 1 - wrong[truth == 4].mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 20_000_000])
    args, table = parser.parse_args(), []
    for count in args.rows:
        result = watched(fit, pool(args.data, count))
        times = [f"{result[name]:.0f}" for name in ("seconds", "cpu")]
        memory = [f"{result[name] / 2**20:.0f}" for name in ("driver", "worker")]
        table.append(
            [f"{count:,}", *times, *memory, f"{result['error']:.1%}", f"{result['rare']:.1%}"]
        )
    header = ["pool rows", "seconds", "CPU seconds", "driver MB", "largest worker MB"]
    print_table([*header, "error, common classes", "rare cluster found"], table)


if __name__ == "__main__":
    main()
