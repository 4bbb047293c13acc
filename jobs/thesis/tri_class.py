"""What tri-class co-training gains over its start on three views of the UCI Multiple Features.

    python jobs/thesis/tri_class.py --data FOLDER [--runs 5] [--labeled 0.1]

FOLDER holds mfeat.parquet. As in section 12.5.1 of the thesis, this is runs of 8-fold
cross-validation with C = 32; the digits stand in for its facial expressions.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

import raysl
from raysl.workflows.evaluate.statistics import corrected_t_test

FOLDS = 8
VIEWS = [["pix_*"], ["kar_*"], ["fou_*"]]
ROUNDS = {"growth": 30, "pool_size": 300}  # a round: 3 rows of each class of a pair, 24 of neither
METHODS = {
    "start (labels only)": {"max_iter": 0},
    "self-training": {"self_training": True},
    "co-training": {},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--labeled", type=float, default=0.1, help="share of the training rows")
    options = parser.parse_args()
    table = pq.read_table(options.data / "mfeat.parquet")
    y, X = np.array(table["target"].to_pylist()), table.drop_columns("target")
    errors = {name: [] for name in [*METHODS, "all rows labeled"]}
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=options.runs, random_state=0)
    for seed, (train, test) in enumerate(folds.split(y, y)):
        known, pool = train_test_split(
            train, train_size=options.labeled, stratify=y[train], random_state=seed
        )
        for name, found in errors.items():
            params = METHODS.get(name, {}) | ROUNDS | {"random_state": seed, "backend": "local"}
            rows, unlabeled = (known, X.take(pool)) if name in METHODS else (train, None)
            model = raysl.TriClassCoTrainingClassifier(VIEWS, **params)
            model.fit(X.take(rows), y[rows], unlabeled)
            found.append(100 * (1 - model.score(X.take(test), y[test])))
        print(f"fold {seed}:", *(f"{found[-1]:.1f}" for found in errors.values()), file=sys.stderr)
    start = np.array(errors["start (labels only)"])
    print("| | test error % (s.d.) | gain over the start | 95% interval | p |\n|" + " --- |" * 5)
    for number, (name, found) in enumerate(errors.items()):
        t = corrected_t_test(-np.array(found), -start, 1 / (FOLDS - 1))
        gain = f"{t.gain:.2f} | {t.interval[0]:.2f} to {t.interval[1]:.2f} | {t.p:.2g}"
        spread = f"{np.mean(found):.2f} ({np.std(found, ddof=1):.2f})"
        print(f"| {name} | {spread} | {gain if number else '| |'} |")


if __name__ == "__main__":
    main()
