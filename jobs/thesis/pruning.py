"""Fifty trees pruned to ten on eleven UCI tables, beside the thesis's Tables 15.2 and 15.3.

    python jobs/thesis/pruning.py --data FOLDER [--runs 5]

FOLDER holds NAME.parquet for each name below, with the label in `target`. The protocol is that of
section 15.6.1: runs of 10-fold cross-validation, judging members on a bootstrap of the training
rows. Each member votes once a fold, and every criterion chooses from those votes.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn.model_selection import RepeatedStratifiedKFold

from raysl.data.features.encoder import Encoder
from raysl.ensemble.pruning import CRITERIA, Criterion, select
from raysl.learners.trees.learner import TreeLearner
from raysl.workflows.evaluate.statistics import corrected_t_test

MEMBERS, KEPT, FOLDS, DRAWS = 50, 10, 10, 20
TREES = {
    "Bagging (Table 15.2)": TreeLearner(),
    "Random forest (Table 15.3)": TreeLearner("log2", min_samples_leaf=1, laplace=False),
}
COLUMNS = ("one tree", "all 50", "MR", "MIFS", "mRMR", "JMI", "CIFE", "CMIM")
# Test accuracy in percent: Table 15.2's row, then Table 15.3's.
THESIS = {
    "anneal": "98.5 98.7 99.0 98.8 99.2 99.2 98.7 99.0  98.1 99.6 99.6 99.3 99.6 99.5 99.4 99.4",
    "autos": "82.3 84.5 84.3 83.3 85.1 85.7 82.5 84.5  75.9 84.4 83.7 82.2 82.7 83.4 82.3 83.6",
    "wisconsin-breast": (
        "95.0 96.1 96.0 96.1 96.2 96.1 96.1 96.0  94.1 96.5 96.1 96.0 96.1 96.0 96.1 95.9"
    ),
    "bupa": "66.4 73.1 70.7 70.7 69.8 70.7 70.4 70.3  65.2 71.7 69.0 68.8 69.4 68.5 68.7 68.4",
    "german-credit": (
        "71.3 74.7 72.2 73.6 73.2 72.6 73.9 72.5  66.6 75.8 73.7 72.8 74.0 74.8 73.0 73.9"
    ),
    "pima": "74.9 75.8 75.2 75.3 75.2 75.3 75.8 75.3  70.3 76.3 74.6 74.0 74.5 74.4 74.3 74.6",
    "glass": "69.0 73.3 73.0 73.2 73.1 71.7 71.8 72.6  69.7 78.3 76.2 76.1 76.4 76.3 75.8 76.7",
    "heart-cleveland": (
        "77.0 79.9 78.9 81.0 78.8 79.2 81.0 79.8  76.0 81.8 81.1 80.6 80.3 79.8 80.5 80.3"
    ),
    "hepatitis": "79.7 81.4 80.7 80.3 81.3 81.7 80.8 81.3  78.0 83.6 82.2 82.2 83.0 82.1 81.9 82.5",
    "ionosphere": (
        "89.6 92.3 92.5 92.4 92.8 92.7 92.3 92.7  88.4 93.5 92.8 92.4 93.5 93.3 92.8 93.2"
    ),
    "vehicle": "71.9 75.0 75.2 74.7 75.3 75.1 74.3 74.5  70.6 75.8 75.4 74.9 75.1 75.2 74.9 76.5",
}


def accuracies(learner, X, y, train, test, rng):
    """For one fold: each of COLUMNS, then the mean over random choices of ten."""

    def outputs(rows):
        seed = int(rng.integers(2**31))
        return learner.fit(X[rows], y[rows], n_classes=y.max() + 1, seed=seed).predict(X)

    def accuracy(committee):
        return 100 * np.mean(committee[:, test].mean(axis=0).argmax(axis=1) == y[test])

    *bags, judged = rng.choice(train, (MEMBERS + 1, len(train)))
    members = np.array([outputs(bag) for bag in bags])
    votes = members[:, judged].argmax(axis=2)
    kept = [select(votes, y[judged], KEPT, Criterion.of(name))[0] for name in CRITERIA]
    drawn = [accuracy(members[rng.choice(MEMBERS, KEPT, replace=False)]) for _ in range(DRAWS)]
    committees = [outputs(train)[None], members, *(members[chosen] for chosen in kept)]
    return [*map(accuracy, committees), np.mean(drawn)]


def cross_validate(path, learner, runs):
    table = pq.read_table(path)
    y = np.unique(table["target"].to_pylist(), return_inverse=True)[1]
    table, rng = table.drop_columns("target"), np.random.default_rng(0)
    for train, test in RepeatedStratifiedKFold(
        n_splits=FOLDS, n_repeats=runs, random_state=0
    ).split(y, y):
        X = Encoder.fit(table.take(train), "auto").transform(table)
        yield accuracies(learner, X, y, train, test, rng)


def print_row(name, ours, published, marks):
    cells = [f"{a:.1f}{mark} ({b:.1f})" for a, b, mark in zip(ours, published, marks, strict=False)]
    print("|", " | ".join([name, *cells, f"{ours[-1]:.1f}"]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    thesis = np.array([row.split() for row in THESIS.values()], float).reshape(len(THESIS), 2, -1)
    for number, (title, learner) in enumerate(TREES.items()):
        print(f"### {title}\n\n| data |", " | ".join(COLUMNS), "| random 10 |\n|" + " --- |" * 10)
        means = []
        for name, published in zip(THESIS, thesis[:, number], strict=True):
            path = options.data / f"{name}.parquet"
            folds = np.array(list(cross_validate(path, learner, options.runs))).T
            tests = [corrected_t_test(errors, folds[0], 1 / (FOLDS - 1)) for errors in folds]
            means.append(folds.mean(axis=1))
            print_row(name, means[-1], published, ["•" * (t.outcome == "win") for t in tests])
        print_row("**mean**", np.mean(means, axis=0), thesis[:, number].mean(axis=0), [""] * 8)
        print()


if __name__ == "__main__":
    main()
