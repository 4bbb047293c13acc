"""CoBC, Co-Forest and Tri-Training beside sslearn, with 1,000 labels and large pools.

    PEERS/bin/python jobs/benchmarks/large_pools.py --cache large.jsonl --run sslearn
    python jobs/benchmarks/large_pools.py --cache large.jsonl --run matched defaults

Both sides get the same arrays in memory and one thread, and only `fit` is timed, after a small
fit to warm up. Matched members are unpruned entropy trees, each grown by that side's own code.
"""

import argparse
import warnings
from functools import cache
from statistics import mean, median

import generate
import numpy as np
from measured import Measured, cpu_seconds, print_table
from sklearn.ensemble import BaggingClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

METHODS = ["cobc", "tri-training", "co-forest"]
SIDES = {"sslearn": "sslearn", "matched": "raysl, matched", "defaults": "raysl, defaults"}
LABELS = 1_000
TRIES = 5  # features tried at a split of a random tree: log2(20) + 1, as in the Co-Forest paper


@cache
def arrays(count, seed):
    table = generate.rows(count, seed)
    X = np.column_stack([table[name].to_numpy() for name in generate.FEATURES])
    return X, table["label"].to_numpy()


class CountingTree(DecisionTreeClassifier):
    """Counts the pool rows that sslearn scores, since it keeps no history."""

    rows = 0

    def _validate_X_predict(self, X, check_input):
        CountingTree.rows += len(X) * (len(X) != LABELS)
        return super()._validate_X_predict(X, check_input)


def run_sslearn(method, pool_rows, seed):
    from sslearn import wrapper

    np.random.seed(seed)  # its Co-Forest draws bags from the global stream
    tree = CountingTree(criterion="entropy")
    if method == "cobc":
        committee = BaggingClassifier(tree, 10, max_features=0.5, bootstrap=False)
        model = wrapper.CoTrainingByCommittee(committee, 10, poolsize=100, random_state=seed)
    elif method == "co-forest":
        model = wrapper.CoForest(tree.set_params(max_features=TRIES), 6, random_state=seed)
    else:
        model = wrapper.TriTraining(tree, random_state=seed)
    (X, y), (pool, _) = arrays(LABELS, 1), arrays(pool_rows, 3)
    CountingTree.rows = 0
    seconds = cpu_seconds(model.fit, np.vstack([X, pool]), np.append(y, np.full(pool_rows, -1)))
    # CoBC's ten trees score the same rows and share their picks; Tri-Training's score in pairs.
    scored = CountingTree.rows // {"cobc": 10, "co-forest": 1, "tri-training": 2}[method]
    trees = model.ensemble_estimator.estimators_[:1] if method == "cobc" else model.h_
    accepted = sum(max(int(tree.tree_.n_node_samples[0]) - LABELS, 0) for tree in trees)
    return {"seconds": seconds, "error": error(model), "scored": scored, "accepted": accepted}


def run_raysl(method, pool_rows, seed, matched):
    from raysl.learners.trees.learner import TreeLearner
    from raysl.methods.registry import find

    params = {}
    if matched:
        tries = TRIES if method == "co-forest" else None
        params = {"estimator": TreeLearner(tries, min_samples_leaf=1, laplace=False)}
        if method == "cobc":  # sslearn accepts about 100 rows a round
            params |= {"n_estimators": 10, "max_iter": 10, "growth": 10, "pool_size": 100}
        elif method == "co-forest":
            params |= {"n_estimators": 6, "threshold": 0.75}
    model = find(method, "classification")(backend="local", random_state=seed, **params)
    seconds = cpu_seconds(model.fit, *arrays(LABELS, 1), arrays(pool_rows, 3)[0])
    scored = sum(record["rows_scored"] for record in model.history_)
    accepted = len(model.pseudo_labels_)
    return {"seconds": seconds, "error": error(model), "scored": scored, "accepted": accepted}


def run(side, method, pool_rows, seed):
    if side == "sslearn":
        return run_sslearn(method, pool_rows, seed)
    return run_raysl(method, pool_rows, seed, matched=side == "matched")


def error(model):
    X, y = arrays(10_000, 2)
    return 100 * float(np.mean(model.predict(X) != y))


def report(results, sizes):
    rows = []
    for method in METHODS:
        for size in sizes:
            peer = [row["seconds"] for row in results.under(method, size, "sslearn")]
            for side, name in SIDES.items():
                if runs := results.under(method, size, side):
                    seconds = median(row["seconds"] for row in runs)
                    counts = [median(row[key] for row in runs) for key in ("scored", "accepted")]
                    less = f"{median(peer) / seconds:,.0f}" if peer and side != "sslearn" else ""
                    rows.append(
                        [method, f"{size:,}", name, len(runs), f"{seconds:.2f}", less]
                        + [f"{mean(row['error'] for row in runs):.1f}"]
                        + [f"{count:,.0f}" for count in counts]
                    )
    header = ["method", "pool", "side", "runs", "CPU s", "times less", "error %"]
    print_table([*header, "rows scored", "pseudo-labels"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cache", required=True)
    parser.add_argument("--run", nargs="*", choices=SIDES, default=[])
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    results = Measured(args.cache)
    warnings.simplefilter("ignore")
    for side in args.run:
        for method in METHODS:
            run(side, method, 2_000, 0)
        for size in args.rows:
            for method in METHODS:
                for seed in range(args.repeats):
                    with threadpool_limits(1):
                        results.ensure((method, size, side, seed), run, side, method, size, seed)
    report(results, args.rows)


if __name__ == "__main__":
    main()
