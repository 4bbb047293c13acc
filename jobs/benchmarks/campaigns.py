"""`raysl sweep`: its speed beside a serial Optuna loop, its memory, and what a search gains.

    python jobs/benchmarks/campaigns.py speed|tables --data FOLDER_OF_TABLES
    python jobs/benchmarks/campaigns.py memory --data FOLDER_OF_GENERATE_PY

The tables are satimage.parquet and texture.parquet, with the class in the column ``target``.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import optuna
import pyarrow.parquet as pq
from footprint import watched
from measured import Measured, print_table
from optuna.storages.journal import JournalFileBackend

import raysl

FOLDS, PARALLEL, CPUS, FRACTION = 5, 4, 2, 0.05
SPACE = {
    "estimator": ["knn", "tree", "lda"],
    "n_estimators": {"low": 4, "high": 20},
    "max_features": {"low": 0.3, "high": 0.9},
    "max_iter": {"low": 5, "high": 20},
}
TABLES, LABELS, POOL = ("satimage", "texture"), 200, 2000


def read(data, name):
    table = pq.read_table(Path(data, f"{name}.parquet"))
    return table.drop_columns("target"), table["target"].to_numpy()


def command(*arguments):
    """Run ``raysl sweep`` in a new process, and return its trials."""
    with tempfile.TemporaryDirectory() as out:
        program = [sys.executable, "-m", "raysl", "sweep", "-q", "--out", out]
        subprocess.run([*program, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
        storage = optuna.storages.JournalStorage(JournalFileBackend(f"{out}/study.journal"))
        return optuna.load_study(study_name="raysl", storage=storage).trials


def campaign(data, trials):
    space = [f"--space={name}={json.dumps(values)}" for name, values in SPACE.items()]
    began = time.time()
    found = command(
        *("--labeled", Path(data, "satimage.parquet"), "--target", "target", "--method", "cobc"),
        *("--labeled-fraction", FRACTION, "--folds", FOLDS, "--parallel", PARALLEL, *space),
        *("--trials", trials, "--pruner", "none", "--backend", "ray", "--cpus", CPUS),
    )
    ends = [trial.datetime_complete.timestamp() - began for trial in found]
    # Start-up lasts until the first batch has ended. A trial's duration is its folds' time.
    work = sum(trial.duration.total_seconds() for trial in found[PARALLEL:])
    return {
        "seconds": ends[-1],
        "total": time.time() - began,
        "busy": work / (CPUS * (ends[-1] - ends[PARALLEL - 1])),
        "params": [trial.params for trial in found],
        "values": [trial.value for trial in found],
    }


def serial_loop(data, points):
    """What a user of plain Optuna would write, given the same trials."""
    from sklearn.model_selection import cross_validate

    X, y = read(data, "satimage")
    splitter = raysl.SemiSupervisedKFold(FOLDS)
    X, y, cv = splitter.hide_labels(X.to_pandas(), y, labeled_fraction=FRACTION)
    X, folds = X.to_numpy(), {"scores": [], "fold_seconds": []}

    def objective(trial):
        model = raysl.CoBCClassifier(
            trial.suggest_categorical("estimator", SPACE["estimator"]),
            n_estimators=trial.suggest_int("n_estimators", **SPACE["n_estimators"]),
            max_features=trial.suggest_float("max_features", **SPACE["max_features"]),
            max_iter=trial.suggest_int("max_iter", **SPACE["max_iter"]),
            backend="local",
            random_state=0,
        )
        found = cross_validate(model, X, y, cv=cv, scoring="accuracy")
        folds["scores"].append(found["test_score"].tolist())
        folds["fold_seconds"].append((found["fit_time"] + found["score_time"]).tolist())
        return found["test_score"].mean()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize")
    for point in points:
        study.enqueue_trial(point)
    study.optimize(objective, len(points))
    print(json.dumps(folds))


def serial(data, points):
    """In a new process too, so that both sides pay for their imports."""
    code = f"import campaigns; campaigns.serial_loop({str(data)!r}, {points!r})"
    began = time.time()
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent)
    return {"seconds": time.time() - began, **json.loads(output)}


def folds_with_pruning(scores):
    """How many folds each of the same trials would get. A pruned search would try others."""
    from raysl.workflows.sweep.policy import Policy, SweepSettings

    policy, earlier, counts = Policy(None, SweepSettings(), 0), [], []
    for start in range(0, len(scores), PARALLEL):
        bars = policy.bars(earlier, FOLDS)
        for means in np.cumsum(scores[start : start + PARALLEL], axis=1) / range(1, FOLDS + 1):
            counts.append(next((k for k in range(1, FOLDS) if means[k - 1] < bars[k - 1]), FOLDS))
            if counts[-1] == FOLDS:
                steps = dict(enumerate(means))
                earlier.append(optuna.create_trial(value=means[-1], intermediate_values=steps))
    return np.array(counts)


def speed(args, results):
    key = "speed", args.trials
    results.ensure((*key, "none"), campaign, args.data, args.trials)
    ours = results.rows[*key, "none"]
    results.ensure((*key, "serial"), serial, args.data, ours["params"])
    loop = results.rows[*key, "serial"]
    times = f"{ours['seconds']:.1f}", f"{loop['seconds'] / ours['seconds']:.2f}"
    print_table(
        ["", "seconds", "speed-up", "CPUs busy", "seconds with refit, comparisons and report"],
        [
            ["serial Optuna loop", f"{loop['seconds']:.1f}", "1.00", "", ""],
            ["`raysl sweep`", *times, f"{ours['busy']:.1%}", f"{ours['total']:.1f}"],
        ],
    )
    scores, seconds = np.array(loop["scores"]), np.array(loop["fold_seconds"])
    gap = np.abs(scores.mean(axis=1) - ours["values"]).max()
    print(f"Largest difference between the two sides' trial values: {gap:.2g}.\n")
    rows = []
    for name, counts in [
        ("none", np.full(len(scores), FOLDS)),
        ("median", folds_with_pruning(scores)),
    ]:
        work = seconds[np.arange(FOLDS) < counts[:, None]].sum()
        best = scores[counts == FOLDS].mean(axis=1).max()
        rows.append([name, np.sum(counts < FOLDS), counts.sum(), f"{work:.0f}", f"{best:.2%}"])
    print_table(["pruner", "trials pruned", "folds", "seconds of folds", "best accuracy"], rows)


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
    for count in args.rows:
        results.ensure(("memory", count), watched, large_pool, args.data, count)
        run = results.rows["memory", count]
        peaks = [round(run[role] / 1e6) for role in ("driver", "worker", "store")]
        counts = run["folds_fanned_out"], run["tasks"]
        rows.append([f"{count:,}", *counts, f"{run['seconds']:.0f}", *peaks])
    peaks = ["driver MB", "largest worker MB", "object store MB"]
    print_table(["pool rows", "folds fanned out", "tasks", "seconds", *peaks], rows)


def against_defaults(data, name, seed, trials):
    from sklearn.model_selection import train_test_split

    X, y = read(data, name)
    split = {"random_state": seed}
    few, rest = train_test_split(np.arange(len(y)), train_size=LABELS, stratify=y, **split)
    pool, test = train_test_split(rest, train_size=POOL, **split)
    found = raysl.sweep(
        "cobc",
        *(X.take(few), y[few], X.take(pool)),
        test=(X.take(test), y[test]),
        trials=trials,
        random_state=seed,
        backend="local",
    )
    return found.summary["scores"] | {"cv": 1 - found.best_score, "params": found.best_params}


def tables(args, results):
    rows, columns = [], ("cv", "final", "defaults", "labels_only", "baseline")
    for seed, name in itertools.product(range(args.seeds), TABLES):
        key = "tables", args.trials, name, seed
        results.ensure(key, against_defaults, args.data, name, seed, args.trials)
    for name in TABLES:
        for seed in range(args.seeds):
            run = results.rows["tables", args.trials, name, seed]
            errors = (f"{100 * run[column]:.2f}" for column in columns)
            rows.append([name, seed, run["params"]["estimator"], *errors])
    models = "best trial", "defaults", "best trial without the pool", "baseline"
    tested = (f"{model}, test" for model in models)
    print_table(["table", "seed", "members chosen", "best trial, cross-validated", *tested], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("what", choices=["speed", "memory", "tables"])
    parser.add_argument("--data", required=True, type=lambda path: Path(path).resolve())
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000])
    parser.add_argument("--results", default="campaigns.jsonl", help="kept, and not measured again")
    args = parser.parse_args()
    {"speed": speed, "memory": memory, "tables": tables}[args.what](args, Measured(args.results))
