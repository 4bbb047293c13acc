"""Opening many small files and a CSV pool, and the checkpoint of a wide table.

    python jobs/benchmarks/opening.py --data FOLDER --cache opening.jsonl

Times are medians of three runs, with the files in the page cache.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from statistics import median

import generate
import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
from measured import Measured, print_table

import raysl
from raysl.data.pool.open import open_pool


def opener():
    table = generate.rows(100, 1)
    model = raysl.CoBCClassifier(max_iter=0).fit(table.select(generate.FEATURES), table["label"])

    def seconds(source):
        began = time.perf_counter()
        open_pool(source, model._model.encoder.layout)
        return time.perf_counter() - began

    return seconds


def measure(folder):
    small, csv, seconds = folder / "small-files", folder / "pool.csv", opener()
    if not csv.exists():
        small.mkdir(parents=True, exist_ok=True)
        for number in range(10_000):
            rows = generate.rows(100, number, 100 * number, targets=False)
            pq.write_table(rows, small / f"part-{number:05}.parquet")
        pyarrow.csv.write_csv(generate.rows(4_000_000, 3, targets=False), csv)
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as os.environ["RAYSL_CACHE"]:
            times.append([seconds(small), seconds(csv), seconds(csv)])
    names = "Open 10,000 files of 100 rows, s", "Open a CSV pool of 0.9 GB, s", "The same again, s"
    found = dict(zip(names, map(median, zip(*times, strict=True)), strict=True))

    rng, y = np.random.default_rng(0), np.arange(7000) % 4
    X = rng.standard_normal((len(y), 5000), np.float32) + 0.1 * y[:, None].astype("f4")
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint, saved = Path(scratch, "checkpoint"), Path(scratch, "model")
        model, began = raysl.CoBCClassifier(backend="local", random_state=0), time.perf_counter()
        model.fit(X[:1000], y[:1000], X[1000:], checkpoint=checkpoint)
        found["CoBC on 5,000 columns: fit, s"] = time.perf_counter() - began
        model.save(saved)
        found["Its checkpoint, MB"] = checkpoint.stat().st_size / 1e6
        found["Its model, MB"] = saved.stat().st_size / 1e6
    return {"found": found}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    args = parser.parse_args()
    results = Measured(args.cache)
    results.ensure(("now",), measure, args.data)
    found = results.rows["now",]["found"]
    print_table(["case", "result"], [[name, f"{value:.3g}"] for name, value in found.items()])


if __name__ == "__main__":
    main()
