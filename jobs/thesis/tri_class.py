"""What tri-class co-training gains over its start, on three views of mfeat's digits.

    python jobs/thesis/tri_class.py --data TABLES [--runs 5]

As in section 12.5.1 of the thesis: 8-fold cross-validation, four classes with about eight labels
each, C = 32, and rounds until three quarters of the pool are used.
"""

import argparse

import numpy as np
from common import beside, change, error, folds, header, labeled_part, line

import raysl

FOLDS, CLASSES, ROWS_A_CLASS = 8, (2, 3, 5, 8), 90
VIEWS = [["pix", "kar", "fou"], ["kar", "orientations", "zer"]]
ROUNDS = {"growth": 12, "max_iter": 18, "pool_size": 100}  # 216 of the pool's 284 rows


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", nargs="+", required=True, help="folders of tables")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    header("error %, start > end", "each view alone at the start", "model", "p")
    for names in VIEWS:
        X, views, y = beside(tuple(args.data), "mfeat", names)
        rows = np.concatenate([np.flatnonzero(y == label)[:ROWS_A_CLASS] for label in CLASSES])
        X, y, errors = X[rows], np.searchsorted(CLASSES, y[rows]), []
        settings = [{"views": [view], "max_iter": 0} for view in views]
        settings += [{"max_iter": 0}, {}, {"self_training": True}]
        for seed, (train, test) in folds(y, FOLDS, args.runs):
            known, pool = labeled_part(train, y, 0.1, seed)
            errors.append([])
            for params in settings:
                model = raysl.TriClassCoTrainingClassifier(views, backend="local", **ROUNDS)
                model.set_params(random_state=seed, **params).fit(X[known], y[known], X[pool])
                errors[-1].append(error(model._model.predictor, model._encoded(X[test]), y[test]))
        *alone, start, together, apart = np.transpose(errors)
        each = ", ".join(
            f"{n} {view_errors.mean():.1f}" for n, view_errors in zip(names, alone, strict=True)
        )
        line("co-training", each, *change(start, together, FOLDS))
        line("self-training", each, *change(start, apart, FOLDS))


if __name__ == "__main__":
    main()
