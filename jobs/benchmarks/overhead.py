"""What Ray costs on one CPU: the same `raysl fit` command in process and on an embedded Ray.

    python jobs/benchmarks/overhead.py --data FOLDER [--repeats 3]

The two run side by side, each confined to one core with all of its processes. They swap cores
every two seconds, since virtual cores differ in speed. A time is the whole command's, from
Python's start to its end. Needs Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import generate
import psutil
import pyarrow.parquet as pq
from footprint import confine
from measured import print_table

import raysl

# Members, pool rows, and scans for a little over a minute. Either side keeps the smaller pool in
# memory between scans, and only Ray the larger.
CASES = [("tree", 10_000_000, 6), ("knn", 1_000_000, 5)]
SIDES = {"in process": ["--backend", "local"], "Ray, 1 CPU": ["--backend", "ray", "--cpus", "1"]}
SWAP_SECONDS = 2


def seconds_on_one_core(command, side):
    """The clock decides which core a side has, so the two never share one."""
    cores, place = sorted(os.sched_getaffinity(0))[:2], list(SIDES).index(side)

    def core():
        return cores[(int(time.time() / SWAP_SECONDS) + place) % 2]

    began = time.perf_counter()
    process = psutil.Popen(
        ["taskset", "--cpu-list", str(core()), *command], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.TimeoutExpired):
            process.wait(SWAP_SECONDS - time.time() % SWAP_SECONDS)
        confine(process, [core()])
    assert process.returncode == 0
    return time.perf_counter() - began


def fit(data, member, pool, rounds, side):
    labeled, test = generate.labeled(data)
    params = [
        f"estimator={member}",
        "confidence=probability",
        "pool_size=all",
        f"max_iter={rounds}",
    ]
    with tempfile.TemporaryDirectory(dir=data) as run:
        command = [sys.executable, "-m", "raysl", "fit", "--quiet"]
        command += ["--labeled", labeled, "--unlabeled", pool, "--out", run, "--method", "cobc"]
        command += ["--target", "label", "--drop", "value", "--id", "id", *SIDES[side]]
        command += [f"--set={param}" for param in params]
        whole = seconds_on_one_core(list(map(str, command)), side)
        history = map(json.loads, Path(run, "history.jsonl").read_text().splitlines())
        rows = pq.read_table(test)
        error = 1 - raysl.load(run).score(rows, rows["label"])
        return {"whole": whole, "rounds": sum(r["seconds"] for r in history), "error": error}


def compare(data, repeats, member, rows, rounds):
    pool = generate.pool(data, rows)
    for file in pool.iterdir():  # into the page cache
        file.read_bytes()
    fit(data, member, generate.pool(data, 10_000), 1, "in process")  # compiles
    with ThreadPoolExecutor() as threads:
        one = partial(fit, data, member, pool, rounds)
        pairs = [list(threads.map(one, SIDES)) for _ in range(repeats)]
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
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    rows = [compare(args.data, args.repeats, *case) for case in CASES]
    sides = [f"{side}: s, error" for side in SIDES]
    print_table(["members", "scans", *sides, "Ray's cost (range)", "in the rounds alone"], rows)


if __name__ == "__main__":
    main()
