"""What Ray costs on one CPU: the same `raysl fit` command in process and on an embedded Ray.

    python jobs/benchmarks/overhead.py --data FOLDER [--rounds 4] [--repeats 4]

The two run side by side, each confined to one core with all of its processes, and swap cores for
the next pair. A time is the whole command's, from Python's start to its end. Needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import generate
import pyarrow.parquet as pq
from measured import print_table

import raysl

POOL_ROWS = 10_000_000
SIDES = {"in process": ["--backend", "local"], "Ray, 1 CPU": ["--backend", "ray", "--cpus", "1"]}


def fit(data, pool, rounds, side, core):
    labeled, test = generate.labeled(data)
    params = ["estimator=tree", "confidence=probability", "pool_size=all", f"max_iter={rounds}"]
    with tempfile.TemporaryDirectory(dir=data) as run:
        command = ["taskset", "--cpu-list", core, sys.executable, "-m", "raysl", "fit", "--quiet"]
        command += ["--labeled", labeled, "--unlabeled", pool, "--out", run, "--method", "cobc"]
        command += ["--target", "label", "--drop", "value", "--id", "id", *SIDES[side]]
        began = time.perf_counter()
        subprocess.check_output([*map(str, command), *(f"--set={param}" for param in params)])
        whole = time.perf_counter() - began
        history = map(json.loads, Path(run, "history.jsonl").read_text().splitlines())
        rows = pq.read_table(test)
        error = 1 - raysl.load(run).score(rows, rows["label"])
        return {"whole": whole, "rounds": sum(r["seconds"] for r in history), "error": error}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=4)
    args = parser.parse_args()
    pool, cores = generate.pool(args.data, POOL_ROWS), sorted(os.sched_getaffinity(0))[:2]
    for file in pool.iterdir():  # into the page cache
        file.read_bytes()
    fit(args.data, generate.pool(args.data, 10_000), 1, "in process", cores[0])  # compiles
    with ThreadPoolExecutor() as threads:
        one = partial(fit, args.data, pool, args.rounds)
        pairs = [list(threads.map(one, SIDES, cores[:: (-1) ** n])) for n in range(args.repeats)]
    rows = []
    for name, key in ("the whole command, s", "whole"), ("its rounds alone, s", "rounds"):
        costs = [ray[key] / local[key] - 1 for local, ray in pairs]
        times = [f"{median(run[key] for run in side):.1f}" for side in zip(*pairs, strict=True)]
        rows.append(
            [name, *times, f"{median(costs):+.1%}", f"{min(costs):+.1%} to {max(costs):+.1%}"]
        )
    rows.append(["test error", *(f"{run['error']:.2%}" for run in pairs[0]), "", ""])
    print_table([f"{args.rounds} scans of 10 million rows", *SIDES, "Ray's cost", "range"], rows)


if __name__ == "__main__":
    main()
