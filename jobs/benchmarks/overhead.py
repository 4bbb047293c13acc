"""What Ray costs on one CPU: the same `raysl fit` command in process and on an embedded Ray.

    python jobs/benchmarks/overhead.py --data FOLDER [--repeats 3]

The two run side by side, each confined to one core with all of its processes. They swap cores
every two seconds, since virtual cores differ in speed. A time is the whole command's, from
Python's start to its end. Needs Linux.
"""

import argparse
import compileall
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
from sklearn.metrics import root_mean_squared_error

import raysl

COBC = ["--method=cobc", "--target=label", "--drop=value"]
COBCREG = ["--method=cobcreg", "--target=value", "--drop=label"]
SCAN = ["--set=confidence=probability", "--set=pool_size=all"]
# Options, pool rows, and rounds for a little over a minute. Either side keeps the smaller pool in
# memory between scans, and only Ray the larger.
CASES = {
    "CoBC, trees, scans": ([*COBC, *SCAN, "--set=estimator=tree"], 10_000_000, 8),
    "CoBC, 1-NN, scans": ([*COBC, *SCAN, "--set=estimator=knn"], 1_000_000, 8),
    "CoBC, trees, samples": ([*COBC, "--set=estimator=tree"], 1_000_000, 85),
    "CoBCReg, samples of 5,000": ([*COBCREG, "--set=pool_size=5000"], 1_000_000, 55),
}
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


def fit(data, options, pool, rounds, side):
    labeled, test = generate.labeled(data)
    with tempfile.TemporaryDirectory(dir=data) as run:
        command = [sys.executable, "-m", "raysl", "fit", "--quiet", *options, *SIDES[side]]
        command += ["--labeled", labeled, "--unlabeled", pool, "--out", run, "--id", "id"]
        command += [f"--set=max_iter={rounds}"]
        whole = seconds_on_one_core(list(map(str, command)), side)
        history = map(json.loads, Path(run, "history.jsonl").read_text().splitlines())
        seconds = sum(record["seconds"] for record in history)
        return {"whole": whole, "rounds": seconds, "error": error(raysl.load(run), test)}


def error(model, test):
    rows = pq.read_table(test)
    if hasattr(model, "classes_"):
        return f"{1 - model.score(rows, rows['label']):.2%}"
    return f"{root_mean_squared_error(rows['value'], model.predict(rows)):.4f}"


def compare(data, repeats, name, options, rows, rounds):
    pool = generate.pool(data, rows)
    for file in pool.iterdir():  # into the page cache
        file.read_bytes()
    fit(data, options, generate.pool(data, 10_000), 1, "in process")  # compiles
    with ThreadPoolExecutor() as threads:
        one = partial(fit, data, options, pool, rounds)
        pairs = [list(threads.map(one, SIDES)) for _ in range(repeats)]
    whole, alone = ([ray[k] / local[k] - 1 for local, ray in pairs] for k in ("whole", "rounds"))
    sides = [
        f"{median(run['whole'] for run in runs):.1f}, {runs[0]['error']}"
        for runs in zip(*pairs, strict=True)
    ]
    cost = f"{median(whole):+.1%} ({min(whole):+.1%} to {max(whole):+.1%})"
    return [name, f"{rows:,}", rounds, *sides, cost, f"{median(alone):+.1%}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    compileall.compile_dir(Path(raysl.__file__).parent, quiet=1)  # as an install does
    rows = [compare(args.data, args.repeats, name, *case) for name, case in CASES.items()]
    sides = [f"{side}: s, error" for side in SIDES]
    costs = ["Ray's cost (range)", "in the rounds alone"]
    print_table(["fit", "pool rows", "rounds", *sides, *costs], rows)


if __name__ == "__main__":
    main()
