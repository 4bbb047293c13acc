"""What Ray costs on one CPU: the same `raysl fit` command in process and on an embedded Ray.

    python jobs/benchmarks/overhead.py --data FOLDER [--repeats 4]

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

# Members, pool rows, and scans for a little over a minute. Either side keeps the smaller pool in
# memory between scans, and only Ray the larger.
CASES = [("tree", 10_000_000, 6), ("knn", 1_000_000, 7)]
SIDES = {"in process": ["--backend", "local"], "Ray, 1 CPU": ["--backend", "ray", "--cpus", "1"]}


def fit(data, member, pool, rounds, side, core):
    labeled, test = generate.labeled(data)
    params = [
        f"estimator={member}",
        "confidence=probability",
        "pool_size=all",
        f"max_iter={rounds}",
    ]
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


def compare(data, repeats, member, rows, rounds):
    pool, cores = generate.pool(data, rows), sorted(os.sched_getaffinity(0))[:2]
    for file in pool.iterdir():  # into the page cache
        file.read_bytes()
    fit(data, member, generate.pool(data, 10_000), 1, "in process", cores[0])  # compiles
    with ThreadPoolExecutor() as threads:
        one = partial(fit, data, member, pool, rounds)
        pairs = [list(threads.map(one, SIDES, cores[:: (-1) ** n])) for n in range(repeats)]
    whole, alone = ([ray[k] / local[k] - 1 for local, ray in pairs] for k in ("whole", "rounds"))
    sides = [
        f"{median(run['whole'] for run in runs):.1f}, {runs[0]['error']:.2%}"
        for runs in zip(*pairs, strict=True)
    ]
    cost = f"{median(whole):+.1%} ({min(whole):+.1%} to {max(whole):+.1%})"
    return [member, f"{rounds} of {rows:,} rows", *sides, cost, f"{median(alone):+.1%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=4)
    args = parser.parse_args()
    rows = [compare(args.data, args.repeats, *case) for case in CASES]
    sides = [f"{side}: s, error" for side in SIDES]
    print_table(["members", "scans", *sides, "Ray's cost (range)", "in the rounds alone"], rows)


if __name__ == "__main__":
    main()
