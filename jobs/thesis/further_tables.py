"""Tables 9.2, 9.4, 10.3 and 10.5: CoBC and its relatives on ionosphere, COIL-20 and texture.

python jobs/thesis/further_tables.py --data TABLES LARGE [--runs 4] [--only ionosphere]
"""

import argparse
import math
import warnings

import numpy as np
from common import folds, header, labeled_part, line, view

import raysl

SETS = {
    "ionosphere": ("ionosphere", ""),
    "COIL intensities": ("coil20", "intensities"),
    "COIL orientations": ("coil20", "orientations"),
    "texture": ("texture", ""),
}
METHODS = ["start", "CoBC", "QBC", "QBC-then-CoBC", "QBC-with-CoBC", "self-training", "Co-Forest"]
# Test errors, by data set and method in the orders above.
NEIGHBOURS = """16.45 13.31 19.30 14.45 14.31 17.10 18.80, 14.90 12.07 11.83 9.83 11.55 15.09 14.14,
    8.27 3.46 3.60 1.53 2.85 4.45 5.02, 10.03 8.03 7.92 6.26 6.87 9.87 7.82"""
TREES = """11.69 14.03 8.69 11.75 16.25 16.46 10.54, 20.44 18.84 17.37 16.50 19.76 20.87 19.24,
    16.69 15.11 11.10 10.32 12.89 25.04 15.04, 18.55 18.60 15.96 15.48 17.64 21.60 17.89"""


def model_for(method, member, rows, n_classes):
    """CoBC labels half of the training rows, one a class and member in a round, and QBC a tenth."""
    size, rounds = 300 if member == "knn" else 100, math.ceil(rows / 20 / n_classes)
    growing = {"pool_size": size, "growth": n_classes}
    if method in ("start", "CoBC"):
        return raysl.CoBCClassifier(member, max_iter=rounds * (method == "CoBC"), **growing)
    if method == "self-training":
        return raysl.SelfTrainingClassifier(member, max_iter=10 * rounds, **growing)
    if method == "Co-Forest":
        return raysl.CoForestClassifier(member, n_estimators=10, max_features=0.5, threshold=0.75)
    queries, cobc = round(rows / 10 / n_classes), [*method.split("-"), None][1]
    return raysl.QBCClassifier(
        member,
        strategy="least-confidence",
        max_iter=queries,
        n_queries=n_classes,
        pool_size=size,
        cobc=cobc,
        cobc_params=growing | {"max_iter": 1 if cobc == "with" else rounds},
    )


def mean_error(X, y, method, member, args):
    errors, asks = [], method.startswith("QBC")
    for seed, (train, test) in folds(y, 10, args.runs):
        known, pool = labeled_part(train, y, 0.1 if asks else 0.2, seed)
        model = model_for(method, member, len(train), y.max() + 1)
        model.set_params(random_state=seed, backend="local")
        model.fit(X[known], y[known], X[pool], **({"oracle": y[pool].__getitem__} if asks else {}))
        errors.append(100 * (1 - model.score(X[test], y[test])))
    return np.mean(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", nargs="+", required=True, help="folders of tables")
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--only", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--members", nargs="+", default=["knn", "tree"], help="or c45")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    header("error %, ours (thesis)", *METHODS)
    for member in args.members:
        published = (NEIGHBOURS if member == "knn" else TREES).split(",")
        for name, theirs in zip(SETS, published, strict=True):
            if name in args.only:
                X, y = view(tuple(args.data), *SETS[name])
                pairs = zip(METHODS, theirs.split(), strict=True)
                cells = [
                    f"{mean_error(X, y, m, member, args):.2f} ({figure})" for m, figure in pairs
                ]
                line(f"{member}, {name}", *cells)


if __name__ == "__main__":
    main()
