"""How much of a default fit more cores could share, and what a fit spends where rows do not pay.

    python jobs/benchmarks/cores.py --data LARGE --scratch FOLDER --cache cores.jsonl

The tables are split as by whole_pool.py, draw 0. Every fit starts with an empty cache of graphs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import whole_pool_scale as generated
from measured import Measured, print_table
from whole_pool import draw_labels, load

import raysl

TABLES = ("mnist", "newsgroups20")


def write_table(args, name):
    pool, y, X_test, y_test = load(args.data / f"{name}.parquet")
    labeled = draw_labels(y, 0)
    files = [args.scratch / f"{name}-{part}.parquet" for part in ("labeled", "pool", "test")]
    frames = pool.iloc[labeled].assign(target=y[labeled]), pool, X_test.assign(target=y_test)
    for frame, file in zip(frames, files, strict=True):
        frame.to_parquet(file, index=False)
    return files


def write_generated(args, count):
    files = [args.scratch / f"generated-{part}.parquet" for part in ("labeled", "test")]
    for file, size in zip(files, (100, 5_000), strict=True):
        generated.rows(y := np.arange(size) % 4, size).assign(target=y.astype(str)).to_parquet(file)
    return files[0], generated.pool(args.scratch, count), files[1]


def command(args, name, size):
    is_table = isinstance(name, str)
    labeled, pool, test = (write_table if is_table else write_generated)(args, name)
    with tempfile.TemporaryDirectory() as folder:
        words = f"fit -q --target target --backend local --set pool_size={size} --out {folder}/run"
        files = "--labeled", labeled, "--unlabeled", pool, "--test", test
        subprocess.run(
            [sys.executable, "-m", "raysl", *words.split(), *files],
            check=True,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"RAYSL_CACHE": f"{folder}/cache"},
        )
        summary = json.loads(Path(folder, "run/summary.json").read_text())
    facts = {"rows": summary["pool_rows_used"], "error": summary["scores"]["final"]}
    return summary["timings"] | facts


def driver_seconds(args, name):
    """In Python, on a Ray that has started and has made a small fit."""
    pool, y, *_ = load(args.data / f"{name}.parquet")
    labeled, file = draw_labels(y, 0), write_table(args, name)[1]
    model = raysl.AutoCommitteeClassifier(backend="ray", random_state=0)
    model.fit(pool.iloc[labeled], y[labeled], pool.iloc[:1_200])
    with tempfile.TemporaryDirectory() as os.environ["RAYSL_CACHE"]:
        began = time.process_time()
        model.fit(pool.iloc[labeled], y[labeled], file)
    return {"seconds": time.process_time() - began}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in "--data", "--scratch", "--cache":
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--only", nargs="*", help="the tables or the numbers of rows to run")
    args, rows = parser.parse_args(), []
    args.scratch.mkdir(exist_ok=True)
    results = Measured(args.cache)
    runs = [*((name, "auto") for name in (*TABLES, "kddcup99")), ("kddcup99", 20_000)]
    runs += [(10**8, "auto"), (10**7, "all")]
    for name, size in runs:
        if not args.only or str(name) in args.only:
            results.ensure((name, size), command, args, name, size)
            if name in TABLES:
                results.ensure((name, "driver"), driver_seconds, args, name)
        if run := results.rows.get((name, size)):
            work, path, driver = (
                run["work"],
                run["critical_path"],
                results.rows.get((name, "driver")),
            )
            title = name if isinstance(name, str) else f"{name:,} generated rows"
            rows.append(
                [
                    title + f", `pool_size={size}`" * (size != "auto"),
                    f"{run['rows']:,}",
                    f"{100 * run['error']:.2f}",
                    *(f"{value:.1f}" for value in (work, path, work / path)),
                    f"{driver['seconds'] / work:.2f}" if driver else "",
                ]
            )
    header = ["pool", "rows used", "error %", "work, s", "critical path, s", "ratio"]
    print_table([*header, "driver on Ray / work"], rows)


if __name__ == "__main__":
    main()
