"""Time and memory of `raysl fit` and `raysl predict` as a pool grows, and what a second CPU adds.

    python jobs/benchmarks/scale.py --data FOLDER --cache scale.jsonl [--run cobc cobcreg ...]

FOLDER receives the generated pools: 8 GB for 100 million rows. Every case has a driver and a Ray
of its own, warmed up on a small pool, so that no time includes starting workers or compiling.
"""

import argparse
import json
import tempfile
import time
from itertools import product
from pathlib import Path
from statistics import median

import generate
from footprint import watched
from measured import Measured, print_table

MILLION = 1_000_000
METHODS = {
    "cobc": ("label", "value", {"estimator": "tree", "confidence": "probability"}),
    "cobcreg": ("value", "label", {}),
}
SAMPLED_ROUNDS = 10
WARM_ROWS = 10_000


def fit(data, method, rows, out, where, **params):
    """One `raysl fit`. Returns its rounds' seconds and its summary."""
    from raysl.runs.job import read_job
    from raysl.workflows.fit.run import fit_job

    target, drop, members = METHODS[method]
    flags = {
        "labeled": str(generate.labeled(data)[0]),
        "unlabeled": str(generate.pool(data, rows)),
        "out": str(out),
        "params": members | params,
    }
    named = {"method": method, "target": target, "drop": [drop], "id": "id"}
    summary = fit_job(read_job(None, flags | named | where), overwrite=True)
    history = map(json.loads, Path(out, "history.jsonl").read_text().splitlines())
    return [record["seconds"] for record in history], summary


def predict(data, run, rows):
    from raysl.backends.options import RayOptions
    from raysl.workflows.predict.run import predict_files

    began, out = time.perf_counter(), Path(run, f"predicted-{rows}")
    done = predict_files(run, [generate.pool(data, rows)], out, backend=RayOptions(cpus=2))
    assert done["rows"] == rows
    return time.perf_counter() - began, done["backend"]


def growing(data, method, rows, scans):
    """Sampled rounds, ``scans`` rounds over the whole pool, and a prediction of it."""
    on_ray = {"backend": "ray", "cpus": 2}
    with tempfile.TemporaryDirectory(dir=data) as run:
        fit(data, method, WARM_ROWS, run, on_ray, max_iter=1, pool_size="all" if scans else 50)
        predict(data, run, WARM_ROWS)
        result = {"scans": []}
        if scans:
            result["scans"], scanned = fit(
                data, method, rows, run, on_ray, max_iter=scans, pool_size="all"
            )
            result["scan counts"] = scanned["backend"]
        rounds, sampled = fit(data, method, rows, run, on_ray, max_iter=SAMPLED_ROUNDS)
        result["predict"], result["predict counts"] = predict(data, run, rows)
    timings = {"round": median(rounds), "sample": sampled["timings"]["sample"]}
    return result | timings | {"round counts": sampled["backend"]}


def scanning(data, rows, where, rounds):
    with tempfile.TemporaryDirectory(dir=data) as run:
        fit(data, "cobc", WARM_ROWS, run, where, max_iter=1, pool_size="all")
        return {"scans": fit(data, "cobc", rows, run, where, max_iter=rounds, pool_size="all")[0]}


def mb(count):
    return f"{count / 1e6:,.0f}"


class Benchmark:
    def __init__(self, args):
        self.args, self.results = args, Measured(args.cache)

    def case(self, key, function, rows, *arguments):
        generate.pool(self.args.data, WARM_ROWS)
        files = generate.pool(self.args.data, rows).iterdir()
        if key not in self.results.rows and rows <= 10 * MILLION:
            for file in files:  # into the page cache, so that every case finds them there
                file.read_bytes()
        self.results.ensure(key, watched, function, self.args.data, *arguments)
        return self.results.rows[key]

    def growing(self, method, sizes):
        """``sizes`` gives the number of scans for each pool size."""
        rows = []
        for size, scans in sizes.items():
            if size <= self.args.largest:
                r = self.case((method, size, scans), growing, size, method, size, scans)
                first, later = [*(f"{seconds:.2f}" for seconds in r["scans"]), "", ""][:2]
                times = (
                    f"{r['sample']:.2f}",
                    f"{r['round']:.3f}",
                    first,
                    later,
                    f"{r['predict']:.2f}",
                )
                rows.append(
                    [f"{size:,}", *times, *(mb(r[k]) for k in ("driver", "worker", "store"))]
                )
        seconds = ["preparatory pass", "sampled round", "first scan", "second scan", "predict"]
        memory = ["driver MB", "worker MB", "shared MB"]
        print_table([f"{method}, pool rows", *(f"{name} s" for name in seconds), *memory], rows)

    def cobc(self):
        self.growing("cobc", {MILLION: 2, 10 * MILLION: 2, 100 * MILLION: 1})

    def cobcreg(self):
        self.growing("cobcreg", {MILLION: 0, 10 * MILLION: 0, 100 * MILLION: 0})

    def cobcreg_scan(self):
        self.growing("cobcreg", {MILLION // 10: 1, MILLION: 1})

    def counts(self):
        """What the runs of `cobc` moved, for the cost model."""
        names, rows = ["tasks", "bytes_decoded", "bytes_from_driver", "bytes_to_driver"], []
        for result in self.results.under("cobc"):
            for part in ("round", "scan", "predict"):
                counts = result[f"{part} counts"]
                figures = [f"{counts[name]:,}" for name in names] + [
                    f"{counts['busy_seconds']:.1f}"
                ]
                rows.append([f"{result['key'][1]:,}", part, *figures])
        print_table(["pool rows", "run", *names, "busy_seconds"], rows)

    def cpus(self):
        size, runs = 10 * MILLION, {1: [], 2: []}
        for turn, cpus in product(range(3), runs):
            where = {"backend": "ray", "cpus": cpus}
            runs[cpus].append(
                self.case(("cpus", cpus, turn), scanning, size, size, where, 2)["scans"]
            )
        times = {cpus: map(median, zip(*turns, strict=True)) for cpus, turns in runs.items()}
        rows = [
            [number, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"]
            for number, (one, two) in enumerate(zip(times[1], times[2], strict=True), 1)
        ]
        print_table(["scan of 10 million rows", "1 CPU, s", "2 CPUs, s", "speed-up"], rows)


if __name__ == "__main__":
    parts = ["cobc", "cobcreg", "cobcreg_scan", "counts", "cpus"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--cache", required=True)
    parser.add_argument("--run", nargs="+", choices=parts, default=parts)
    parser.add_argument("--largest", type=int, default=100 * MILLION, help="the most pool rows")
    args = parser.parse_args()
    benchmark = Benchmark(args)
    for part in args.run:
        getattr(benchmark, part)()
