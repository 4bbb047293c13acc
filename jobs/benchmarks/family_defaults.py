"""The test error of each committee method's defaults, without the pool and with it.

    python jobs/benchmarks/family_defaults.py --data TABLES --cache defaults.jsonl

The tables and splits are those of peers.py. Methods that take views split the columns at random.
"""

import argparse
import warnings

import numpy as np
import peers
from measured import Measured, print_table

from raysl.methods.registry import find

METHODS = [
    "self-training", "tri-training", "co-forest", "democratic", "assemble", "semiboost",
    "diverse-linear", "co-training", "co-em", "oltv", "coreg",
]  # fmt: skip
SPLITS = 3


def measure(folder, method, name, seed):
    X, y, pool, X_test, y_test = peers.split(folder, name, seed)
    task = "regression" if name in peers.REGRESSION else "classification"
    model = find(method, task)(backend="local", random_state=seed)
    errors = [
        peers.error_of(name, model.fit(X, y, rows).predict(X_test), y_test) for rows in (None, pool)
    ]
    return {"errors": errors}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--cache", required=True)
    args = parser.parse_args()
    results, rows = Measured(args.cache), []
    warnings.simplefilter("ignore")
    for method in METHODS:
        tables, digits = peers.tables_of(method), 3 if method == "coreg" else 1
        for key in [(method, name, seed) for name in tables for seed in range(SPLITS)]:
            results.ensure(key, measure, args.data, *key)
        errors = [[row["errors"] for row in results.under(method, name)] for name in tables]
        before, after = np.mean(errors, axis=1).T
        change = after - before
        ends = [f"{change[at]:+.{digits}f} ({tables[at]})" for at in np.argsort(change)[[0, -1]]]
        means = [f"{each.mean():.{digits}f}" for each in (before, after)]
        rows.append([method, *means, f"{(change < 0).sum()} / {(change > 0).sum()}", *ends])
    header = ["method", "labels only", "with the pool", "tables better / worse", "best", "worst"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
