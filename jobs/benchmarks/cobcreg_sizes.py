"""What CoBCRegressor's pool_size and growth, and a pool ten times larger, do on real tables.

    python jobs/benchmarks/cobcreg_sizes.py --data TABLES [--run sizes pools]

Every error is the test RMSE as a fraction of that of the same committee without the pool,
averaged over the splits.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn.metrics import root_mean_squared_error as rmse

import raysl

TABLES = ["abalone", "california-housing", "concrete", "diamonds", "house8L", "kin8nm"]
SIZES = [(50, 1), (50, 4), (200, 1), (200, 4), (200, 16), (1000, 1), (1000, 4)]
POOL_ROWS = 20_000


def measure(folder, name, labels, splits, share=1, **params):
    """Means of the relative error, pool rows, rows scored, pseudo-labels and CPU seconds."""
    table = pq.read_table(Path(folder, f"{name}.parquet"))
    X, y = table.drop_columns("target"), table["target"].to_numpy()
    results = []
    for seed in range(splits):
        order = np.random.default_rng(seed).permutation(len(y))
        held = min(2000, len(y) * 3 // 10)
        test, labeled, pool = np.split(order, [held, held + labels])
        pool = pool[: min(len(pool), POOL_ROWS) // share]
        errors = []
        for settings in ({"max_iter": 0}, params):
            model = raysl.CoBCRegressor(**settings, backend="local", random_state=seed)
            began = time.process_time()
            model.fit(X.take(labeled), y[labeled], unlabeled=X.take(pool))
            seconds = time.process_time() - began
            errors.append(rmse(y[test], model.predict(X.take(test))))
        scored = sum(record["rows_scored"] for record in model.history_)
        counts = len(pool), scored, len(model.pseudo_labels_)
        results.append((errors[1] / errors[0], *counts, seconds))
    return np.mean(results, axis=0)


def sizes(args):
    print(f"| pool_size | growth | {' | '.join(TABLES)} | mean | pseudo-labels | CPU s |")
    print("| --- " * (len(TABLES) + 5) + "|")
    for pool_size, growth in SIZES:
        params = {"pool_size": pool_size, "growth": growth}
        rows = np.array([measure(args.data, t, args.labels, args.splits, **params) for t in TABLES])
        error, _, _, accepted, seconds = rows.mean(axis=0)
        errors = " | ".join(f"{value:.3f}" for value in (*rows[:, 0], error))
        print(f"| {pool_size} | {growth} | {errors} | {accepted:.0f} | {seconds:.1f} |", flush=True)
    print()


def pools(args):
    print("| table | pool rows | error | rows scored | pseudo-labels |\n" + "| --- " * 5 + "|")
    errors = []
    for name in TABLES:
        pair = np.array([measure(args.data, name, args.labels, args.splits, s) for s in (10, 1)])
        errors.append(pair[:, 0])
        cells = [
            " > ".join(format(value, style) for value in pair[:, column])
            for column, style in [(1, ",.0f"), (0, ".3f"), (2, ",.0f"), (3, ",.0f")]
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("| mean | | {:.3f} > {:.3f} | | |".format(*np.mean(errors, axis=0)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--run", nargs="+", choices=["sizes", "pools"], default=["sizes", "pools"])
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--splits", type=int, default=3)
    args = parser.parse_args()
    for part in args.run:
        {"sizes": sizes, "pools": pools}[part](args)
