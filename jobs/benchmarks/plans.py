"""What `raysl plan` tells, against what the command then takes in process.

python jobs/benchmarks/plans.py --data FOLDER | python jobs/benchmarks/render.py plans
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from measured import print_table

LABELS = 100
# name: the command, the data set, the most pool rows, and further words
CASES = {
    "fit, shuttle": ("fit", "shuttle", 50_000, ""),
    "predict, shuttle": ("predict", "shuttle", 50_000, ""),
    "fit, sms_spam": ("fit", "sms_spam", 5_000, ""),
    "predict, sms_spam": ("predict", "sms_spam", 5_000, ""),
    "fit, mnist as images": ("fit", "mnist", 20_000, "--image-shape 28x28"),
    "predict, mnist as images": ("predict", "mnist", 20_000, ""),
    "sweep, shuttle": ("sweep", "shuttle", 10_000, ""),
    "fit, mnist as a table": ("fit", "mnist", 20_000, ""),
    "sweep, sms_spam": ("sweep", "sms_spam", 5_000, ""),
    "fit cobc, shuttle": ("fit", "shuttle", 50_000, "--method cobc"),
    "evaluate, shuttle": ("evaluate", "shuttle", 5_000, "--folds 3"),
}


def run(words, folder):
    """Standard output, CPU seconds and peak MB, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-m", "raysl", *words], os.environ | {"RAYSL_CACHE": cache}
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE) as process:
            out = process.stdout.read()
            _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: raysl {' '.join(words)}")
    return out, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def split(source, rows, folder):
    table = pq.read_table(source)
    table = table.take(np.random.default_rng(0).permutation(len(table))[: LABELS + rows])
    pq.write_table(table[:LABELS], folder / "labeled.parquet")
    pq.write_table(table[LABELS:].drop_columns("target"), folder / "pool.parquet")


def measure(name, data, folder):
    """A case of `predict` takes the model of the case before it."""
    command, dataset, rows, more = CASES[name]
    words = "predict run pool.parquet --out predictions.parquet"
    if command != "predict":
        # In a process of its own, since a child's peak memory begins at its parent's.
        arguments = "--split", str(data / f"{dataset}.parquet"), str(rows), str(folder)
        subprocess.run([sys.executable, __file__, *arguments], check=True)
        words = f"{command} --labeled labeled.parquet --unlabeled pool.parquet --target target"
        words += " --task classification --out run"
    words = f"{words} {more} --backend local --overwrite -q".split()
    out, cost, _ = run(["plan", "--json", "--", *words], folder)
    plan, (_, seconds, peak) = json.loads(out), run(words, folder)
    row = [name, f"{rows:,}", plan["cpu_seconds"], f"{seconds:.1f}"]
    row += [f"{plan['cpu_seconds'] / seconds:.2f}", plan["peak_mb"], f"{peak:.0f}"]
    row += [f"{plan['peak_mb'] / peak:.2f}", f"{cost:.1f}"]
    print(*row, plan["useful_cpus"], file=sys.stderr)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--split", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    given = parser.parse_args()
    if given.split:
        sys.exit(split(given.split[0], int(given.split[1]), Path(given.split[2])))
    with tempfile.TemporaryDirectory() as scratch:
        found = [measure(name, given.data.resolve(), Path(scratch)) for name in given.cases]
    header = ["job", "pool rows", "planned CPU s", "real CPU s", "CPU ratio", "planned MB"]
    print_table([*header, "real MB", "memory ratio", "CPU s of the plan"], found)
