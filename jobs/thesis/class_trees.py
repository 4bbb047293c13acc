"""Class trees: the combiners of Table 13.1, and chapters 14 and 8 on the views of mfeat.

python jobs/thesis/class_trees.py --data TABLES [--run combiners forest co-training]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

import raysl
from raysl.methods.class_trees.predictor import RULES
from raysl.workflows.evaluate.statistics import corrected_t_test

COMBINERS = ["rbf", "hard", "product", "dempster-shafer", "templates-s1", "templates-euclidean"]
# The rows of Table 7.1, and the accuracies of Table 13.1 in the order above.
THESIS = {
    "letter": (2000, [80.37, 68.74, 73.29, 72.11, 71.15, 73.24]),
    "texture": (1100, [96.27, 94.45, 95.73, 95.05, 93.65, 94.45]),
    "satimage": (1286, [87.92, 87.49, 87.68, 87.67, 86.17, 86.59]),
}
VIEWS = ["fou", "fac", "kar", "pix", "zer", "mor"]


def load(folder, name):
    table = pq.read_table(Path(folder, f"{name}.parquet"))
    y = np.unique(table["target"].to_numpy(), return_inverse=True)[1]
    return table.drop_columns("target"), y


def folds(y, splits, runs):
    return enumerate(
        RepeatedStratifiedKFold(n_splits=splits, n_repeats=runs, random_state=0).split(y, y)
    )


def error(predictor, rows, y):
    return 100 * np.mean(predictor.predict(rows).argmax(axis=1) != y)


def header(*names):
    print(f"\n| {' | '.join(names)} |\n{'| --- ' * len(names)}|")


def gain(errors, start, splits):
    """The mean error, its fall from ``start``, and the corrected t-test's p."""
    test = corrected_t_test(start, errors, 1 / (splits - 1))
    return f"{np.mean(errors):.2f} | {test.gain:+.2f} | {test.p:.2g}"


def combiners(args):
    header("accuracy %, thesis / raysl", *COMBINERS)
    differences = []
    other_choices = {"hierarchy": "bottom-up", "preprocess": None}
    for name, params in [*((name, {}) for name in THESIS), ("texture", other_choices)]:
        size, published = THESIS[name]
        X, y = load(args.data, name)
        rows = train_test_split(np.arange(len(y)), train_size=size, stratify=y, random_state=0)[0]
        X, y, errors = X.take(rows), y[rows], []
        for seed, (train, test) in folds(y, 10, args.runs):
            model = raysl.ClassTreeClassifier(
                **params, combiner="hard", backend="local", random_state=seed
            )
            # The nodes do not depend on the combiner, so they are trained once.
            (tree,) = model.fit(X.take(train), y[train])._model.predictor.members
            known, held = model._encoded(X.take(train)), model._encoded(X.take(test))
            trees = [replace(tree, combiner=combiner) for combiner in COMBINERS]
            trees = [
                t.with_trained_combiner(known, y[train], 3, seed) if t.learns else t for t in trees
            ]
            errors.append([error(tree, held, y[test]) for tree in trees])
        ours = 100 - np.mean(errors, axis=0)
        if not params:
            differences.append(ours - published)
        cells = (f"{a:.2f} / {b:.2f}" for a, b in zip(published, ours, strict=True))
        print(
            f"| {name}{', bottom-up, unscaled' * bool(params)} | {' | '.join(cells)} |", flush=True
        )
    mean, size = np.mean(differences), np.abs(differences).mean()
    print(f"\nraysl less the thesis: {mean:+.2f} points on average, {size:.2f} in absolute value.")


def forest(args):
    X, y = load(args.data, "mfeat")
    forests, trees, views = defaultdict(list), defaultdict(list), [[f"{v}_*"] for v in VIEWS]
    kinds = {
        "6 single-view trees": {},
        "all 63 trees": {"max_views": "all"},
        "5 of the 63, by kappa": {"max_views": "all", "n_estimators": 5},
    }
    for seed, (train, test) in folds(y, 10, 1):
        for kind, params in kinds.items():
            model = raysl.MultiViewForestClassifier(
                views=views, **params, backend="local", random_state=seed
            )
            fitted = model.fit(X.take(train), y[train])._model.predictor
            held = model._encoded(X.take(test))
            for rule in ["mean"] if params else RULES:
                forests[f"{kind}, {rule}"].append(error(replace(fitted, rule=rule), held, y[test]))
            if not params:
                for view, tree in zip(VIEWS, fitted.members, strict=True):
                    trees[view].append(error(tree, held, y[test]))
    header("tree's view", *trees)
    print(f"| error % | {' | '.join(f'{np.mean(errors):.2f}' for errors in trees.values())} |")
    best = min(trees, key=lambda view: np.mean(trees[view]))
    header("forest", "error %", f"gain over the {best} tree", "p")
    for name, errors in forests.items():
        print(f"| {name} | {gain(errors, trees[best], 10)} |", flush=True)


def co_training(args):
    X, y = load(args.data, "mfeat")
    X = X.select([name for name in X.column_names if name.partition("_")[0] in args.views])
    methods = {
        "cotrain-of-trees": (raysl.CoTrainOfTreesClassifier, False),
        "selftrain-of-trees": (raysl.CoTrainOfTreesClassifier, True),
        "tree-of-cotrains": (raysl.TreeOfCoTrainsClassifier, False),
        "tree-of-selftrains": (raysl.TreeOfCoTrainsClassifier, True),
    }
    header(" and ".join(args.views), "error % at the start", "at the end", "gain", "p")
    params = {"views": [[f"{view}_*"] for view in args.views], "backend": "local"}
    for name, (kind, alone) in methods.items():
        errors = []
        for seed, (train, test) in folds(y, 4, args.runs):
            known, pool = train_test_split(
                train, train_size=0.2, stratify=y[train], random_state=seed
            )
            for rounds in ({"max_iter": 0}, {}):
                model = kind(**params, **rounds, self_training=alone, random_state=seed)
                model.fit(X.take(known), y[known], unlabeled=X.take(pool))
                errors.append(100 * (1 - model.score(X.take(test), y[test])))
        start, end = errors[::2], errors[1::2]
        print(f"| {name} | {np.mean(start):.2f} | {gain(end, start, 4)} |", flush=True)


if __name__ == "__main__":
    parts = {"combiners": combiners, "forest": forest, "co-training": co_training}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", required=True)
    parser.add_argument("--run", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--runs", type=int, default=5, help="repeats of the cross-validation")
    parser.add_argument("--views", nargs="+", default=["kar", "fou"], help="for co-training")
    args = parser.parse_args()
    for part in args.run:
        parts[part](args)
