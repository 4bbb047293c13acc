"""Saved promises over simulated draws beside MAPIE's sets, the time of one row, and reasons.

    python jobs/benchmarks/promises.py --data LARGE TABLES [--mapie PEERS/bin/python]

Each table's model is `auto` with 300 labels and no pool. The table's other rows, at most 10,000,
stand for the world, and each draw checks 500 of them, with replacement.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from measured import cpu_seconds, print_table
from sklearn.datasets import load_digits

import raysl

DRAWS, LABELS, CHECKED, COVERAGE = 200, 300, 500, 0.95
PRECISIONS = {"satimage": 0.95, "letter": 0.9, "adult": 0.9, "banking77": 0.8}
MAPIE = """
import sys, warnings, numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
warnings.simplefilter("ignore")
given = np.load(sys.argv[1])
outputs, y = given["outputs"], given["y"]
class Fitted(ClassifierMixin, BaseEstimator):
    def fit(self, X, y): return self
    def predict_proba(self, X): return X
    def predict(self, X): return X.argmax(axis=1)
model, found = Fitted(), []
model.classes_ = np.arange(outputs.shape[1])
for rows in given["draws"]:
    sets = SplitConformalClassifier(model, float(sys.argv[2]), "lac", prefit=True)
    sets = sets.conformalize(outputs[rows], y[rows]).predict_set(outputs)[1][:, :, 0]
    found.append([sets[np.arange(len(y)), y].mean(), sets.sum(axis=1).mean()])
print(*np.mean(found, axis=0))
"""


def table(folders, name):
    X = pd.read_parquet(next(path for f in folders for path in f.glob(f"{name}.parquet")))
    X = X.sample(frac=1, random_state=0)[: LABELS + 10_000]
    return X, X.pop("target").to_numpy()


def draws_of(args, name):
    from raysl.methods.deciding.promising import CheckedRows, coded, rule_of

    X, labels = table(args.data, name)
    fitted = raysl.AutoCommitteeClassifier(random_state=0).fit(X[:LABELS], labels[:LABELS])
    X, labels = X[LABELS:], labels[LABELS:]
    is_known = np.isin(labels, fitted.classes_)  # MAPIE refuses other classes
    X, y = X[is_known], coded(labels[is_known].tolist(), fitted._model)[0]
    encoded, outputs = fitted._encoded(X), fitted.predict_proba(X)
    draws, found = np.random.default_rng(0).integers(len(y), size=(DRAWS, CHECKED)), []
    for rows in draws:
        checked = CheckedRows(fitted._model, encoded[rows], y[rows], 0, True, [])
        rule = rule_of(checked, PRECISIONS[name], None, COVERAGE)
        accepted, sets = rule.acceptance(outputs), rule.sets(outputs)
        fails = accepted.any() and (outputs.argmax(axis=1) == y)[accepted].mean() < PRECISIONS[name]
        found.append(
            [fails, accepted.mean(), sets[np.arange(len(y)), y].mean(), sets.sum(1).mean()]
        )
    fails, share, covered, size = np.mean(found, axis=0)
    row = [name, PRECISIONS[name], f"{fails:.1%}", f"{share:.0%}", f"{covered:.1%}", f"{size:.2f}"]
    if not args.mapie:
        return [*row, "", ""]
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, outputs=outputs, y=y, draws=draws)
        words = subprocess.check_output([args.mapie, "-c", MAPIE, file.name, str(COVERAGE)]).split()
    return [*row, f"{float(words[0]):.1%}", f"{float(words[1]):.2f}"]


def planted(args, name):
    """The class is replaced by one that a further word or column decides."""
    X, rng = table(args.data, name)[0][: LABELS + 1_000], np.random.default_rng(0)
    y = rng.integers(3, size=len(X))
    if "text" in X:
        marks = np.array(["zebra", "walrus", "ostrich"])[y]
        X = X.assign(text=[f"{mark} {text}" for mark, text in zip(marks, X["text"], strict=True)])
    else:
        X, marks = X.assign(planted=y + rng.random(len(y))), ["planted"] * len(y)
    fitted = raysl.AutoCommitteeClassifier(random_state=0).fit(X[:LABELS], y[:LABELS])
    fitted.explain(X[:2])
    began = time.process_time()
    reasons = fitted.explain(X[LABELS:])["reasons"].to_pylist()
    seconds = time.process_time() - began
    share = np.mean([mark in each for mark, each in zip(marks[LABELS:], reasons, strict=True)])
    return [name, f"{fitted.score(X[LABELS:], y[LABELS:]):.1%}", f"{share:.1%}", f"{seconds:.1f}"]


def one_row():
    X, y = load_digits(return_X_y=True, as_frame=True)
    fitted = raysl.AutoCommitteeClassifier(random_state=0).fit(X[:135], y[:135], X[135:1_350])
    model = fitted.calibrate(X[1_350:], y[1_350:], precision=0.9, coverage=0.95)
    forms = {"a dict": X.iloc[0].to_dict(), "an array": X[:1].to_numpy(), "a data frame": X[:1]}

    def milliseconds(call, row):
        return f"{cpu_seconds(lambda: [call(row) for _ in range(1_000)]):.2f}"

    calls = model.predict, model.accepts, model.predict_set
    return [[name, *(milliseconds(call, row) for call in calls)] for name, row in forms.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", type=Path, required=True)
    parser.add_argument("--mapie", help="a Python that has MAPIE")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    header = ["table", "precision", "draws that fail it", "accepted", "covered", "set size"]
    rows = [draws_of(args, name) for name in PRECISIONS]
    print_table([*header, "MAPIE: covered", "MAPIE: set size"], rows)
    rows = [planted(args, name) for name in ("adult", "mnist", "banking77", "newsgroups20")]
    print_table(["table", "accuracy", "planted among the reasons", "CPU s for 1,000 rows"], rows)
    print_table(
        ["milliseconds for one row as", "`predict`", "`accepts`", "`predict_set`"], one_row()
    )


if __name__ == "__main__":
    main()
