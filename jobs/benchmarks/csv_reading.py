"""How long raysl takes to read a clean CSV file, against pyarrow alone.

python jobs/benchmarks/csv_reading.py --data FOLDER [--megabytes 1000]

The file is generated in FOLDER on the first run. Each reading has a process of its own.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from raysl.data.dataset import load_dataset
from raysl.io.readers import stream

READINGS = {
    "pyarrow": "`pyarrow.csv.read_csv` alone",
    "labeled": "raysl, as a labeled file",
    "pool": "raysl, as a pool, block by block",
}


def block(start: int, n: int) -> pa.Table:
    """An id, 20 numbers, a category, and a class for a tenth of the rows."""
    rng = np.random.default_rng(start)
    numbers = {f"x{j}": rng.normal(size=n).round(6) for j in range(20)}
    site = rng.choice(["north", "south", "east"], n)
    label = pa.array(rng.choice(["cat", "dog", "bird"], n), mask=rng.random(n) > 0.1)
    return pa.table({"id": np.arange(start, start + n), **numbers, "site": site, "label": label})


def generate(path: Path, megabytes: int) -> None:
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    partial, rows = path.with_suffix(".partial"), 0
    with pyarrow.csv.CSVWriter(partial, block(0, 1).schema, write_options=options) as writer:
        while partial.stat().st_size < megabytes * 10**6:
            writer.write_table(block(rows, 20_000))
            rows += 20_000
    partial.rename(path)


def reader(name: str, path: Path) -> Callable[[], int]:
    small = path.with_name("small.csv")
    layout = load_dataset(small, target="label", id="id").layout  # and imports, for both sides
    return {
        "pyarrow": lambda: len(pyarrow.csv.read_csv(path)),
        "labeled": lambda: len(load_dataset(path, target="label", id="id").X),
        "pool": lambda: sum(map(len, stream(path, layout))),
    }[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--one", help="time one reading in this process")
    args = parser.parse_args()
    path = args.data / f"clean-{args.megabytes}.csv"
    if args.one:
        read = reader(args.one, path)
        start = time.perf_counter()
        print(read(), time.perf_counter() - start)
        return
    args.data.mkdir(parents=True, exist_ok=True)
    pyarrow.csv.write_csv(block(0, 200), args.data / "small.csv")
    if not path.exists():
        generate(path, args.megabytes)
    seconds: dict[str, list[float]] = {name: [] for name in READINGS}
    for name in list(READINGS) * args.repeats:
        command = [sys.executable, *sys.argv, "--one", name]
        rows, taken = subprocess.check_output(command, text=True).split()
        seconds[name].append(float(taken))
    print(f"| {int(rows):,} rows | median | range | against pyarrow |")
    print("| --- | ---: | ---: | ---: |")
    for name, times in seconds.items():
        median = statistics.median(times)
        ratio = median / statistics.median(seconds["pyarrow"])
        spread = f"{min(times):.2f} to {max(times):.2f} s"
        print(f"| {READINGS[name]} | {median:.2f} s | {spread} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
