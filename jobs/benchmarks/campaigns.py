"""`raysl sweep`: how it fills cores, and its memory.

    python jobs/benchmarks/campaigns.py replay|cores --data FOLDER_OF_TABLES
    python jobs/benchmarks/campaigns.py memory --data FOLDER_OF_GENERATE_PY

The first two use letter.parquet and vehicle.parquet, split as by campaign_gain.py.
"""

import argparse
import heapq
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque
from itertools import count
from pathlib import Path

from campaign_gain import split
from footprint import watched
from measured import Measured, print_table

import raysl
from raysl.backends.local import LocalBackend
from raysl.core import clock

CPUS, REPLAYED_CPUS = 2, 64


class Recording(LocalBackend):
    """Notes the CPU time of each member's folds, by trial."""

    def __init__(self):
        super().__init__()
        self.seconds = defaultdict(list)

    def train(self, function, held, items, poll=None):
        found = []
        for item in items:
            began = time.process_time()
            found += super().train(function, held, [item], poll)
            self.seconds[clock.current()].append(time.process_time() - began)
        return found


def task_times(data, method, trials):
    """Each trial's tasks, and how many of the first trials must end before it starts."""
    from raysl.workflows.sweep.policy import Policy, SweepSettings
    from raysl.workflows.sweep.space import Space

    X, y, pool, *_ = split(data / ("letter.parquet" if method == "auto" else "vehicle.parquet"), 0)
    if method == "auto":
        raysl.sweep(method, X, y, pool, trials=trials, backend=(backend := Recording()))
        times = [each for each in backend.seconds.values() if len(each) == 5]  # others have six
    else:
        folds = raysl.sweep(method, X, y, pool, trials=trials, pruner=None, backend="local").folds
        times = folds.to_pandas().groupby("trial")["seconds"].agg(list).tolist()
    policy = Policy(Space(None, {}, [], method == "auto"), SweepSettings(), 0)
    return {"times": times, "known": [policy.known(number) for number in range(len(times))]}


def makespan(times, known, cpus):
    """Tasks start in order on the first free core, and scheduling them is free."""
    waiting, running, left, now, proposed = deque(), [], [len(each) for each in times], 0.0, 0
    order = count()
    while any(left):
        while proposed < len(times) and not any(left[: known[proposed]]):
            waiting += [(seconds, proposed) for seconds in times[proposed]]
            proposed += 1
        while waiting and len(running) < cpus:
            seconds, trial = waiting.popleft()
            heapq.heappush(running, (now + seconds, next(order), trial))
        now, _, trial = heapq.heappop(running)
        left[trial] -= 1
    return now


def replay(args, results):
    rows = []
    for method in "auto", "cobc":
        results.ensure(
            key := ("times", method, args.trials), task_times, args.data, method, args.trials
        )
        run = results.rows[key]
        work, seconds = (
            sum(map(sum, run["times"])),
            makespan(run["times"], run["known"], REPLAYED_CPUS),
        )
        longest = max(map(max, run["times"]))
        rows.append(
            [
                method,
                f"{work:.0f}",
                f"{longest:.2f}",
                f"{seconds:.2f}",
                f"{work / seconds / REPLAYED_CPUS:.0%}",
            ]
        )
    print_table(["campaign", "CPU s", "longest task, s", "seconds on 64 cores", "busy"], rows)


def timed(data, trials, backend, cpus):
    X, y, pool, *_ = split(data / "letter.parquet", 0)
    with tempfile.TemporaryDirectory() as folder:
        X.assign(target=y).to_parquet(f"{folder}/labeled.parquet")
        pool.to_parquet(f"{folder}/pool.parquet")
        words = (
            "sweep -q --labeled labeled.parquet --unlabeled pool.parquet --target target --out run"
        )
        words += f" --trials {trials} --backend {backend}" + f" --cpus {cpus}" * (backend == "ray")
        began = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "raysl", *words.split()],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: os.sched_setaffinity(0, range(cpus)),
        )
        summary = json.loads(Path(folder, "run/summary.json").read_text())
    return {"seconds": time.monotonic() - began, "score": summary["search"]["score"]}


def cores(args, results):
    runs = {
        "In process, 1 core": ("local", 1),
        "Ray, 1 core": ("ray", 1),
        "Ray, 2 cores": ("ray", 2),
    }
    for run in runs.values():
        results.ensure(("cores", args.trials, *run), timed, args.data, args.trials, *run)
    found = {name: results.rows["cores", args.trials, *run] for name, run in runs.items()}
    fastest = found["Ray, 2 cores"]["seconds"]
    rows = [
        [name, f"{run['seconds']:.1f}", f"{run['seconds'] / fastest:.2f}", f"{run['score']:.6f}"]
        for name, run in found.items()
    ]
    print_table(["", "seconds", "over that of two cores", "cross-validated accuracy"], rows)


def large_pool(data, rows):
    from raysl.runs.job import read_job
    from raysl.runs.listener import Silent
    from raysl.workflows.sweep.run import sweep_job

    files = {"labeled": "labeled.parquet", "test": "test.parquet", "unlabeled": f"pool-{rows}"}
    with tempfile.TemporaryDirectory() as out:
        flags = {name: str(Path(data, file)) for name, file in files.items()}
        file = Path(__file__).parent.parent / "large-pool-sweep.yaml"
        job = read_job(str(file), flags | {"out": out, "cpus": CPUS})
        summary = sweep_job(job, resume=False, overwrite=False, trust=False, listener=Silent())
    return {"seconds": summary["timings"]["total"], **summary["backend"]}


def memory(args, results):
    rows = []
    for size in args.rows:
        results.ensure(("memory", size), watched, large_pool, args.data, size)
        run = results.rows["memory", size]
        peaks = [round(run[role] / 1e6) for role in ("driver", "worker", "store")]
        counts = run["folds_fanned_out"], run["tasks"]
        rows.append([f"{size:,}", *counts, f"{run['seconds']:.0f}", *peaks])
    peaks = ["driver MB", "largest worker MB", "object store MB"]
    print_table(["pool rows", "folds fanned out", "tasks", "seconds", *peaks], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["replay", "cores", "memory"])
    parser.add_argument("--data", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000])
    parser.add_argument("--results", default="campaigns.jsonl", help="kept, and not measured again")
    args = parser.parse_args()
    {"replay": replay, "cores": cores, "memory": memory}[args.what](args, Measured(args.results))
