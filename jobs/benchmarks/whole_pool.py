"""What `auto` gains from a whole pool, with 100 labels and default settings.

    python jobs/benchmarks/whole_pool.py --data LARGE TABLES --cache pool.jsonl --run auto no-pool

The first 5,000 shuffled rows (at most a quarter) are the test rows, and the rest are the pool.
Each draw labels max(100, 4 * classes) rows of the pool.
Each fit adds a line to the cache and is never repeated.
"""

import argparse
import time
import warnings
from functools import lru_cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from measured import Measured, print_table

import raysl

MEDIA = ("banking77", "mnist", "newsgroups20", "sms_spam")
RUNS = {
    "no-pool": {"max_iter": 0},
    "5000": {"pool_size": 5_000},
    "20000": {"pool_size": 20_000},
    "auto": {},
    "pixels": {"preprocess": {"image_shape": (28, 28)}},
    "minilm": {"preprocess": {"embed": "sentence-transformers/all-MiniLM-L6-v2"}},
}


@lru_cache(1)
def load(path):
    """The pool and the test rows, each as features and targets."""
    X = pd.read_parquet(path)
    y = X.pop("target").to_numpy()
    test, pool = np.split(np.random.default_rng(0).permutation(len(y)), [min(5_000, len(y) // 4)])
    return X.iloc[pool], y[pool], X.iloc[test], y[test]


def draw_labels(y, draw):
    """The pool's labeled rows: from each class its share, and at least two."""
    order = np.random.default_rng(draw).permutation(len(y))
    if y.dtype.kind == "f":
        return order[:100]
    _, codes, counts = np.unique(y[order], return_inverse=True, return_counts=True)
    quotas = np.round(max(100, 4 * len(counts)) * counts / len(y)).astype(int).clip(2)
    return np.concatenate([order[codes == code][:quota] for code, quota in enumerate(quotas)])


def measure(path, draw, run):
    pool, y, X_test, y_test = load(path)
    labeled, regression = draw_labels(y, draw), y.dtype.kind == "f"
    kind = raysl.AutoCommitteeRegressor if regression else raysl.AutoCommitteeClassifier
    began = time.process_time()
    params = dict(RUNS[run])
    if "preprocess" in params:
        params["preprocess"] = raysl.Features(**params["preprocess"])
    model = kind(backend="local", random_state=draw, **params)
    model.fit(pool.iloc[labeled], y[labeled], pool)
    seconds, predictions = time.process_time() - began, model.predict(X_test)
    error = (
        np.sqrt(np.mean((predictions - y_test) ** 2))
        if regression
        else 100 * np.mean(predictions != y_test)
    )
    return {"error": float(error), "seconds": seconds, "uses_pool": model.selection_["uses_pool"]}


def report(results, runs, needed):
    """A row for each table that has the runs ``needed``, over the draws that its runs share."""
    rows = []
    for table in sorted({key[0] for key in results.rows}):
        frame = pd.DataFrame(
            row | {"draw": row["key"][1], "run": row["key"][2]} for row in results.under(table)
        )
        errors = (
            frame[frame.run.isin(runs)].pivot(index="draw", columns="run", values="error").dropna()
        )
        if needed(table, set(errors)):
            shown = {
                run: f"{m:,.0f}" if m > 999 else f"{m:.3g}" for run, m in errors.mean().items()
            }
            auto = frame[(frame.run == "auto") & frame.draw.isin(errors.index)]
            last = auto.uses_pool.sum(), f"{auto.seconds.mean():.0f}"
            rows.append([table, len(errors), *(shown.get(run, "") for run in runs), *last])
    print_table(["error % or RMSE", "draws", *runs, "used the pool", "CPU s"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", type=Path, required=True, help="folders of tables")
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--run", nargs="*", default=[], choices=RUNS)
    parser.add_argument("--tables", nargs="*", help="by default all")
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [
        path
        for folder in args.data
        for path in sorted(folder.glob("*.parquet"))
        if path.stem in (args.tables or [path.stem])
    ]
    results = Measured(args.cache)
    for draw, path, run in product(range(args.draws), paths, args.run):
        results.ensure((path.stem, draw, run), measure, path, draw, run)
    report(results, ["no-pool", "auto"], lambda _, runs: "no-pool" in runs)
    report(results, ["no-pool", "5000", "20000", "auto"], lambda _, runs: "5000" in runs)
    report(results, ["auto", "pixels", "minilm"], lambda name, _: name in MEDIA)


if __name__ == "__main__":
    main()
