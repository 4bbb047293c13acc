"""Each method beside sslearn, LAMDA-SSL and mvlearn, with the same members and splits.

    PEERS/bin/python jobs/benchmarks/peers.py --data TABLES --cache p.jsonl --run peers same ...

"same" gives raysl the very scikit-learn estimators that the peer gets, and "built-in" its own
members of the same kind. The time is one thread's CPU time to fit and predict.
"""

import argparse
import time
import warnings
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import peer_models
from measured import Measured, print_table
from threadpoolctl import threadpool_limits

BINARY = ["adult", "german-credit", "ionosphere", "pima", "wisconsin-breast"]
MANY_CLASSES = ["letter", "mfeat", "satimage", "texture", "vehicle"]
REGRESSION = ["abalone", "california-housing", "concrete", "house8L", "kin8nm"]
ROWS = 1_500  # of a table at most: 30% to test, and 10% of the others labeled
# Ten splits of each table, or fewer where the peer is slow.
SPLITS = {"democratic": 1, "co-training": 3, "assemble": 3, "semiboost": 3}
SPLITS |= {"coreg": 1, "coreg on views": 1}
LIBRARIES = {
    "sslearn": peer_models.sslearn,
    "LAMDA-SSL": peer_models.lamda_ssl,
    "mvlearn": peer_models.mvlearn,
    "same": partial(peer_models.ours, built_in=False),
    "built-in": partial(peer_models.ours, built_in=True),
}


@cache
def read(folder, name):
    table = pd.read_parquet(Path(folder, f"{name}.parquet"))
    y = table.pop("target").to_numpy()
    table = table.filter(like="kar_") if name == "mfeat" else table
    X = pd.get_dummies(table).to_numpy(float, na_value=np.nan)
    X = np.where(np.isnan(X), np.nanmean(X, axis=0), X)
    return X, (y - y.mean()) / y.std() if name in REGRESSION else np.unique_inverse(y)[1]


def split(folder, name, seed):
    """Labeled rows (stratified), their labels, the pool, test rows and theirs, standardised."""
    X, y = read(folder, name)
    rows = np.random.default_rng(seed).permutation(len(y))[:ROWS]
    test, train = np.split(rows, [round(0.3 * len(rows))])
    groups = np.zeros(len(train)) if name in REGRESSION else y[train]
    known = np.zeros(len(train), bool)
    for group in np.unique(groups):
        known[np.flatnonzero(groups == group)[::10]] = True
    spread = X[train].std(axis=0)
    X = (X - X[train].mean(axis=0)) / np.where(spread > 0, spread, 1)
    return X[train[known]], y[train[known]], X[train[~known]], X[test], y[test]


def measure(folder, method, side, name, seed):
    X, y, pool, X_test, y_test = split(folder, name, seed)
    np.random.seed(seed)  # most peers draw from the global stream
    began = time.process_time()
    try:
        predicted = LIBRARIES[side](method, X, y, pool, seed)(X_test)
    except Exception as error:
        if side in ("same", "built-in"):
            raise
        return {"failure": repr(error)}
    seconds = time.process_time() - began
    return {"seconds": seconds, "error": error_of(name, predicted, y_test)}


def error_of(name, predicted, truth):
    """RMSE in standard deviations of the target, or the percentage of wrong classes."""
    if name in REGRESSION:
        return float(np.sqrt(np.mean((predicted - truth) ** 2)))
    return 100 * float(np.mean(predicted != truth))


def tables_of(method, peer=""):
    if method.startswith("coreg"):
        return REGRESSION
    return BINARY if peer.endswith("(2)") else BINARY + MANY_CLASSES


def run(results, folder, method, sides):
    """The sides, each with its tables, take turns, since the machine's speed drifts."""
    splits = product(tables_of(method), range(SPLITS.get(method, 10)), sides)
    keys = [(method, side, name, seed) for name, seed, side in splits if name in sides[side]]
    missing = [key for key in keys if key not in results.rows]
    for key in {key[1]: key for key in missing}.values():
        measure(folder, *key)  # imports and compiles
    with threadpool_limits(1):
        for key in missing:
            results.ensure(key, measure, folder, *key)


def compare(results, method, peer):
    """One line of the table, over the splits that the peer finished."""
    library, digits = peer.split()[0], 3 if method.startswith("coreg") else 2
    runs = [row for row in results.under(method, library) if row["key"][3] < SPLITS.get(method, 10)]
    done = [row for row in runs if "failure" not in row]
    line = [method, library, len(tables_of(method, peer)), f"{len(done)} of {len(runs)}"]
    errors, seconds = [], []
    for side in (library, "same", "built-in"):
        rows = [results.rows.get((method, side, *row["key"][2:])) for row in done]
        complete = rows and None not in rows
        errors.append(np.array([row["error"] for row in rows]) if complete else np.full(1, np.nan))
        seconds.append(np.mean([row["seconds"] for row in rows]) if complete else np.nan)
    gaps = errors[1] - errors[0]
    gap = f"{gaps.mean():+.{digits}f} ± {gaps.std() / np.sqrt(len(gaps)):.{digits}f}"
    line += [f"{each.mean():.{digits}f}" for each in errors]
    return [*line, gap, *(f"{1000 * each:,.0f}" for each in seconds)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--cache", required=True)
    parser.add_argument("--run", nargs="*", choices=["peers", "same", "built-in"], default=[])
    parser.add_argument("--methods", nargs="+", default=list(peer_models.PEERS))
    args = parser.parse_args()
    results = Measured(args.cache)
    warnings.simplefilter("ignore")
    pairs = [(method, peer) for method in args.methods for peer in peer_models.PEERS[method]]
    for method in args.methods:
        peers = peer_models.PEERS[method] if "peers" in args.run else []
        sides = [*peers, *(side for side in args.run if side != "peers")]
        run(
            results, args.data, method, {side.split()[0]: tables_of(method, side) for side in sides}
        )
    header = ["method", "peer", "tables", "splits", "error: peer", "same", "built-in"]
    header += ["same less peer", "CPU ms: peer", "same", "built-in"]
    print_table(header, [compare(results, *pair) for pair in pairs])


if __name__ == "__main__":
    main()
