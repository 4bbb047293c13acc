"""CoBC and its active variants on the UCI Multiple Features digits, beside the thesis's tables.

    python jobs/thesis/cobc.py --data FOLDER [--runs 4] [--tables 9 10]

FOLDER holds mfeat.parquet: columns pix_*, kar_*, fac_* and fou_*, and `target`. The protocol is
that of sections 9.4.1 and 10.5.1: runs of stratified 10-fold cross-validation, a view at a time.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
from common import header, line
from sklearn.model_selection import StratifiedKFold, train_test_split

import raysl

VIEWS = ("pix", "kar", "fac", "fou")
POOL_SIZES = {"knn": 300, "tree": 100}
# Test error in percent, by member and row: Tables 9.1, 9.3(c), 10.2 and 10.4.
THESIS = {
    "knn": {
        "10% labeled": (6.79, 12.20, 7.85, 29.61),
        "CoBC": (4.47, 8.00, 5.59, 26.25),
        "QBC": (5.24, 11.89, 6.86, 28.90),
        "QBC-then-CoBC": (3.38, 7.20, 4.88, 25.05),
        "QBC-with-CoBC": (3.40, 6.69, 4.78, 25.48),
    },
    "tree": {
        "10% labeled": (16.69, 21.30, 15.71, 29.29),
        "CoBC": (13.18, 15.10, 14.24, 25.65),
        "QBC": (13.48, 19.13, 12.26, 28.30),
        "QBC-then-CoBC": (11.04, 14.71, 11.95, 25.10),
        "QBC-with-CoBC": (9.11, 13.45, 10.11, 24.38),
    },
}
ROWS = {"9": ("10% labeled", "CoBC"), "10": ("QBC", "QBC-then-CoBC", "QBC-with-CoBC")}


@dataclass
class Split:
    seed: int
    X: np.ndarray
    y: np.ndarray
    pool: np.ndarray
    hidden: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def splits(data: Path, view: str, runs: int, labeled: float = 0.1) -> Iterator[Split]:
    table = pq.read_table(data / "mfeat.parquet")
    X = np.column_stack([table[n] for n in table.column_names if n.startswith(f"{view}_")])
    y = np.array(table["target"].to_pylist()).astype(int)
    for run in range(runs):
        folds = StratifiedKFold(10, shuffle=True, random_state=run).split(X, y)
        for fold, (train, test) in enumerate(folds):
            seed = 10 * run + fold
            known, pool = train_test_split(
                train, train_size=labeled, stratify=y[train], random_state=seed
            )
            yield Split(seed, X[known], y[known], X[pool], y[pool], X[test], y[test])


def mean_error(fit: Callable[[Split], Any], cases: Iterator[Split]) -> float:
    return float(np.mean([100 * (1 - fit(s).score(s.X_test, s.y_test)) for s in cases]))


def fitter(member: str, row: str) -> Callable[[Split], Any]:
    # Nine rounds of one row a class and member take the labels from 10% to 60% of the training
    # rows, and nine rounds of ten queries take them from 5% to 10%.
    rounds = {"pool_size": POOL_SIZES[member], "growth": 10}

    def fit(split: Split) -> Any:
        common = {"estimator": member, "random_state": split.seed, "backend": "local"}
        if not row.startswith("QBC"):
            model = raysl.CoBCClassifier(max_iter=9 * (row == "CoBC"), **rounds, **common)
            return model.fit(split.X, split.y, split.pool)
        cobc = row.split("-")[1] if "-" in row else None
        return raysl.QBCClassifier(
            strategy="least-confidence",
            max_iter=9,
            n_queries=10,
            pool_size=POOL_SIZES[member],
            cobc=cobc,
            cobc_params=rounds | {"max_iter": 1 if cobc == "with" else 9},
            **common,
        ).fit(split.X, split.y, split.pool, oracle=split.hidden.__getitem__)

    return fit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--tables", nargs="+", choices=ROWS, default=list(ROWS), help="chapters")
    options = parser.parse_args()
    for chapter in options.tables:
        header({"9": "Tables 9.1 and 9.3(c)", "10": "Tables 10.2 and 10.4"}[chapter], *VIEWS)
        for member in THESIS:
            for row in ROWS[chapter]:
                cells = []
                for view, published in zip(VIEWS, THESIS[member][row], strict=True):
                    cases = splits(
                        options.data, view, options.runs, 0.1 if chapter == "9" else 0.05
                    )
                    cells.append(f"{mean_error(fitter(member, row), cases):.2f} ({published:.2f})")
                line(f"{'1-NN' if member == 'knn' else 'trees'}, {row}", *cells)


if __name__ == "__main__":
    main()
